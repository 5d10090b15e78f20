from django.db import connection


class TransactionOpenError(RuntimeError):
    pass


def hand_back(before: str) -> None:
    """Return this thread's connection to the pool before waiting on anything outside."""
    if connection.in_atomic_block or (connection.connection and not connection.get_autocommit()):
        raise TransactionOpenError(f"A database transaction is open before {before}.")
    connection.close()
