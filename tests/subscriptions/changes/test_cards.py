import pytest
from django.core.exceptions import ValidationError

from billing.errors import AlreadyPaidError, ProviderUnavailableError, StillCheckingError
from subscriptions.changes import Cancel, ChangeRefusedError, UseCard, card_pages
from subscriptions.changes.card_pages import Result
from tests.racing import racing_for
from tests.shop import AUTHENTICATES, GOOD, NO_FUNDS, STOLEN

SETS_UP_ONCE = "4000002500003155"


def open_page(subscription, back="http://testserver/back/"):
    return card_pages.checkout_url(subscription_id=subscription.pk, return_url=back)


def test_a_new_card_is_saved_without_a_charge_and_pays_the_next_box(shop):
    subscription = shop.subscription(card=NO_FUNDS)
    first, second = racing_for(subscription.customer, *[lambda: open_page(subscription)] * 2)
    assert first == second
    assert card_pages.ask(subscription.pk) == Result.NOTHING

    shop.sandbox.pay_checkout(first, SETS_UP_ONCE)

    assert card_pages.ask(subscription.pk) == Result.SAVED
    assert shop.charged(subscription) == [2300]
    shop.jump_to(subscription.renews_on)
    shop.run_until_idle()
    assert shop.attempts(subscription).get(state="paid").card.last4 == "3155"


@pytest.mark.parametrize(("old", "new"), [(STOLEN, GOOD), (AUTHENTICATES, AUTHENTICATES)])
def test_with_a_box_unpaid_the_page_pays_for_it_with_no_worker(shop, old, new):
    subscription = shop.past_due(card=old)

    shop.sandbox.pay_checkout(open_page(subscription), new)

    assert card_pages.ask(subscription.pk) == Result.PAID
    subscription.refresh_from_db()
    assert (subscription.state, subscription.card.usable) == ("active", True)
    assert shop.charged(subscription) == [2300, 2300]


def test_a_card_saved_just_after_a_decline_is_tried_at_once(shop):
    subscription = shop.subscription(due=True, card=NO_FUNDS)
    page = open_page(subscription)
    shop.run_until_idle()

    shop.sandbox.pay_checkout(page)
    assert card_pages.ask(subscription.pk) == Result.CHECKING
    shop.run_until_idle()

    assert card_pages.ask(subscription.pk) == Result.PAID
    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_no_page_opens_while_the_saved_card_is_being_charged(shop):
    subscription = shop.subscription(due=True)

    def try_to_pay():
        with pytest.raises(StillCheckingError):
            open_page(subscription)
        return card_pages.ask(subscription.pk)

    assert shop.while_confirm_is_in_flight(try_to_pay) == Result.CHECKING


def test_a_page_that_leads_back_elsewhere_gives_way_to_the_new_one(shop):
    subscription = shop.past_due()

    pages = [open_page(subscription, f"http://testserver/{name}/") for name in ("account", "link")]

    assert [shop.sandbox.pay_checkout(page) for page in pages] == ["expired", "paid"]


def test_with_the_provider_down_nothing_untrue_is_said(shop):
    saving, paying = shop.subscription(cadence="2 months"), shop.past_due()
    for subscription in (saving, paying):
        shop.sandbox.pay_checkout(open_page(subscription))
    shop.sandbox.fail(times=None, status=503)

    assert card_pages.ask(saving.pk) == Result.UNCONFIRMED
    assert card_pages.ask(paying.pk) == Result.CHECKING
    with pytest.raises(ProviderUnavailableError):
        open_page(saving, "http://testserver/link/")
    with pytest.raises(StillCheckingError):
        open_page(paying, "http://testserver/link/")


def test_an_old_payment_is_not_reported_for_a_new_unpaid_box(shop):
    subscription = shop.past_due()
    shop.sandbox.pay_checkout(open_page(subscription))
    card_pages.ask(subscription.pk)
    subscription.refresh_from_db()
    shop.set_card(subscription, NO_FUNDS)
    shop.jump_to(subscription.renews_on)
    shop.run_until_idle()

    assert card_pages.ask(subscription.pk) == Result.NOTHING


def test_a_card_that_the_bank_renews_is_tried_at_once_and_uses_no_retry(shop):
    subscription = shop.past_due(card=STOLEN)
    shop.set_card(subscription, GOOD)

    shop.sandbox.bank_updates_card(subscription.card.stripe_id, last4="1881")
    shop.jump(minutes=5)
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300, 2300]
    assert shop.invoices(subscription).last().retries_used == 0


def test_a_saved_card_is_tried_at_most_three_times_a_day(shop):
    subscription = shop.past_due()
    again = UseCard(card=subscription.card.public_id)
    for _ in range(3):
        shop.change(subscription, again)
        shop.run_until_idle()

    with pytest.raises(ChangeRefusedError, match="often enough"):
        shop.change(subscription, again)
    assert shop.attempts(subscription).count() == 4


def test_another_customers_card_cannot_be_used(shop):
    mine, theirs = shop.subscription(), shop.subscription()

    with pytest.raises(ValidationError):
        shop.change(mine, UseCard(card=theirs.card.public_id))


def test_a_guests_card_pays_only_for_what_it_was_given_for(shop):
    mine, gift = (shop.subscription(email="ada@example.com") for _ in range(2))
    first_card = gift.card
    shop.sandbox.pay_checkout(open_page(gift))
    card_pages.ask(gift.pk)
    gift.refresh_from_db()

    with pytest.raises(ValidationError):
        shop.change(mine, UseCard(card=first_card.public_id))
    shop.change(mine, UseCard(card=gift.card.public_id))
    shop.change(gift, UseCard(card=first_card.public_id))
    assert gift.card == first_card


def test_a_banks_update_charges_nobody_while_renewals_are_off(shop):
    subscription = shop.past_due()
    shop.configure(renewals_percent=0)
    shop.set_card(subscription, GOOD)

    shop.sandbox.bank_updates_card(subscription.card.stripe_id, exp_year=2040)
    shop.jump(minutes=5)
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300]


def test_a_payment_is_still_reported_after_another_tab_opens_a_page(shop):
    subscription = shop.past_due()
    shop.sandbox.pay_checkout(open_page(subscription))
    card_pages.ask(subscription.pk)

    open_page(subscription)

    assert card_pages.ask(subscription.pk) == Result.PAID


def test_a_payment_that_overtook_a_cancellation_is_not_denied(shop):
    subscription = shop.past_due()
    page = open_page(subscription)
    shop.change(subscription, Cancel())
    shop.sandbox.pay_checkout(page)
    shop.run_until_idle()

    with pytest.raises(AlreadyPaidError):
        open_page(subscription)


def test_a_renewal_that_was_being_checked_is_reported_once_it_is_paid(shop):
    subscription = shop.subscription(due=True)

    during = shop.while_confirm_is_in_flight(lambda: card_pages.ask(subscription.pk))

    assert (during, card_pages.ask(subscription.pk)) == (Result.CHECKING, Result.PAID)
