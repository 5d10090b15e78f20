import os
import threading

import pytest
from django.db import connection, transaction

from billing.ops import clock
from billing.ops.models import Shop
from tests.subscriptions.imports import files


def lent():
    connection.close()
    stats = connection.pool.get_stats()
    return stats["pool_size"] - stats["pool_available"]


@pytest.fixture
def small_pool(transactional_db):
    """As many connections as a worker has for imports, and little patience."""
    options = connection.settings_dict["OPTIONS"]
    usual = options["pool"]
    for pool in (usual | {"min_size": 4, "max_size": 4, "timeout": 2}, usual):
        connection.close()
        connection.close_pool()
        options["pool"] = pool
        if pool is not usual:
            connection.pool.open(wait=True)
            yield


def test_a_file_with_more_cards_than_connections_is_imported(shop, small_pool, monkeypatch):
    monkeypatch.setattr(clock, "CACHE_SECONDS", -1)  # as when Stripe takes over 0.1 s to answer
    rows = [files.saved_card(shop) | {"email": f"sample{n}@example.com"} for n in range(7)]

    assert files.counts(files.run(files.table(*rows))) == (7, 0, 0)
    assert lent() == 0


def leave_a_transaction_open():
    transaction.atomic().__enter__()
    Shop.objects.update(name="Never committed")


@pytest.mark.parametrize("work", [Shop.objects.count, leave_a_transaction_open])
def test_any_thread_that_ends_gives_its_connection_back(shop, small_pool, work):
    for _ in range(5):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()

    assert lent() == 0
    assert Shop.objects.get().name != "Never committed"


def test_a_thread_that_waits_for_work_holds_no_connection(shop, small_pool):
    from billing.ops.db import threads

    with threads.Pool(8) as pool:
        assert list(pool.map(lambda _: Shop.objects.count(), range(20))) == [1] * 20
        with pytest.raises(Shop.DoesNotExist):
            pool.submit(Shop.objects.get, name="No such shop").result()

        assert lent() == 0


@pytest.mark.slow
def test_a_fork_leaves_other_threads_transactions_alone(shop):
    begun, forked = threading.Event(), threading.Event()

    def rename():
        with transaction.atomic():
            Shop.objects.update(name="Renamed")
            begun.set()
            forked.wait(30)

    thread = threading.Thread(target=rename)
    thread.start()
    begun.wait(30)
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    forked.set()
    thread.join()

    assert Shop.objects.get().name == "Renamed"
