"""Reads the provider's list of events faster than a morning's renewals can add to it.

A renewal makes two calls and two events, and one call lists 100 events. So one call at a time
keeps up with as many as 100 places, however slow the provider is. An account whose limit was
raised has more, and its list is read in several spans of time at once.
"""

from billing import gateway
from billing.gateway import Batch, Event, Unknown
from billing.gateway.calls import places
from billing.ops.db import threads

# With room to spare for the overlap between passes, and for all other events.
MOST_PLACES_FOR_ONE_CALL = 60
PLACES_A_SPAN = 10


def read(*, since: int, after: str) -> Batch[Event] | Unknown:
    """Read the next events, newest first and with none left out: one batch, or several joined."""
    batch = gateway.list_events(since=since, after=after)
    usable = len(places.usable_by(places.Rank.CHARGE))
    if isinstance(batch, Unknown) or not batch.after or usable <= MOST_PLACES_FOR_ONE_CALL:
        return batch
    return _with_earlier_spans(batch, since, usable // PLACES_A_SPAN)


def _with_earlier_spans(first: Batch[Event], since: int, count: int) -> Batch[Event]:
    # A little less time than the first batch covered, so that a span should fit in one batch.
    end = first.items[-1].created + 1
    seconds = max((first.items[0].created - end) * 3 // 4, 1)
    ends = range(end, since, -seconds)[:count]

    def read_span(until: int) -> Batch[Event] | Unknown:
        after = first.after if until == end else ""
        return gateway.list_events(since=max(until - seconds, since), until=until, after=after)

    with threads.Pool(count) as pool:
        batches = list(pool.map(read_span, ends))
    events = first.items
    for until, batch in zip(ends, batches, strict=True):
        if isinstance(batch, Unknown):
            break
        events += batch.items
        if batch.after:  # what lies beyond this span's first batch is read next time
            break
        if until - seconds <= since:
            return Batch(events, "")
    return Batch(events, events[-1].id)
