"""Each check of a game day's verdict can fail: one sound day, spoiled in one way at a time."""

from dataclasses import replace
from datetime import date

import pytest

from config.demo.gameday.records import (
    Answer,
    Parcel,
    Payment,
    Purchase,
    Records,
    Standing,
    UrgentAlert,
    Write,
)
from config.demo.gameday.scenarios import SCENARIOS
from config.demo.gameday.verdict import judge

MORNING, FAULT_ON, FAULT_OFF, CLEAR = 100, 110, 140, 150


def charge(intent, subscription, period="1"):
    labels = {"subscription": subscription, "period": period, "renewal_date": "2027-01-10"}
    return {"payment_intent": intent, "amount": 2300, "metadata": labels}


def call(*, at=FAULT_ON + 1, seconds=0.4, status=200, faults=(), operation="confirm"):
    return {
        "operation": operation,
        "at": at,
        "seconds": seconds,
        "status": status,
        "faults": faults,
    }


def portal(idle=0.05, fault=0.05, recovery=0.05):
    spans = {(90, MORNING): idle, (FAULT_ON, FAULT_OFF): fault, (FAULT_OFF, CLEAR): recovery}
    return [Answer("portal", "/", at, took, 200) for s, took in spans.items() for at in range(*s)]


def failure(kind, *, at=FAULT_ON, status=500):
    return Answer(kind, "/", at, 0.01, status)


CHARGES = [charge("pi_ann", "ann"), charge("pi_new", "new", period="0")]
PAYMENTS = [Payment("pi_ann", 2300, 1), Payment("pi_new", 2300, 1)]
PARCELS = [Parcel("BOX-1", "pi_ann", 2300, True), Parcel("BOX-2", "pi_new", 2300, True)]
ACTIVE = Standing("2 New Street", "filter", "active", skips_next=False)
WRITES = [
    Write("ann", "address", "1 Old Street", "k0", True),
    Write("ann", "address", "2 New Street", "k1", True),
    Write("ann", "grind", "filter", "k2", True),
    Write("skipper", "skip", "", "k3", True),
    Write("leaver", "cancel", "", "k4", True),
]
STANDINGS = {
    "ann": ACTIVE,
    "skipper": ACTIVE,
    "leaver": replace(ACTIVE, state="expired"),
    "broke": replace(ACTIVE, state="past_due"),
}
SOUND = Records(
    renewal_date=date(2027, 1, 10),
    due=list(STANDINGS),
    idle=(90, MORNING),
    fault_on_at=FAULT_ON,
    fault_off_at=FAULT_OFF,
    cleared_at=CLEAR,
    timeout=20,
    charges=CHARGES,
    declined={"broke"},
    duplicate_holds=0,
    calls=[
        call(at=FAULT_ON - 0.1, seconds=3.8),
        call(status=503, faults=["refuse"]),
        call(seconds=25, faults=["hold_after", "drop_reply"]),
        call(seconds=25, faults=["hold"], operation="checkout.create"),
    ],
    paid_checkouts=["pi_new"],
    answers=[*portal(), Answer("card", "/", FAULT_ON, 20, 503, says_whether_charged=True)],
    writes=WRITES,
    purchases=[Purchase("new@example.com", presses=3, payments=1)],
    urgent_alerts=[UrgentAlert(FAULT_ON + 20, "The provider is failing")],
    payments=PAYMENTS,
    parcels=PARCELS,
    standings=STANDINGS,
    request_keys={write.key for write in WRITES},
    events_by_sweep=9,
    unreported_checkouts=1,
    database_up_at=FAULT_OFF,
    violations=[],
    alerts=[],
)


def standing(subscription, **changes):
    return {"standings": STANDINGS | {subscription: replace(STANDINGS[subscription], **changes)}}


SKIPPER_CHARGED = {
    "charges": [*CHARGES, charge("pi_skipper", "skipper")],
    "payments": [*PAYMENTS, Payment("pi_skipper", 2300, 1)],
    "parcels": [*PARCELS, Parcel("BOX-3", "pi_skipper", 2300, True)],
}
SKIP_IN_DOUBT = {"writes": [replace(write, in_doubt=True) for write in WRITES]}
SPOILED = [
    ("duplicate charges: 1: ann", {"charges": [*CHARGES, charge("pi_2", "ann", period="2")]}),
    ("duplicate holds: 1", {"duplicate_holds": 1}),
    ("released unpaid: 1: BOX-3", {"parcels": [*PARCELS, Parcel("BOX-3", "pi_none", 2300, True)]}),
    ("released unpaid: 1: BOX-3", {"parcels": [*PARCELS, Parcel("BOX-3", "pi_ann", 2300, True)]}),
    ("released unpaid: 1: BOX-1", {"parcels": [replace(PARCELS[0], total=2400), PARCELS[1]]}),
    ("ann was not renewed", {"charges": CHARGES[1:]}),
    ("broke was not renewed", {"declined": set()}),
    ("the decline of broke is not recorded", standing("broke", state="active")),
    ("pi_ann is not recorded", {"payments": PAYMENTS[1:]}),
    ("pi_ann is not recorded", {"payments": [Payment("pi_ann", 1, 1), PAYMENTS[1]]}),
    ("pi_late is not recorded", {"paid_checkouts": ["pi_new", "pi_late"]}),
    ("pi_ann has no released", {"parcels": [replace(PARCELS[0], released=False), PARCELS[1]]}),
    ("pi_ann has no receipt", {"payments": [Payment("pi_ann", 2300, 0), PAYMENTS[1]]}),
    ("address of ann was not kept", {"request_keys": SOUND.request_keys - {"k0"}}),
    ("address of ann does not stand", standing("ann", address="1 Old Street")),
    ("grind of ann does not stand", standing("ann", grind="espresso")),
    ("cancel of leaver does not stand", standing("leaver", state="active")),
    ("skip of skipper does not stand", SKIPPER_CHARGED | standing("skipper", skips_next=True)),
    ("skip of skipper does not stand", SKIPPER_CHARGED | SKIP_IN_DOUBT),
    ("found by verify: 1", {"violations": ["the ledger balances"]}),
    ("the backlog cleared", {"cleared_at": None}),
    ("customers were served", {"writes": []}),
    ("customers were served", {"paid_checkouts": []}),
    ("the last one failed", {"answers": [*portal(), failure("portal", at=CLEAR)]}),
    ("portal errors: 1: 500", {"answers": [*portal(), failure("portal")]}),
    ("portal errors: 1: 0", {"answers": [*portal(), failure("checkout", status=0)]}),
    ("don't say whether charged: 1", {"answers": [*portal(), failure("card")]}),
    ("portal p95: 101.0 ms, 2.02×", {"answers": portal(fault=0.101)}),
    ("portal p95: 101.0 ms, 2.02×", {"answers": portal(recovery=0.101)}),
    ("portal p95: 300.0 ms, 1.5×", {"answers": portal(idle=0.2, fault=0.3)}),
    (
        "the page went out: no page",
        {"urgent_alerts": [UrgentAlert(FAULT_ON - 1, "Something earlier")]},
    ),
    ("the page went out: 121 s", {"urgent_alerts": [UrgentAlert(FAULT_ON + 121, "Late")]}),
]


def failures(name="retry-storm", *, timed=True, **changes):
    verdict = judge(SCENARIOS[name], replace(SOUND, **changes), timed=timed)
    found = "\n".join(f"{check.name}: {check.found}" for check in verdict.checks if not check.ok)
    assert verdict.ok == (not found)
    return found


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_sound_day_is_ok_unless_its_fault_never_bit(name):
    assert failures(name) == ""
    assert "the fault bit" in failures(name, calls=[call()], events_by_sweep=0)


def test_a_database_that_was_never_restarted_is_no_rehearsal():
    assert "0 restart" in failures("database-restart", database_up_at=0)


def test_a_slow_provider_is_judged_on_buyers_who_press_pay_again():
    patient = [Purchase("new@example.com", presses=1, payments=1)]
    unlucky = [Purchase("new@example.com", presses=3, payments=2)]

    assert "0 buyers pressed Pay again" in failures("slow-provider", purchases=patient)
    assert "0 Checkouts timed out" in failures("slow-provider", calls=SOUND.calls[:-1])
    assert "could pay twice: 1: new@" in failures("slow-provider", purchases=unlucky)


@pytest.mark.parametrize(("complaint", "changes"), SPOILED, ids=[case[0] for case in SPOILED])
def test_each_harm_spoils_the_verdict(complaint, changes):
    assert complaint in failures(**changes)


def test_a_skip_that_a_payment_overtook_moves_to_the_next_box():
    assert (
        failures(**SKIPPER_CHARGED, **SKIP_IN_DOUBT, **standing("skipper", skips_next=True)) == ""
    )


def test_a_change_whose_answer_was_lost_may_or_may_not_have_been_made():
    writes = [*WRITES, Write("ann", "address", "3 Last Street", "k5", acknowledged=False)]
    made = standing("ann", address="3 Last Street") | {"request_keys": SOUND.request_keys | {"k5"}}

    assert failures(writes=writes) == failures(writes=writes, **made) == ""


def test_portal_errors_are_allowed_only_while_the_database_is_the_fault():
    answers = [*portal(fault=9), failure("portal")]

    assert [name for name in SCENARIOS if not failures(name, answers=answers)] == [
        "database-restart"
    ]


def test_a_quick_day_judges_no_speed():
    assert (
        failures(
            timed=False, answers=portal(fault=9), urgent_alerts=[UrgentAlert(FAULT_ON + 500, "")]
        )
        == ""
    )
