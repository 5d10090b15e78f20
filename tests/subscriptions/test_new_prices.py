from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from subscriptions.new_prices import NewPrice

days = st.integers(-60, 60).map(lambda n: date(2027, 3, 1) + timedelta(days=n))


@given(applies_on=days, told_on=st.none() | days, renews_on=days, late=st.integers(0, 30))
def test_a_renewal_that_is_due_pays_a_new_price_only_after_a_notice_in_time(
    applies_on, told_on, renews_on, late
):
    new = NewPrice(price=1, applies_on=applies_on, told_on=told_on)
    notices = [renews_on - timedelta(days=n) for n in range(7, 31)]

    paid = new.applies(renews_on, today=renews_on + timedelta(days=late))

    assert paid == (told_on in notices and renews_on >= applies_on)
