"""The verdict: a pure function of the records, in which the sandbox says what was charged."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, inf

from config.demo.gameday.records import Records, Write
from config.demo.gameday.scenarios import Scenario

SLOWEST_P95_MS = 300
HIGHEST_P95_RATIO = 2
ALERT_WITHIN_SECONDS = 120
MOST_NAMED = 5


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    found: str

    @classmethod
    def none_of(cls, name: str, culprits: list[str]) -> "Check":
        named = f": {', '.join(culprits[:MOST_NAMED])}" if culprits else ""
        return cls(name, not culprits, f"{len(culprits)}{named}")


@dataclass(frozen=True)
class Verdict:
    figures: dict[str, object]
    checks: list[Check]

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)


def judge(scenario: Scenario, records: Records, *, timed: bool) -> Verdict:
    """Check a day's records. Without `timed`, latency and the alert's delay are only reported."""
    doubles, unpaid, lost = _doubles(records), _released_unpaid(records), list(_lost(records))
    failed = [answer for answer in records.answers if answer.failed]
    errors = [f"{answer.status} {answer.path}" for answer in failed if answer.kind != "card"]
    untold = [a.path for a in failed if a.kind == "card" and not a.says_whether_charged]
    idle, under_fault = _p95_ms(records, *records.idle), _p95_under_fault_ms(records)
    ratio = round(under_fault / idle, 2) if idle and under_fault else None
    delays = [alert.at - records.fault_on_at for alert in records.urgent_alerts]
    delay = min((round(each, 1) for each in delays if each >= 0), default=None)
    bites = scenario.bites(records)

    checks = [
        Check(
            "the fault bit", all(bites.values()), ", ".join(f"{n} {k}" for k, n in bites.items())
        ),
        Check.none_of("duplicate charges", doubles),
        Check("duplicate holds", not records.duplicate_holds, str(records.duplicate_holds)),
        Check.none_of("parcels released unpaid", unpaid),
        Check.none_of("lost", lost),
        Check.none_of("violations found by verify", records.violations),
        Check("the backlog cleared", records.cleared_at is not None, _outcomes(records)),
        _customers_were_served(records),
    ]
    if scenario.buyers_press_again:
        twice = [purchase.email for purchase in records.purchases if purchase.payments > 1]
        checks.append(Check.none_of("buyers who could pay twice", twice))
    if scenario.portal_stays_up:
        checks.append(Check.none_of("portal errors", errors))
        checks.append(Check.none_of("failed checkouts that don't say whether charged", untold))
    if scenario.portal_stays_up and timed:
        fast = ratio is not None and ratio <= HIGHEST_P95_RATIO and under_fault < SLOWEST_P95_MS
        checks.append(Check("portal p95", fast, f"{under_fault} ms, {ratio}× its idle {idle} ms"))
    if scenario.wakes_someone:
        in_time = delay is not None and (delay <= ALERT_WITHIN_SECONDS or not timed)
        found = "no page" if delay is None else f"{delay} s after the fault began"
        checks.append(Check("the page went out", in_time, found))

    figures: dict[str, object] = {
        "renewals": len(records.due),
        "duplicate_charges": len(doubles),
        "duplicate_holds": records.duplicate_holds,
        "released_unpaid": len(unpaid),
        "lost": len(lost),
        "portal_requests": sum(answer.kind == "portal" for answer in records.answers),
        "portal_writes": sum(write.acknowledged for write in records.writes),
        "portal_errors": len(errors),
        "portal_idle_p95_ms": idle,
        "portal_p95_ms": under_fault,
        "portal_p95_ratio": ratio,
        "checkouts_paid": len(records.paid_checkouts),
        "checkout_errors": len(failed) - len(errors),
        "page_seconds": delay,
        "alerts": records.alerts,
    }
    return Verdict(figures, checks)


def _doubles(records: Records) -> list[str]:
    """The subscriptions charged twice for one date, even if that was billed as two periods."""
    labels = (charge["metadata"] for charge in records.charges)
    counts = Counter((label.get("subscription"), label.get("renewal_date")) for label in labels)
    return [str(subscription) for (subscription, _), n in counts.items() for _ in range(n - 1)]


def _released_unpaid(records: Records) -> list[str]:
    """The released parcels with no charge of their own: each charge pays for one."""
    unspent = {charge["payment_intent"]: charge["amount"] for charge in records.charges}
    released = (parcel for parcel in records.parcels if parcel.released)
    return [parcel.id for parcel in released if unspent.pop(parcel.intent, None) != parcel.total]


def _renewed(records: Records) -> set[str]:
    labels = (charge["metadata"] for charge in records.charges)
    day = records.renewal_date.isoformat()
    return {label["subscription"] for label in labels if label.get("renewal_date") == day}


def _left(records: Records) -> set[str]:
    """The subscriptions skipped or canceled, counting a committed write whose answer was lost."""
    leaving = (write for write in records.writes if write.change in ("skip", "cancel"))
    return {w.subscription for w in leaving if w.acknowledged or w.key in records.request_keys}


def _outcomes(records: Records) -> str:
    due = set(records.due)
    paid = due & _renewed(records)
    left = (due & _left(records)) - paid
    declined = (due & records.declined) - paid - left
    return f"{len(paid)} paid, {len(declined)} declined, {len(left)} skipped or canceled"


def _lost(records: Records) -> Iterator[str]:
    renewed, left = _renewed(records), _left(records)
    for subscription in records.due:
        if subscription in renewed or subscription in left:
            continue
        if subscription not in records.declined:
            yield f"{subscription} was not renewed"
        elif records.standings[subscription].state != "past_due":
            yield f"the decline of {subscription} is not recorded"

    payments = {payment.intent: payment for payment in records.payments}
    released = {parcel.intent for parcel in records.parcels if parcel.released}
    charged = {charge["payment_intent"]: charge["amount"] for charge in records.charges}
    for intent in dict.fromkeys([*charged, *records.paid_checkouts]):
        if intent not in payments or payments[intent].amount != charged.get(intent):
            yield f"{intent} is not recorded"
        elif intent not in released:
            yield f"{intent} has no released parcel"
        elif not payments[intent].receipts:
            yield f"{intent} has no receipt"

    histories: dict[tuple[str, str], list[Write]] = defaultdict(list)
    for write in records.writes:
        committed = write.key in records.request_keys
        if write.acknowledged and not committed:
            yield f"the {write.change} of {write.subscription} was not kept"
        elif committed:
            histories[write.subscription, write.change].append(write)
    for *_, last in histories.values():
        if not _stands(last, records, charged=last.subscription in renewed):
            yield f"the {last.change} of {last.subscription} does not stand"


def _stands(write: Write, records: Records, *, charged: bool) -> bool:
    standing = records.standings[write.subscription]
    match write.change:
        case "address":
            return standing.address == write.value
        case "grind":
            return standing.grind == write.value
        case "skip":
            told_it_might = write.in_doubt or not write.acknowledged
            return not charged or (told_it_might and standing.skips_next)
        case "cancel":
            return standing.state in ("canceled_pending", "expired")


def _customers_were_served(records: Records) -> Check:
    """Check that writes and signups got through, and that the portal did not stay down."""
    writes = sum(write.acknowledged for write in records.writes)
    portal = [answer for answer in records.answers if answer.kind == "portal"]
    back = bool(portal) and not max(portal, key=lambda answer: answer.at).failed
    found = (
        f"{len(portal)} portal requests, {writes} changes, {len(records.paid_checkouts)} signups"
    )
    ok = bool(writes and records.paid_checkouts and back)
    return Check("customers were served", ok, found if back else f"{found}; the last one failed")


def _p95_under_fault_ms(records: Records) -> float:
    """The portal's p95 during the fault or until the backlog cleared, whichever is worse."""
    ends = (records.fault_off_at, records.cleared_at or inf)
    return max(_p95_ms(records, records.fault_on_at, end) for end in ends)


def _p95_ms(records: Records, start: float, end: float) -> float:
    times = sorted(a.seconds for a in records.answers if a.kind == "portal" and start <= a.at < end)
    return round(times[ceil(0.95 * len(times)) - 1] * 1000, 1) if times else 0
