"""The provider that the contract is tried on: `--provider sandbox`, `seahaven` or `stripe`."""

import os
import secrets
from dataclasses import dataclass

import pytest
import stripe

from config.worker.processes import Child, free_port
from tests.waiting import started

SERVE_SEAHAVEN = (
    "from seahaven.http import main; from seahaven_stripe_world import world; "
    "from seahaven_stripe_world.http_api import handle; main(world, handle)"
)
# Stripe takes no card number from a server, and Seahaven does not know all of Stripe's names.
NUMBERS = {
    "visa": "4242424242424242",
    "chargeCustomerFail": "4000000000000341",
    "authenticationRequired": "4000002760003184",
    "createDispute": "4000000000000259",
}


@dataclass(frozen=True)
class Provider:
    name: str
    # For setting the scene, and for asking what happened.
    api: stripe.StripeClient

    def saved_card(self, kind="visa"):
        customer, card = self.api.v1.customers.create().id, f"pm_card_{kind}"
        if self.name == "seahaven":
            details = {"number": NUMBERS[kind], "exp_month": 12, "exp_year": 2040, "cvc": "123"}
            card = self.api.v1.payment_methods.create({"type": "card", "card": details}).id
        return self.api.v1.payment_methods.attach(card, {"customer": customer})

    def skip_on_seahaven(self, lacking):
        if self.name == "seahaven":
            pytest.skip(f"Seahaven has no {lacking}.")


@pytest.fixture(scope="session")
def seahaven_url(pytestconfig, tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("seahaven") / "log"
    options = [
        "--host=127.0.0.1",
        f"--port={port}",
        '--reset-options={"startup": {"livemode": false}}',
    ]
    server = Child([pytestconfig.option.seahaven_python, "-c", SERVE_SEAHAVEN, *options], log=log)
    try:
        started(server, lambda: f":{port}" in log.read_text())
        assert server.running, server.last_words()
        yield f"http://127.0.0.1:{port}"
    finally:
        server.stop()


@pytest.fixture
def provider(request, transactional_db, settings):
    """The gateway now points at it."""
    name = request.config.option.provider
    if name == "sandbox":
        request.getfixturevalue("stripe_sandbox")
    elif name == "seahaven":
        account = f"worlds/{secrets.token_hex(4)}"
        settings.PROVIDER_API_BASE = f"{request.getfixturevalue('seahaven_url')}/{account}"
    else:
        key = os.environ.get("STRIPE_TEST_KEY", "")
        if not key.startswith("sk_test_"):
            pytest.exit("Set STRIPE_TEST_KEY to a test key, which starts with sk_test_.")
        settings.PROVIDER_KEY, settings.PROVIDER_API_BASE = key, None
        settings.PROVIDER_RATE = settings.PROVIDER_ENDPOINT_RATE = 10
    base = {"api": settings.PROVIDER_API_BASE} if settings.PROVIDER_API_BASE else {}
    return Provider(name, stripe.StripeClient(settings.PROVIDER_KEY, base_addresses=base))
