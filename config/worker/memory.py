"""Keeps glibc's allocator from holding memory that a worker is not using."""

import ctypes
import platform

M_ARENA_MAX = -8

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Have all threads allocate from one heap, so that what one frees another can use.

    A heap each lets threads allocate at the same moment, which Python's never do.
    """
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


def give_back() -> None:
    """Return what is free to the system, as a job ends."""
    if _glibc:
        _glibc.malloc_trim(0)
