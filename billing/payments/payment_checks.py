"""Reads many invoices' payments back from the provider, a batch at a time."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from billing import gateway
from billing.gateway import PaymentRecord, Unknown
from billing.models import Attempt, Invoice

# Payments further apart than this are listed apart, to skip whatever lies between them.
GAP = timedelta(minutes=30)


def read_payments(invoices: Sequence[Invoice]) -> dict[int, PaymentRecord] | Unknown:
    """Read each invoice's payment, by invoice id. One that the provider lacks is left out."""
    payments = Attempt.objects.filter(invoice__in=invoices, state=Attempt.State.PAID, surplus=False)
    rows = list(payments.values_list("stripe_intent_id", "invoice_id", "stripe_created_at"))
    wanted = {intent_id: invoice_id for intent_id, invoice_id, _ in rows}
    found: dict[int, PaymentRecord] = {}
    for window in _windows(sorted(at for *_, at in rows if at)):
        after = ""
        # Other payments may crowd a window. Past one batch each, single reads cost less.
        for _ in window:
            batch = gateway.list_payments(between=(window[0], window[-1]), after=after)
            if isinstance(batch, Unknown):
                return batch
            found |= {wanted.pop(r.intent_id): r for r in batch.items if r.intent_id in wanted}
            if not (after := batch.after):
                break
    for intent_id, invoice_id in wanted.items():
        match gateway.read_payment(intent_id):
            case PaymentRecord() as record:
                found[invoice_id] = record
            case Unknown("refused"):
                pass
            case failure:
                return failure
    return found


def _windows(times: list[datetime]) -> Iterator[list[datetime]]:
    start = 0
    for end in range(1, len(times) + 1):
        if end == len(times) or times[end] - times[end - 1] > GAP:
            yield times[start:end]
            start = end
