import pgtrigger
from django.db import models
from django.db.models import F, Q

from billing.models.customer import Card, Customer
from billing.models.invoice import Invoice, TryKind
from billing.ops import clock
from billing.ops.encryption import DisposableSecretField
from billing.ops.ids import id_field
from billing.ops.link_tokens import JSONWithLinksField
from billing.ops.models import Retried

# Money that was not owed, and has not all been given back.
UNRETURNED_SURPLUS = Q(surplus=True, refunded__lt=F("amount_received") - F("charged_back"))


class Checkout(Retried):
    """One visit to Stripe's hosted Checkout, written down before it is asked for."""

    class Purpose(models.TextChoices):
        SIGNUP = "signup"
        PAY_NOW = "pay_now"
        SAVE_CARD = "save_card"

    class State(models.TextChoices):
        OPEN = "open"
        COMPLETE = "complete"
        EXPIRED = "expired"

    public_id = id_field("checkout")
    purpose = models.CharField(max_length=16, choices=Purpose)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    reference = models.CharField(max_length=80, db_index=True)
    # A browser or an invoice: whatever must never have two payable checkouts at once.
    scope = models.CharField(max_length=120)
    # A new buyer has only an email and a name until they have paid.
    customer = models.ForeignKey(
        Customer, models.PROTECT, null=True, blank=True, related_name="checkouts"
    )
    email = models.EmailField()
    name = models.CharField(max_length=120)
    key = models.CharField("idempotency key", max_length=255, unique=True)
    params = JSONWithLinksField()
    stripe_id = models.CharField(max_length=255, blank=True, db_index=True)
    url = DisposableSecretField(blank=True)
    giving_up = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=clock.now)
    read_after = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["read_after"], condition=Q(state="open"), name="checkout_open")
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["scope"], condition=Q(state="open"), name="one_open_checkout"
            )
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN


class Attempt(Retried):
    """One try at paying an invoice, with a PaymentIntent of its own."""

    Kind = TryKind

    class State(models.TextChoices):
        UNKNOWN = "unknown"
        PAID = "paid"
        DECLINED = "declined"
        ABANDONED = "abandoned"

    public_id = id_field("attempt")
    invoice = models.ForeignKey(Invoice, models.PROTECT, related_name="attempts", db_index=False)
    number = models.PositiveSmallIntegerField()
    kind = models.CharField(max_length=16, choices=TryKind)
    state = models.CharField(max_length=16, choices=State, default=State.UNKNOWN)
    resolved = models.BooleanField(
        default=False, help_text="Paid, or seen to be unable to succeed any more."
    )
    giving_up = models.BooleanField(default=False)
    card = models.ForeignKey(Card, models.PROTECT, null=True, blank=True, related_name="attempts")
    checkout = models.OneToOneField(
        Checkout, models.PROTECT, null=True, blank=True, related_name="attempt"
    )
    # Each call's idempotency key is this, a colon and the step.
    key = models.CharField("idempotency key", max_length=200, unique=True)
    params = models.JSONField(default=dict)

    stripe_intent_id = models.CharField(max_length=255, blank=True)
    stripe_charge_id = models.CharField(max_length=255, blank=True, db_index=True)
    # When the intent was made, which is how Stripe lists it. It may have been paid days later.
    stripe_created_at = models.DateTimeField(null=True, blank=True)
    paid_at = models.DateTimeField(null=True, blank=True)
    amount_received = models.PositiveBigIntegerField(default=0)
    surplus = models.BooleanField(default=False, help_text="Money that was not owed.")
    refunded = models.PositiveBigIntegerField(default=0)
    charged_back = models.PositiveBigIntegerField(
        default=0, help_text="In disputes that were lost."
    )
    decline_code = models.CharField(max_length=64, blank=True)

    created_at = models.DateTimeField(default=clock.now)
    settled_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=Q(surplus=True), name="attempt_surplus"),
            models.Index(fields=["settled_at"], name="attempt_settled"),
            # For the admin's filters and search.
            models.Index(fields=["created_at"], name="attempt_created"),
            models.Index(fields=["state"], condition=~Q(state="paid"), name="attempt_unpaid"),
            models.Index(
                fields=["decline_code"], condition=~Q(decline_code=""), name="attempt_decline"
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["invoice", "number"], name="attempt_number"),
            models.UniqueConstraint(
                fields=["invoice"], condition=Q(resolved=False), name="one_unresolved_attempt"
            ),
            models.UniqueConstraint(
                fields=["invoice"],
                condition=Q(state="paid", surplus=False),
                name="one_payment_an_invoice",
            ),
            models.UniqueConstraint(
                fields=["stripe_intent_id"],
                condition=Q(stripe_intent_id__gt=""),
                name="one_attempt_an_intent",
            ),
        ]
        triggers = [
            pgtrigger.ReadOnly(name="frozen", fields=["invoice", "number", "key"]),
            pgtrigger.Protect(name="kept", operation=pgtrigger.Delete),
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def holds_surplus(self) -> bool:
        return self.surplus and self.refunded + self.charged_back < self.amount_received
