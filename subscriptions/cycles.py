"""Opening a subscription's next period. Callers hold the customer's lock."""

from datetime import date, timedelta
from typing import Any

from billing import invoices
from billing.bills import Bill
from billing.models import Invoice
from billing.ops.models import Shop
from subscriptions.models import Cycle, Subscription


def open_cycle(
    shop: Shop,
    subscription: Subscription,
    *,
    starts_on: date,
    bill: Bill,
    boxes: list[dict[str, Any]],
) -> Invoice:
    """Issue the invoice for the subscription's present period, and save the subscription."""
    invoice = invoices.issue(
        shop,
        customer=subscription.customer,
        card=subscription.card,
        bill=bill,
        address=subscription.address,
        reference=f"{subscription.public_id}:{subscription.period}",
        labels={
            "subscription": subscription.public_id,
            "period": str(subscription.period),
            "renewal_date": starts_on.isoformat(),
        },
    )
    Cycle.objects.create(
        subscription=subscription,
        period=subscription.period,
        starts_on=starts_on,
        invoice=invoice,
        boxes=boxes,
    )
    subscription.open_invoice = invoice
    subscription.save()
    return invoice


def keep_gap(shop: Shop, subscription: Subscription) -> None:
    """Pass over renewal dates that have gone by, or that come too soon after today."""
    earliest = shop.today() + timedelta(days=shop.minimum_gap_days)
    subscription.renews_on = subscription.schedule.on_or_after(
        max(subscription.renews_on, earliest)
    )
