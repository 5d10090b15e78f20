"""The outbox's handler for every notice."""

from collections.abc import Callable

from django.db.models import QuerySet
from structlog.contextvars import bind_contextvars

from billing.ops import mail, outbox
from billing.ops.compiled import Compiled
from billing.ops.models import OutboxMessage, Shop
from subscriptions import notice_kinds as kinds
from subscriptions.models import Subscription
from subscriptions.notice_kinds import Context, Notice
from subscriptions.notices import catalog, letters, news, parcels, paying, renewing

# Each is given the shop, the subscription and the queued facts.
CHECKS: dict[Notice, Callable[..., Context | None]] = {
    kinds.WELCOME: renewing.welcome,
    kinds.UPCOMING: renewing.upcoming,
    kinds.CARD_EXPIRING: renewing.card_expiring,
    kinds.YEARLY: renewing.yearly,
    kinds.RECEIPT: paying.receipt,
    kinds.PAYMENT_FAILED: paying.payment_failed,
    kinds.GRACE_ENDING: paying.grace_ending,
    kinds.SOLD_OUT: news.sold_out,
    kinds.SHIPPED: parcels.shipped,
    kinds.AMENDED: parcels.amended,
    kinds.RETURNED: parcels.returned,
    kinds.REPLACEMENT: parcels.replacement,
    kinds.UNAVAILABLE: catalog.unavailable,
    kinds.PRICE_CHANGE: catalog.price_change,
    kinds.CARD_LINK: news.card_link,
    kinds.REFUNDED: news.refunded,
    kinds.CANCELED: news.canceled,
    kinds.ENDED: news.farewell,
    kinds.FRESH_LINK: news.fresh_link,
}


@Compiled
def _subscription(pk: int) -> QuerySet[Subscription]:
    return Subscription.objects.select_related("customer", "card", "shipping_method").filter(pk=pk)


def register() -> None:
    for name in kinds.ALL:
        outbox.register(name, send)


def send(message: OutboxMessage) -> bool:
    shop, notice, facts = Shop.load(), kinds.ALL[message.topic], dict(message.payload)
    subscription = _subscription.get(facts.pop("subscription_id"))
    bind_contextvars(subscription=subscription.public_id)
    erased = subscription.customer.erased_at
    context = None if erased else CHECKS[notice](shop, subscription, **facts)
    if context is None:
        return False
    letter = letters.write(shop, notice, subscription, context)
    mail.send(
        shop,
        key=message.key,
        to=subscription.customer.email,
        customer=subscription.customer.public_id,
        subject=letter.subject,
        text=letter.text,
        html=letter.html,
    )
    return True
