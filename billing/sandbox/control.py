"""The client for the sandbox's control API, for tests, game days and the demo.

A fault names an operation: "create", "confirm", "cancel", "retrieve" or "list" for PaymentIntents;
"checkout.create", "events.list" and so on for the rest; or "*". `times=None` is until cleared.
With `every=N` it strikes one call in N.
"""

import json
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any, cast
from urllib.parse import urlsplit

from billing.sandbox.protocol import limits
from billing.sandbox.resources.cards import VISA
from billing.sandbox.state.store import Json


class SandboxError(Exception):
    """The sandbox refused a command, or could not be reached."""


class Sandbox:
    """Gives commands to a running sandbox. Threads can share one: each command connects anew."""

    def __init__(self, url: str, api_key: str = "sk_test_sandbox") -> None:
        self.url = url.rstrip("/")
        self._api_key = api_key

    def command(self, name: str, /, *, patience: float = 150, **arguments: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._api_key}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=patience)) as connection:
                connection.request("POST", f"/_sandbox/{name}", json.dumps(arguments), headers)
                answer = json.loads(connection.getresponse().read())
        except (OSError, HTTPException, ValueError) as error:
            raise SandboxError(f"No sandbox answers at {self.url}: {error}") from error
        if "result" not in answer:
            raise SandboxError(answer.get("error", {}).get("message", "Not a sandbox's answer."))
        return answer["result"]

    # Settings

    def healthy(self) -> bool:
        try:
            return bool(self.command("healthy", patience=2))
        except SandboxError:
            return False

    def reset(self) -> None:
        """Forget everything. Requests that are still held or slow get a 503 and have no effect."""
        self.command("reset")

    def set_clock(self, offset_seconds: float) -> None:
        """Put sandbox time this far from real time. What falls due is done before it returns."""
        self.command("set_clock", offset_seconds=offset_seconds)

    def clock_offset(self) -> float:
        return float(self.command("clock_offset"))

    def set_rate_limits(
        self, overall: int | None, endpoint: int | None, in_progress: int | None = None
    ) -> None:
        """Limit calls a second (overall, to one endpoint) and in progress. None is no limit."""
        self.command("set_rate_limits", overall=overall, endpoint=endpoint, in_progress=in_progress)

    def set_live_limits(self) -> None:
        """Go back to the limits of a live account, with which the sandbox starts."""
        self.set_rate_limits(limits.OVERALL, limits.PER_ENDPOINT, limits.IN_PROGRESS)

    def set_account(self, **options: Any) -> None:
        """Change what an owner would set in the dashboard. `account.Options` lists the names."""
        self.command("set_account", **options)

    def set_fee_delay(self, seconds: float) -> None:
        """Leave later charges without their balance transaction for this long, in sandbox time."""
        self.command("set_fee_delay", seconds=seconds)

    def set_settlement(self, currency: str, percent: int) -> None:
        """Convert later charges and refunds to this currency, at so many units for a hundred."""
        self.command("set_settlement", currency=currency, percent=percent)

    def set_webhook(self, url: str | None, secret: str = "") -> None:
        self.command("set_webhook", url=url, secret=secret)

    # Faults

    def set_latency(self, seconds: float, on: str = "*") -> None:
        self.command("set_latency", seconds=seconds, on=on)

    def fail(
        self,
        on: str = "*",
        status: int = 500,
        times: int | None = 1,
        after_effect: bool = False,
        *,
        every: int = 1,
    ) -> None:
        """Answer with an error. Only a 500 is stored under the idempotency key."""
        self.command(
            "fail", on=on, status=status, times=times, after_effect=after_effect, every=every
        )

    def drop_request(self, on: str = "*", times: int | None = 1) -> None:
        """Close the connection, with no effect."""
        self.command("drop_request", on=on, times=times)

    def drop_reply(self, after: str = "*", times: int | None = 1) -> None:
        """Take effect, then close the connection."""
        self.command("drop_reply", after=after, times=times)

    def cut_reply(self, after: str = "*", times: int | None = 1) -> None:
        """Take effect, then send half of the body."""
        self.command("cut_reply", after=after, times=times)

    def hold(
        self,
        on: str = "*",
        after_effect: bool = False,
        times: int | None = 1,
        *,
        in_transit: bool = False,
        spare: int = 0,
        every: int = 1,
    ) -> "Gate":
        """Park requests until the gate is released, for two minutes at most.

        Before the effect, the key is in flight and a repeat gets a 409; after it, a repeat gets
        the replay. With `in_transit` the key has not been seen yet, so a repeat overtakes.
        The first `spare` requests pass.
        """
        gate_id = self.command(
            "hold",
            on=on,
            after_effect=after_effect,
            times=times,
            in_transit=in_transit,
            spare=spare,
            every=every,
        )
        return Gate(self, gate_id)

    def set_webhook_faults(
        self, delay: float = 0, duplicate: bool = False, reverse: bool = False, lose: bool = False
    ) -> None:
        """Replace the webhook faults. A lost event is never sent, but can still be listed."""
        self.command(
            "set_webhook_faults", delay=delay, duplicate=duplicate, reverse=reverse, lose=lose
        )

    def clear_faults(self) -> None:
        """End every fault, latency and webhook faults included, and release every gate."""
        self.command("clear_faults")

    def webhooks_pending(self) -> int:
        """Count the events that are waiting, being sent or due for a retry."""
        return int(self.command("webhooks_pending"))

    # Acting as the cardholder, the bank or the dashboard

    def pay_checkout(
        self, session_id_or_url: str, number: str = VISA, authenticate: bool = True
    ) -> str:
        """Try a card at a checkout.

        Returns "paid", "saved" or "declined"; or "expired" or "complete" if it was closed.
        """
        session_id = urlsplit(session_id_or_url).path.rpartition("/")[2]
        outcome = self.command(
            "pay_checkout", session_id=session_id, number=number, authenticate=authenticate
        )
        return str(outcome)

    def saved_card(self, number: str = VISA, customer: str | None = None) -> Json:
        """Save a card, even one that declines, for a customer. By default that is a new one."""
        return self._object("saved_card", number=number, customer=customer)

    def set_card_behaviour(self, payment_method_id: str, number: str) -> None:
        """Have the bank treat a saved card as this test number. The card looks the same."""
        self.command("set_card_behaviour", payment_method_id=payment_method_id, number=number)

    def bank_updates_card(
        self,
        payment_method_id: str,
        last4: str | None = None,
        exp_month: int | None = None,
        exp_year: int | None = None,
    ) -> Json:
        given = {"last4": last4, "exp_month": exp_month, "exp_year": exp_year}
        changes = {name: value for name, value in given.items() if value is not None}
        return self._object(
            "bank_updates_card", payment_method_id=payment_method_id, changes=changes
        )

    def plant_charge(
        self,
        amount: int,
        currency: str = "usd",
        customer: str | None = None,
        metadata: Json | None = None,
    ) -> Json:
        """Add a successful charge, with its intent and events, that Nextbag did not make."""
        return self._object(
            "plant_charge", amount=amount, currency=currency, customer=customer, metadata=metadata
        )

    def refund(self, charge_id: str, amount: int | None = None) -> Json:
        return self._object("refund", charge_id=charge_id, amount=amount)

    def fail_refund(self, refund_id: str) -> Json:
        return self._object("fail_refund", refund_id=refund_id)

    def fail_payout(self, payout_id: str) -> Json:
        return self._object("fail_payout", payout_id=payout_id)

    def instant_payout(self, amount: int, currency: str = "usd") -> Json:
        """Make a manual payout, for a fee. What is still pending is advanced."""
        return self._object("instant_payout", amount=amount, currency=currency)

    def plant_transaction(self, amount: int, category: str, currency: str = "usd") -> Json:
        """Change the balance with no payment behind it, as a "fee" or a "topup" does."""
        return self._object(
            "plant_transaction", amount=amount, category=category, currency=currency
        )

    def open_dispute(self, charge_id: str, *, inquiry: bool = False) -> Json:
        return self._object("open_dispute", charge_id=charge_id, inquiry=inquiry)

    def close_dispute(self, dispute_id: str, status: str) -> Json:
        """Close a dispute as "won" or "lost", or an inquiry as "warning_closed".

        "prevented" closes either, and leaves the money where it is. An inquiry that is given
        "needs_response" becomes a dispute. "under_review" and "warning_under_review" close nothing.
        """
        return self._object("close_dispute", dispute_id=dispute_id, status=status)

    # Asking what happened

    def charges(self, subscription: str | None = None, customer: str | None = None) -> list[Json]:
        """List successful charges, oldest first. `subscription` is the one in their metadata."""
        return list(self.command("charges", subscription=subscription, customer=customer))

    def payouts(self) -> list[Json]:
        """List payouts, oldest first."""
        return list(self.command("payouts"))

    def balance(self) -> dict[str, int]:
        """The balance in each currency, available and pending together."""
        return dict(self.command("balance"))

    def duplicate_holds(self) -> int:
        """Count approved authorizations beyond the first for a shop, subscription and period."""
        return int(self.command("duplicate_holds"))

    def events(self, type: str | None = None) -> list[Json]:
        """List events, oldest first, including those too old for the API to list."""
        return list(self.command("events", event_type=type))

    def calls(self, on: str | None = None) -> list[Json]:
        """List API calls in order of arrival.

        Each has `operation`, `status` (None if in flight, or dropped before its effect),
        `idempotency_key`, `at` (real Unix time), `replayed`, `request_id`, `seconds` (None until
        it is answered) and `faults` (the steps at which one struck it).
        """
        return list(self.command("calls", on=on))

    def _object(self, name: str, **arguments: Any) -> Json:
        return cast(Json, self.command(name, **arguments))


@dataclass(frozen=True)
class Gate:
    sandbox: Sandbox
    id: str

    def wait_for_arrival(self, timeout: float = 10) -> bool:
        """Return True once one more request is parked here, or raise TimeoutError."""
        if not self.sandbox.command("wait_for_arrival", gate_id=self.id, timeout=timeout):
            raise TimeoutError(f"No request reached the gate within {timeout} s.")
        return True

    def release(self) -> None:
        """Let the parked requests go on, and park no more."""
        self.sandbox.command("release", gate_id=self.id)
