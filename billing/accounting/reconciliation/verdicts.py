"""What one of the provider's transactions means for the books."""

from collections import Counter
from dataclasses import dataclass, field

from billing.accounting.reconciliation.categories import ROUTINE, in_words
from billing.accounting.reconciliation.differences import side
from billing.gateway import Transaction
from billing.ledger import Kind, Posting, into_balance
from billing.models import Account, Attempt, BalanceLine, Difference, ForgottenPayment, Invoice
from billing.ops.models import Shop

Standing = BalanceLine.Standing


@dataclass(frozen=True)
class Booked:
    """The entry by which we recorded a movement, and what it put in the Stripe balance."""

    kind: str
    source: str
    invoice_id: int | None
    amount: int
    currency: str


@dataclass
class Verdict:
    moved: Transaction
    line: BalanceLine
    postings: list[Posting] = field(default_factory=list)
    difference: Difference | None = None

    def post(self, kind: Kind, amounts: dict[Account, int], currency: str = "") -> None:
        moved = self.moved
        source = f"{moved.id}:{currency}" if currency else moved.id
        self.postings.append(
            Posting(
                kind,
                source,
                currency or moved.currency,
                amounts,
                self.line.invoice_id,
                at=moved.created_at,
            )
        )

    def differs(
        self, kind: Difference.Kind, here: dict[str, object], unbooked: Counter[str]
    ) -> None:
        moved, line = self.moved, self.line
        line.standing = Standing.DIFFERS
        what = in_words(moved.category)
        self.difference = Difference(
            kind=kind,
            subject=moved.movement,
            here=here,
            at_stripe=side(
                what, moved.source or moved.id, moved.charged, moved.charged_currency, moved.status
            ),
            unbooked={currency: amount for currency, amount in unbooked.items() if amount},
            invoice_id=line.invoice_id,
            line=line,
            on=line.on,
        )


def judge(shop: Shop, moved: Transaction, booked: Booked | None, *, ours: bool) -> Verdict:
    """Decide a transaction's line, its postings, and the difference that it raises, if any."""
    line = BalanceLine(
        stripe_id=moved.id,
        movement=moved.movement,
        category=moved.category,
        source=moved.source,
        amount=moved.amount,
        fee=moved.fee,
        currency=moved.currency,
        charged=moved.charged,
        charged_currency=moved.charged_currency,
        created_at=moved.created_at,
        on=shop.date_of(moved.created_at),
        standing=Standing.MATCHED,
        invoice_id=booked.invoice_id if booked else None,
    )
    verdict = Verdict(moved, line)
    if moved.category in BalanceLine.TRADE and moved.metadata.get("rehearsal") == shop.installation:
        # Test money that `doctor --rehearse` moved. Its line is kept, since a payout holds it.
        line.standing = Standing.REHEARSAL
    elif booked and booked.kind == Kind.DISPUTE:
        pass  # its entry was made from this very transaction
    elif booked or ours:
        _compare(verdict, booked) if booked else _not_recorded(verdict)
        _book_fee_and_exchange(verdict)
    elif moved.created_at < shop.opened_at:
        line.standing = Standing.OPENING
        amounts = into_balance(line.net, Account.OPENING)
        verdict.postings.append(
            Posting(Kind.OPENING, moved.id, moved.currency, amounts, at=shop.opened_at)
        )
    elif moved.category in ROUTINE:
        kind, account = ROUTINE[moved.category]
        verdict.post(kind, into_balance(moved.amount, account, fee_of=moved))
    elif moved.category in BalanceLine.TRADE:
        line.standing = Standing.OTHER
        verdict.post(Kind.OTHER, into_balance(moved.amount, Account.OTHER_INCOME, fee_of=moved))
    else:
        verdict.differs(Difference.Kind.ONLY_AT_STRIPE, {}, _lacking(moved))
        _book_fee_and_exchange(verdict)
    return verdict


def _lacking(moved: Transaction) -> Counter[str]:
    return Counter({moved.charged_currency: moved.charged})


def _book_fee_and_exchange(verdict: Verdict) -> None:
    moved = verdict.moved
    verdict.post(Kind.FEE, into_balance(0, Account.FEES, fee_of=moved))
    if moved.charged_currency != moved.currency:
        for amount, currency in (
            (-moved.charged, moved.charged_currency),
            (moved.amount, moved.currency),
        ):
            verdict.post(Kind.EXCHANGE, into_balance(amount, Account.EXCHANGE), currency)


def _compare(verdict: Verdict, booked: Booked) -> None:
    moved = verdict.moved
    if booked.kind == Kind.PAYMENT:
        verdict.line.billed = booked.amount
    if (booked.amount, booked.currency) != (moved.charged, moved.charged_currency):
        unbooked = _lacking(moved)
        unbooked[booked.currency] -= booked.amount
        kind = Difference.Kind.AMOUNT
        if booked.currency != moved.charged_currency:
            kind = Difference.Kind.CURRENCY
        here = side(
            Kind(booked.kind).label, booked.source, booked.amount, booked.currency, "booked"
        )
        verdict.differs(kind, here, unbooked)
    elif booked.kind == Kind.SURPLUS and booked.invoice_id:
        payment = Attempt.objects.select_related("invoice").get(public_id=booked.source)
        if payment.holds_surplus:
            # The books hold the money as unapplied. It is the invoice that disagrees.
            verdict.differs(
                _why_not_owed(payment.invoice, moved), _side_of(payment.invoice), Counter()
            )


def _why_not_owed(invoice: Invoice, moved: Transaction) -> Difference.Kind:
    if invoice.currency != moved.charged_currency:
        return Difference.Kind.CURRENCY
    if invoice.total != moved.charged:
        return Difference.Kind.AMOUNT
    paid = invoice.state == Invoice.State.PAID
    return Difference.Kind.DUPLICATE if paid else Difference.Kind.STATUS


def _not_recorded(verdict: Verdict) -> None:
    moved = verdict.moved
    unplaced = ForgottenPayment.objects.filter(state=ForgottenPayment.State.UNPLACED)
    if unplaced.filter(stripe_intent_id=moved.intent_id).exists():
        # A restore booked its payment as unapplied, and this gives it back.
        amounts = into_balance(moved.charged, Account.UNAPPLIED)
        verdict.post(Kind.REFUND, amounts, moved.charged_currency)
        return
    reference = f"{moved.metadata.get('subscription')}:{moved.metadata.get('period')}"
    invoice = verdict.line.invoice = Invoice.objects.filter(reference=reference).first()
    if invoice and invoice.state == Invoice.State.PAID and moved.category == "charge":
        verdict.differs(Difference.Kind.DUPLICATE, _side_of(invoice), _lacking(moved))
    else:
        verdict.differs(Difference.Kind.ONLY_AT_STRIPE, {}, _lacking(moved))


def _side_of(invoice: Invoice) -> dict[str, object]:
    return side("Invoice", invoice.number, invoice.total, invoice.currency, invoice.state)
