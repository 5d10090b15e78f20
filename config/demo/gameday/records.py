"""All that a verdict is computed from. Instants are real Unix times."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from billing.sandbox.state.store import Json

Change = Literal["address", "grind", "skip", "cancel"]


@dataclass(frozen=True)
class Answer:
    """One request to the shop. Its time counts from when it was due to be sent."""

    kind: Literal["portal", "checkout", "card"]  # only "card" needs the provider
    path: str
    at: float
    seconds: float
    status: int  # 0 if there was no reply
    says_whether_charged: bool = False

    @property
    def failed(self) -> bool:
        # A 409 is the shop's answer to a change that a renewal has overtaken.
        return self.status not in (200, 302, 303, 409)


@dataclass(frozen=True)
class Write:
    """A confirmation that a customer sent, and that the shop did not refuse."""

    subscription: str
    change: Change
    value: str
    key: str
    acknowledged: bool
    # The customer was told that a payment was under way, and might go through.
    in_doubt: bool = False


@dataclass(frozen=True)
class Purchase:
    """One buyer who got as far as the Pay button."""

    email: str
    presses: int
    payments: int  # that the sandbox took


@dataclass(frozen=True)
class UrgentAlert:
    at: float
    summary: str


@dataclass(frozen=True)
class Payment:
    """A paid attempt in Nextbag's books."""

    intent: str
    amount: int
    receipts: int  # in the customer's mailbox


@dataclass(frozen=True)
class Parcel:
    id: str
    intent: str
    total: int
    released: bool


@dataclass(frozen=True)
class Standing:
    """A subscription at the end of the day."""

    address: str
    grind: str
    state: str
    skips_next: bool


@dataclass(frozen=True)
class Records:
    renewal_date: date
    due: list[str]
    idle: tuple[float, float]  # from and until
    fault_on_at: float
    fault_off_at: float
    cleared_at: float | None
    timeout: float

    # From the sandbox
    charges: list[Json]  # the successful ones
    declined: set[str]  # subscriptions
    duplicate_holds: int
    calls: list[Json]
    paid_checkouts: list[str]  # their intents

    # From the customers and the pager
    answers: list[Answer]
    writes: list[Write]
    purchases: list[Purchase]
    urgent_alerts: list[UrgentAlert]

    # From Nextbag
    payments: list[Payment]
    parcels: list[Parcel]
    standings: dict[str, Standing]
    request_keys: set[str]
    # Events since the morning that no webhook had brought, and the paid checkouts among them.
    events_by_sweep: int
    unreported_checkouts: int
    database_up_at: float
    violations: list[str]
    alerts: list[str]
