"""No thread keeps a database connection once it has nothing to do.

Django gives a thread a pooled connection at its first query, and never takes it back. So a thread
that ends is made to give it back here, and one that waits for more work has to be a `Pool`'s.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_this_thread = threading.local()


class Pool(ThreadPoolExecutor):
    """An executor whose threads give their connections back after each call."""

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        def call() -> Result:
            try:
                return fn(*args, **kwargs)
            finally:
                connections.close_all()

        return super().submit(call)


class _Loan:
    """Closes a thread's connection as the thread ends, which is when Python deletes this."""

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self._connection = connection
        self._borrower = (os.getpid(), threading.get_ident())

    def __del__(self) -> None:
        # A fork and an exit delete other threads' too, whose connections may be in use.
        if self._borrower == (os.getpid(), threading.get_ident()):
            self._connection.close()


def give_back_at_the_end(connection: BaseDatabaseWrapper, **signal: Any) -> None:
    """Have this thread's connection returned to the pool when the thread ends.

    It receives `connection_created`, which Django sends each time that it takes from the pool.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main and not hasattr(_this_thread, connection.alias):
        setattr(_this_thread, connection.alias, _Loan(connection))
