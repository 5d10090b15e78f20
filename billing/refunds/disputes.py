"""Keeps a dispute in step with the provider, and books the money that it moves."""

from django.db.models import Sum
from django.utils import timezone

from billing import gateway, ledger, signals
from billing.gateway import Unknown
from billing.locks import locked_attempt
from billing.models import Attempt, Dispute
from billing.ops import audit
from billing.ops.audit import SYSTEM
from billing.ops.models import Shop


def refresh(stripe_id: str) -> Dispute | Unknown | None:
    """Read a dispute from the provider and record it. Returns None if its payment is not here.

    A lost dispute can still be won, so no event can be trusted to be the latest.
    """
    read_at = timezone.now()
    news = gateway.read_dispute(stripe_id)
    if isinstance(news, Unknown):
        return news
    paid = Attempt.objects.filter(state=Attempt.State.PAID, stripe_intent_id=news.intent_id)
    payment_id = paid.values_list("pk", flat=True).first() if news.intent_id else None
    if payment_id is None:
        return None
    facts = {
        "amount": news.amount,
        "currency": news.currency,
        "reason": news.reason[:64],
        "status": news.status[:32],
        "opened_at": news.created_at,
        "evidence_due_at": news.evidence_due_at,
        "read_at": read_at,
    }
    with locked_attempt(payment_id) as payment:
        dispute, new = Dispute.objects.get_or_create(
            stripe_id=stripe_id, defaults=facts | {"attempt": payment, "invoice": payment.invoice}
        )
        was = "" if new else dispute.status
        Dispute.objects.filter(pk=dispute.pk, read_at__lt=read_at).update(**facts)
        dispute.refresh_from_db()
        for moved in news.transactions:
            ledger.post_dispute(Shop.load(), dispute, moved)
        if dispute.status != was:
            lost = payment.disputes.filter(status__in=Dispute.LOST)
            total = lost.aggregate(sum=Sum("amount", default=0))["sum"]
            Attempt.objects.filter(pk=payment.pk).update(charged_back=total)
            audit.record(SYSTEM, "dispute_changed", dispute, status=dispute.status)
            signals.dispute_changed.send(Dispute, dispute=dispute, was=was)
        return dispute
