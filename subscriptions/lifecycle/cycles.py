"""Opening a subscription's next period. Callers hold the customer's lock."""

from datetime import date, timedelta
from typing import Any

from billing.bills import Bill
from billing.invoicing import invoices
from billing.models import Invoice
from billing.ops.models import Shop
from subscriptions.models import Cycle, Subscription


def open_cycle(
    shop: Shop,
    subscription: Subscription,
    *,
    purpose: Invoice.Purpose,
    starts_on: date,
    bill: Bill,
    boxes: list[dict[str, Any]],
    number: int | None = None,
) -> Invoice:
    """Issue the invoice for the subscription's present period, and save the subscription."""
    invoice = invoices.issue(
        shop,
        purpose=purpose,
        customer=subscription.customer,
        card=subscription.card,
        bill=bill,
        number=number,
        address=subscription.address,
        reference=f"{subscription.public_id}:{subscription.period}",
        labels={
            "subscription": subscription.public_id,
            "period": str(subscription.period),
            "renewal_date": starts_on.isoformat(),
        },
    )
    cycle = Cycle(
        subscription=subscription,
        period=subscription.period,
        starts_on=starts_on,
        ends_on=period_end(shop, subscription, starts_on),
        invoice=invoice,
        boxes=boxes,
    )
    cycle.save()
    subscription.open_invoice = invoice
    subscription.save()
    return invoice


def keep_gap(shop: Shop, subscription: Subscription) -> None:
    """Pass over renewal dates that have gone by, or that come too soon after today."""
    if subscription.renews_on:
        earliest = max(subscription.renews_on, soonest_renewal(shop))
        subscription.renews_on = subscription.schedule.on_or_after(earliest)


def soonest_renewal(shop: Shop) -> date:
    return shop.today() + timedelta(days=shop.minimum_gap_days)


def period_end(shop: Shop, subscription: Subscription, starts_on: date) -> date:
    """When the period that began on this day would end, if it were paid for today."""
    late = shop.today() > starts_on
    schedule = subscription.schedule.unskipped
    return schedule.on_or_after(soonest_renewal(shop)) if late else schedule.after(starts_on)


def skip_date(subscription: Subscription, day: date) -> None:
    """Leave out a scheduled date for which no invoice has been issued."""
    subscription.skipped_on = sorted({*subscription.skipped_on, day})
    if subscription.renews_on == day:
        subscription.renews_on = subscription.schedule.after(day)
