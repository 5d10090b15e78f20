"""gunicorn's threaded worker, with a limit on how long a client may keep it waiting.

On its own that worker reads and writes with no time-out, on the same few threads that run pages,
and gunicorn has no setting for either.
Here each connection in use has a thread that does nothing but wait for it. Pages run on other
threads: see buffering.py.
"""

import errno
import os
import socket
import time
from contextlib import suppress
from typing import Any

from gunicorn import util
from gunicorn.workers.gthread import TConn, ThreadWorker

from billing.ops.db.threads import Pool

# A request may fall this far behind the slowest rate, and so may stall for this long.
STALL_SECONDS = 8
SLOWEST_BYTES_A_SECOND = 500
# Longer, since buffers on the way hold megabytes: a slow download looks stalled while they drain.
UNREAD_SECONDS = 120


class TooSlowError(ConnectionResetError):
    """A client was too slow. gunicorn takes it for one that has gone, and hangs up quietly."""

    def __init__(self) -> None:
        super().__init__(errno.ECONNRESET, "The client was too slow")


class PacedSocket(socket.socket):
    """A socket whose client has seconds to spend on waiting, and earns some with each byte."""

    seconds_left: float = STALL_SECONDS

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self.seconds_left <= 0:
            raise TooSlowError
        began = time.monotonic()
        self.settimeout(self.seconds_left)
        try:
            data = super().recv(size, flags)
        except TimeoutError:
            self.seconds_left = 0
            raise TooSlowError from None
        earned = len(data) / SLOWEST_BYTES_A_SECOND - (time.monotonic() - began)
        self.seconds_left = min(self.seconds_left + earned, STALL_SECONDS)
        return data

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self.settimeout(UNREAD_SECONDS)
        try:
            super().sendall(data, flags)
        except TimeoutError:
            raise TooSlowError from None


class PacedWorker(ThreadWorker):  # type: ignore[misc]
    def get_thread_pool(self) -> Pool:
        # A thread is made only when none is idle.
        return Pool(self.cfg.worker_connections, thread_name_prefix="client")

    def enqueue_req(self, conn: TConn) -> None:
        if not isinstance(conn.sock, PacedSocket):
            conn.sock = PacedSocket(fileno=conn.sock.detach())
        conn.sock.seconds_left = STALL_SECONDS
        super().enqueue_req(conn)

    def handle(self, conn: TConn) -> object:
        stays_open = super().handle(conn)
        if not stays_open:
            # gunicorn gives a client 2 s to hang up, but in its main loop, where all others wait.
            # So give those seconds here, on a plain copy of the socket, and leave it none there.
            with suppress(OSError):
                util.close_graceful(socket.socket(fileno=os.dup(conn.sock.fileno())))
            conn.sock.seconds_left = 0
        return stays_open

    def murder_pending(self) -> None:
        # A connection that has never sent a byte would hold up a stop for its whole keep-alive.
        if not self.alive:
            for conn in self.pending_conns:
                conn.timeout = 0
        super().murder_pending()
