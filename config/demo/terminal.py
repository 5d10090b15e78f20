"""Arguments, errors and Ctrl-C, for the commands that start before Django does."""

import argparse
import signal
from collections.abc import Callable

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


class DemoError(Exception):
    """Why the demo cannot go on, in words for the person at the terminal."""


def interrupt_on_stop_signals() -> None:
    """Have the first stop signal raise KeyboardInterrupt, and the rest do nothing."""
    for each in STOP_SIGNALS:
        signal.signal(each, _interrupt)


def ignore_stop_signals() -> None:
    for each in STOP_SIGNALS:
        signal.signal(each, lambda *signal_arguments: None)


def _interrupt(*signal_arguments: object) -> None:
    ignore_stop_signals()  # make passes a signal on, so the same one can come twice
    raise KeyboardInterrupt


def between(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most}")
        return int(text)

    return parse
