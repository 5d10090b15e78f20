from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from fulfillment.roasting.roast_days import Cutoff, RoastCalendar

START = datetime(2027, 3, 1, tzinfo=UTC)
CALENDARS = st.builds(
    RoastCalendar,
    zone=st.sampled_from(["America/New_York", "Asia/Tokyo", "Pacific/Auckland"]).map(ZoneInfo),
    weekly=st.dictionaries(
        st.integers(0, 6),
        st.builds(Cutoff, st.integers(0, 13), st.integers(0, 23).map(time)),
        min_size=1,
    ),
    made=st.just({}),
    holidays=st.sets(st.dates(date(2027, 3, 1), date(2027, 5, 1))),
)


@given(CALENDARS, st.integers(0, 60 * 24), st.integers(0, 200))
def test_a_box_joins_an_open_working_day_and_never_overtakes_an_earlier_one(calendar, hour, wait):
    paid_at = START + timedelta(hours=hour)

    slot = calendar.first_open(paid_at)

    assert slot.cutoff_at > paid_at
    assert slot.on.weekday() in calendar.weekly
    assert slot.on not in calendar.holidays
    assert calendar.first_open(paid_at + timedelta(hours=wait)).on >= slot.on
    assert calendar.first_open(slot.cutoff_at.astimezone(UTC) - timedelta(seconds=1)) == slot
