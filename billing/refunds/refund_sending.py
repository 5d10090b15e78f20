"""Sends a refund under its one key, and finds out what became of one that had no answer."""

from datetime import timedelta

from django.db.models import QuerySet

from billing import gateway
from billing.gateway import RefundRecord, Unknown
from billing.locks import name_in_logs
from billing.models import Refund
from billing.ops import clock
from billing.ops.audit import SYSTEM
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.refunds import refunds
from billing.safeguards import sweep

# The provider forgets a key after 24 hours, and would then refund again.
SEND_WITHIN = timedelta(hours=23)


def unknown() -> QuerySet[Refund]:
    if sweep.in_doubt():
        return Refund.objects.none()
    return Refund.objects.filter(state=Refund.State.UNKNOWN).order_by("id")


def carry_on(refund_id: int) -> None:
    refund = unknown().select_related("invoice", "attempt").filter(pk=refund_id).first()
    if refund is None or refund.attempt is None:
        return
    name_in_logs(refund.invoice, refund.attempt)
    # Even before the first send: a restored database may have forgotten that there was one.
    listed = gateway.list_refunds(refund.attempt.stripe_intent_id)
    if isinstance(listed, Unknown):
        leases.back_off(refund, str(listed))
        return
    for news in sorted(listed, key=lambda news: news.created_at):  # a failure before its repayment
        refunds.record(news)
    if not refunds.clear_to_send(refund_id):
        return
    refund.refresh_from_db()
    sent_at = refund.first_sent_at or clock.now()

    def in_time() -> bool:
        return clock.now() < sent_at + SEND_WITHIN

    match gateway.create_refund(refund.params, refund.key, lambda shop: in_time()):
        case RefundRecord() as news:
            refunds.record(news)
        case Unknown("switched_off"):
            leases.set_aside(
                refund, "Stripe has not shown this refund in 23 hours. It will not be sent again."
            )
        case Unknown("refused") as refusal:
            refunds.abandon(refund_id=refund_id, actor=SYSTEM, why=refusal.detail)
        case failure:
            leases.back_off(refund, str(failure))


SEND = Chore("send_refund", unknown, carry_on)
