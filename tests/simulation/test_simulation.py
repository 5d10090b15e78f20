"""docs/contributing.md says how to run more seeds, and how to add an action."""

import logging

import pytest
from django.core import mail

from fulfillment.models import Shipment
from subscriptions.changes import Change
from subscriptions.models import Gift
from tests import database
from tests.simulation import customers
from tests.simulation.customers import CHANGES
from tests.simulation.run import simulate

# A run that did less than this has shown nothing.
AT_LEAST = {
    "charges": 8,
    "breaker opened": 1,
    "declines": 1,
    "released": 3,
    "crash": 10,
    "meanwhile": 5,
    "promise": 1,
    "webhook lost": 10,
    "weeks unattended": 3,
}


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, many = (metafunc.config.getoption(name) for name in ("sim_seed", "sim_seeds"))
        metafunc.parametrize("seed", range(first, first + many))


@pytest.fixture(autouse=True)
def no_logs():
    """Thousands of lines would bury the history that a failure prints."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


def test_two_years_of_faults_break_no_promise_and_leave_no_work(
    transactional_db, tmp_path, pytestconfig, seed
):
    size = pytestconfig.getoption("sim_size")

    counts = simulate(seed=seed, size=size, days=730, folder=tmp_path).counts

    print(f"Seed {seed}: {dict(sorted(counts.items()))}")
    assert [name for name, least in AT_LEAST.items() if counts[name] < least] == []


def test_a_seed_repeats_exactly(transactional_db, tmp_path):
    first = simulate(seed=2, size=3, days=45, folder=tmp_path / "first")
    database.empty()
    mail.outbox.clear()
    second = simulate(seed=2, size=3, days=45, folder=tmp_path / "second")

    assert first.counts["crash"]
    assert second.history == first.history


def test_the_simulation_knows_every_change():
    assert set(CHANGES) == {kind.name for kind in Change.__subclasses__()}


def test_gifts_and_prepaid_terms_come_through_the_faults(transactional_db, tmp_path, monkeypatch):
    monkeypatch.setattr(customers, "PREPAYING", 1)
    monkeypatch.setattr(customers, "GIVING", 0.9)

    simulate(seed=1, size=8, days=240, folder=tmp_path)

    assert Gift.objects.exclude(subscription=None).exists()
    assert Shipment.objects.filter(position__gt=1, replaces=None).exclude(roast_day=None).exists()
