from django.db import InterfaceError, OperationalError, connection
from psycopg.errors import IdleInTransactionSessionTimeout

from billing.ops.db import seats


class TransactionOpenError(RuntimeError):
    pass


def is_database_fault(error: Exception) -> bool:
    """Whether an error is an outage or a time-out, which says nothing about the row at hand."""
    # psycopg classes this one time-out with our own mistakes, as an InternalError.
    timed_out = isinstance(error.__cause__, IdleInTransactionSessionTimeout)
    return timed_out or isinstance(error, OperationalError | InterfaceError)


def hand_back(before: str) -> None:
    """Return this thread's connection to the pool before waiting on anything outside.

    Raises if a transaction is open, or if a request has not taken a seat.
    """
    if connection.in_atomic_block or (connection.connection and not connection.get_autocommit()):
        raise TransactionOpenError(f"A database transaction is open before {before}.")
    seats.check_seated(before)
    connection.close()
