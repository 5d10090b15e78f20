from contextlib import suppress

import pytest
from django.db import DatabaseError, connection, transaction

from billing.invoicing import credits
from billing.locks import LockNotHeldError, locked_customer, require_lock
from billing.models import Credit, Customer
from billing.ops.db.threads import Pool

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def ann():
    return Customer.objects.create(email="ann@example.com", name="Ann").pk


@pytest.fixture
def bob():
    return Customer.objects.create(email="bob@example.com", name="Bob").pk


def elsewhere(function, *arguments):
    with Pool(1) as pool:
        return pool.submit(function, *arguments).result()


def is_free(pk):
    with transaction.atomic():
        return Customer.objects.select_for_update(skip_locked=True).filter(pk=pk).exists()


def is_held(pk):
    """What `require_lock` says, which must be what PostgreSQL says."""
    try:
        require_lock(pk)
    except LockNotHeldError:
        assert elsewhere(is_free, pk)
        return False
    assert not elsewhere(is_free, pk)
    return True


def test_a_lock_is_held_for_its_own_customer_and_inside_its_transaction(ann, bob):
    assert not is_held(ann)
    with locked_customer(email="ann@example.com"):
        assert is_held(ann)
        assert not is_held(bob)
    assert not is_held(ann)
    with transaction.atomic():
        assert not is_held(ann)


def test_locks_last_until_the_outermost_transaction_ends(ann, bob):
    with locked_customer(pk=ann):
        with transaction.atomic(), locked_customer(pk=bob):
            pass
        assert is_held(ann)
        assert is_held(bob)


def test_a_rollback_to_a_savepoint_drops_only_the_locks_taken_since(ann, bob):
    with locked_customer(pk=ann):
        with transaction.atomic():
            with transaction.atomic(), locked_customer(pk=ann), locked_customer(pk=bob):
                pass
            transaction.set_rollback(True)
        assert is_held(ann)
        assert not is_held(bob)


def test_a_failed_transaction_leaves_no_lock_for_the_next(ann):
    with suppress(DatabaseError), locked_customer(pk=ann), connection.cursor() as cursor:
        cursor.execute("SELECT 1 / 0")
    with transaction.atomic():
        assert not is_held(ann)


def test_another_threads_lock_does_not_count(ann):
    with locked_customer(pk=ann), pytest.raises(LockNotHeldError):
        elsewhere(require_lock, ann)


def test_checking_costs_no_query_and_locking_again_one(ann, django_assert_num_queries):
    with locked_customer(pk=ann):
        Customer.objects.filter(pk=ann).update(name="Anne")
        with django_assert_num_queries(1), locked_customer(pk=ann) as again:
            require_lock(ann)
        assert again.name == "Anne"


def test_credit_is_not_moved_under_another_customers_lock(ann, bob):
    with locked_customer(pk=bob), pytest.raises(LockNotHeldError):
        credits.move(Customer.objects.get(pk=ann), Credit.Kind.GIVEN, 500)
    assert not Credit.objects.exists()
