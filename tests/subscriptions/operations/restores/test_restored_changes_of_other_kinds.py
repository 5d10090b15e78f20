"""Notes from before a restore, on prepaid terms, on imports, and among other programs' updates."""

from datetime import date

from billing.gateway import customers, records
from billing.models import Restore, SweepCursor
from subscriptions import changes
from subscriptions.models import Subscription
from tests.shop import GOOD, NO_FUNDS
from tests.subscriptions.imports.files import go_live, run, saved_card, table
from tests.subscriptions.operations.restores.test_restored_changes import recover, run_on, weekly

JAN_31 = date(2027, 1, 31)


def test_a_term_that_was_paid_for_after_the_note_keeps_its_boxes(shop, back_up):
    subscription = shop.subscription(boxes=3)
    shop.set_card(subscription, NO_FUNDS)
    shop.renew(subscription, 3)
    subscription.refresh_from_db()
    assert subscription.state == "past_due"
    restore = back_up()
    later = subscription.schedule.after(subscription.renews_on)
    shop.change(subscription, changes.Skip(renews_on=later))
    shop.set_card(subscription, GOOD)
    shop.catch_up(days=4)
    paid_until = Subscription.objects.get().paid_until

    recover(shop, restore)

    subscription.refresh_from_db()
    assert subscription.paid_until == paid_until
    run_on(shop, subscription.renews_on)
    assert shop.charged(subscription) == [6900, 6900]


def test_importing_again_after_a_restore_does_not_undo_a_cancellation(shop, back_up):
    weekly(shop)
    rows = table(saved_card(shop) | {"email": "imported@example.com"})
    run(rows)
    restore = back_up()
    go_live(shop)
    subscription = Subscription.objects.get(customer__email="imported@example.com")
    shop.change(subscription, changes.Skip(renews_on=JAN_31))
    shop.change(subscription, changes.Cancel())
    recover(shop, restore)

    rows[1][rows[0].index("address1")] = "2 Sample Street"
    run(rows)
    go_live(shop)
    run_on(shop, JAN_31)

    assert shop.charged(subscription) == []


def another_program_updates_customers(monkeypatch, pages):
    monkeypatch.setattr(records, "BATCH_SIZE", 1)
    other = customers.create_blank(description="Another program's", key="other")
    for number in range(pages):
        customers.set_metadata(other, {"number": str(number)})


def test_a_restart_is_no_restore_however_many_customers_others_have_updated(shop, monkeypatch):
    weekly(shop)
    another_program_updates_customers(monkeypatch, pages=52)

    SweepCursor.objects.update(database="before a restart")
    shop.run_until_idle()

    assert (Restore.objects.count(), shop.settings.renewals_percent) == (0, 100)
    assert SweepCursor.objects.get().vouched


def test_a_note_is_found_behind_any_number_of_other_updates(shop, back_up, monkeypatch):
    [subscription] = weekly(shop)
    restore = back_up()
    shop.change(subscription, changes.Cancel())
    shop.run_until_idle()
    another_program_updates_customers(monkeypatch, pages=52)

    recover(shop, restore)

    assert Subscription.objects.get().state == "canceled_pending"
