"""A restore brings back nobody who was erased, and erases nobody who was not."""

import pytest

from billing.gateway import customers
from billing.models import Customer, ForgottenNote, ForgottenPayment, Restore
from billing.ops import clock
from subscriptions.catalog.order_checks import OrderItem
from subscriptions.customers import email_change
from subscriptions.models import Subscription
from subscriptions.operations.monitoring.verify import verify
from subscriptions.staff.privacy import erasure
from tests.factories import VariantFactory
from tests.shop import STAFF
from tests.subscriptions.operations.restores.test_restored_changes import recover
from tests.subscriptions.staff.privacy.marks import Person, columns_with, erase, leave


def test_whoever_was_erased_after_the_backup_is_erased_again(shop, back_up):
    old, new, giver = Person("olden"), Person("newly"), Person("giver")
    stays, early = shop.subscription(), shop.subscription(**old.order)
    shop.run_until_idle()
    restore = back_up()
    shop.renew(early)
    late = shop.subscription(**new.order)
    gift = giver.give(shop, Person("taker"), asks=False)
    stranger = Person("stray")  # whose payment can't be placed, for want of its coffee
    stray = shop.subscription(
        **stranger.order, items=(OrderItem(sku=VariantFactory().sku, grind="filter"),)
    )
    for customer in (early.customer, late.customer, stray.customer, gift.invoice.customer):
        erase(shop, customer)
    charges = len(shop.sandbox.charges())

    recover(shop, restore)
    shop.catch_up()

    assert columns_with(old, new, giver, stranger) == set()
    assert Customer.objects.exclude(erased_at=None).count() == 3
    assert Subscription.objects.get(state="active") == stays
    assert len(shop.sandbox.charges()) == charges
    unplaced = ForgottenPayment.objects.get(state="unplaced")
    assert [violation.subject for violation in verify().violations] == [unplaced.stripe_intent_id]


def test_someone_who_came_back_after_their_erasure_keeps_their_new_subscription(shop, back_up):
    person = Person("again")
    first = shop.subscription(**person.order)
    shop.run_until_idle()
    restore = back_up()
    erase(shop, first.customer)
    second = shop.subscription(**person.order)

    recover(shop, restore)
    shop.renew(Subscription.objects.get(public_id=second.public_id))

    assert (shop.charged(first), shop.charged(second)) == ([2300], [2300, 2300])
    assert Customer.objects.get(pk=first.customer_id).erased_at


def test_an_erasure_does_not_fall_on_whoever_had_the_address_at_the_backup(shop, back_up):
    former = shop.subscription(email="shared@example.com")
    shop.run_until_idle()
    restore = back_up()
    email_change.set_by_staff(former.customer, "own@example.com", actor=STAFF, reason="Sample")
    erase(shop, shop.subscription(email="shared@example.com").customer)

    recover(shop, restore)

    former.refresh_from_db()
    assert (former.state, former.customer.erased_at) == ("active", None)
    assert "was not erased again" in ForgottenNote.objects.get(state="unplaced").outcome


def test_an_erasure_is_found_after_stripe_has_dropped_its_events(shop, back_up):
    person = Person("olden")
    subscription = shop.subscription(**person.order)
    leave(shop, subscription.customer)
    restore = back_up()
    erase(shop, subscription.customer)
    shop.jump(days=40)

    recover(shop, restore)

    assert columns_with(person) == set()


def test_erasure_removes_the_stripe_customer_of_a_payment_that_a_restore_left_unplaced(
    shop, back_up
):
    person = Person("olden")
    customer = shop.subscription(**person.order).customer
    shop.run_until_idle()
    restore = back_up()
    newer_coffee = OrderItem(sku=VariantFactory().sku, grind="filter")
    lost = shop.subscription(**person.order, items=(newer_coffee,)).card.stripe_customer_id
    recover(shop, restore)
    assert ForgottenPayment.objects.get().state == "unplaced"

    erase(shop, customer)

    assert columns_with(person) == set()
    assert lost not in {row.id for row in customers.list_customers().items}


def test_nobody_is_erased_by_staff_until_recovery_is_done(shop):
    customer = shop.subscription().customer
    leave(shop, customer)
    Restore.objects.create(missing_from=clock.now())

    with pytest.raises(erasure.NotYetError, match="recovery from a restore"):
        erasure.erase(customer_id=customer.pk, actor=STAFF, reason="They asked")
