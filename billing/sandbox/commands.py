"""The control API under /_sandbox/. `control.Sandbox` is its client, and documents each command."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from billing.sandbox.hosted import cardholder
from billing.sandbox.protocol.api import Api
from billing.sandbox.protocol.faults import LONGEST_HOLD, Fault, check_operation
from billing.sandbox.protocol.wire import Request, Response
from billing.sandbox.resources import (
    balance,
    cards,
    customers,
    disputes,
    intents,
    payouts,
    refunds,
    timers,
)
from billing.sandbox.state.account import Account, Options
from billing.sandbox.state.errors import ApiError, error_for_status
from billing.sandbox.state.store import PRIVATE, Json, public
from billing.sandbox.state.webhooks import WebhookFaults

CONTROL_PATH = "/_sandbox/"
DUPLICATE_HOLDS = """
SELECT coalesce(sum(approved - 1), 0) FROM (
    SELECT count(*) AS approved, json_extract(body, '$.metadata.period') AS period FROM objects
    WHERE kind = 'charge' AND status = 'succeeded' AND subscription IS NOT NULL
    GROUP BY json_extract(body, '$.metadata.shop'), subscription, period
) WHERE period IS NOT NULL
"""
BALANCE = """
SELECT currency, sum(json_extract(body, '$.net')) FROM objects
WHERE kind = 'balance_transaction' GROUP BY currency
"""


def respond(commands: "Commands", request: Request) -> Response:
    if not request.has_test_key:
        raise error_for_status(401)
    name = request.path.removeprefix(CONTROL_PATH)
    if request.method != "POST" or name.startswith("_") or name not in vars(Commands):
        raise ApiError(f"No such command: {request.method} {name}", status=404)
    command = getattr(commands, name)
    try:
        arguments = json.loads(request.body or "{}")
        inspect.signature(command).bind(**arguments)
    except (ValueError, TypeError) as error:
        raise ApiError(f"Bad arguments for {name}: {error}") from error
    return Response.of({"result": command(**arguments)})


class Commands:
    """Carries out commands. Each is a public method, whose arguments are the request's JSON."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.api = Api(account)

    @contextmanager
    def _acting(self) -> Iterator[Account]:
        with self.account.store.lock:
            timers.catch_up(self.account)
            with self.account.store.transaction():
                yield self.account
            timers.catch_up(self.account)

    def healthy(self) -> bool:
        return True

    def reset(self) -> None:
        account = self.account
        with account.store.lock:
            self.api.retire()
            account.store.clear()
            account.clock_offset = account.fee_delay = 0.0
            account.settlement = account.webhooks.target = None
            account.options = Options()
            account.webhooks.faults = WebhookFaults()
            self.api = Api(account)

    def set_clock(self, offset_seconds: float) -> None:
        if not isinstance(offset_seconds, int | float) or not abs(offset_seconds) < 1e10:
            raise ApiError("The clock's offset must be a number of seconds, within 300 years.")
        with self._acting() as account:
            account.set_clock(offset_seconds)

    def clock_offset(self) -> float:
        return self.account.clock_offset

    def set_rate_limits(
        self, overall: int | None, endpoint: int | None, in_progress: int | None
    ) -> None:
        self.api.limits.change(overall, endpoint, in_progress)

    def set_account(self, **options: Any) -> None:
        with self._acting() as account:
            account.set_options(options)

    def set_fee_delay(self, seconds: float) -> None:
        self.account.fee_delay = seconds

    def set_settlement(self, currency: str, percent: int) -> None:
        self.account.settlement = (currency, percent)

    def set_webhook(self, url: str | None, secret: str) -> None:
        with self._acting() as account:
            account.webhooks.set_target(url, secret)

    def set_webhook_faults(self, delay: float, duplicate: bool, reverse: bool, lose: bool) -> None:
        with self._acting() as account:
            account.webhooks.faults = WebhookFaults(delay, duplicate, reverse, lose)

    def webhooks_pending(self) -> int:
        with self._acting() as account:
            return account.webhooks.pending()

    def set_latency(self, seconds: float, on: str) -> None:
        self.api.faults.set_latency(seconds, on)

    def fail(self, on: str, status: int, times: int | None, after_effect: bool, every: int) -> None:
        if status == 500:
            step = "crash_after" if after_effect else "crash_before"
        elif status in (401, 403, 429, 502, 503, 504):
            step = "replace_reply" if after_effect else "refuse"
        else:
            raise ApiError("The status must be 401, 403, 429, 500, 502, 503 or 504.")
        self.api.faults.add(Fault(step, on, times, status, every=every))

    def drop_request(self, on: str, times: int | None) -> None:
        self.api.faults.add(Fault("drop_request", on, times))

    def drop_reply(self, after: str, times: int | None) -> None:
        self.api.faults.add(Fault("drop_reply", after, times))

    def cut_reply(self, after: str, times: int | None) -> None:
        self.api.faults.add(Fault("cut_reply", after, times))

    def hold(
        self,
        on: str,
        after_effect: bool,
        times: int | None,
        in_transit: bool,
        spare: int,
        every: int,
    ) -> str:
        step = "hold_after" if after_effect else "hold_in_transit" if in_transit else "hold_before"
        return self.api.faults.add_gate(Fault(step, on, times, spare=spare, every=every))

    def wait_for_arrival(self, gate_id: str, timeout: float) -> bool:
        gate = self.api.faults.gate(gate_id)
        return gate is not None and gate.arrivals.acquire(timeout=min(timeout, LONGEST_HOLD))

    def release(self, gate_id: str) -> None:
        if gate := self.api.faults.gate(gate_id):
            gate.released.set()

    def clear_faults(self) -> None:
        self.api.faults.clear()
        self.set_webhook_faults(0, duplicate=False, reverse=False, lose=False)

    def pay_checkout(self, session_id: str, number: str, authenticate: bool) -> str:
        with self._acting() as account:
            result = cardholder.pay(account, session_id, number, authenticated=None)
            if result.outcome == "authenticate":
                result = cardholder.pay(account, session_id, number, authenticated=authenticate)
            return result.outcome

    def saved_card(self, number: str, customer: str | None) -> Json:
        with self._acting() as account:
            method = customers.new_method(account, cards.by_number(number))
            customer = customer or customers.create_customer(account, {})["id"]
            method["customer"] = account.store.get("customer", customer)["id"]
            return public(account.store.save(method))

    def set_card_behaviour(self, payment_method_id: str, number: str) -> None:
        with self._acting() as account:
            method = account.store.get("payment_method", payment_method_id)
            method[PRIVATE].update(number=cards.by_number(number).number, set_up=False)
            account.store.save(method)

    def bank_updates_card(self, payment_method_id: str, changes: Json) -> Json:
        with self._acting() as account:
            method = account.store.get("payment_method", payment_method_id)
            card = method["card"]
            if changes.get("last4", card["last4"]) != card["last4"]:
                changes["fingerprint"] = customers.fingerprint(method["id"] + changes["last4"])
            previous = {"card": {name: card.get(name) for name in changes}}
            card.update(changes)
            return public(account.publish("payment_method.automatically_updated", method, previous))

    def plant_charge(
        self, amount: int, currency: str, customer: str | None, metadata: Json | None
    ) -> Json:
        params = {
            "amount": amount,
            "currency": currency,
            "confirm": True,
            "payment_method": "pm_card_visa",
            "metadata": {name: str(value) for name, value in (metadata or {}).items()},
        }
        with self._acting() as account:
            intent = intents.create(account, params | ({"customer": customer} if customer else {}))
        return public(self.account.store.get("charge", intent["latest_charge"]))

    def refund(self, charge_id: str, amount: int | None) -> Json:
        params: Json = {"charge": charge_id} | ({} if amount is None else {"amount": amount})
        with self._acting() as account:
            return refunds.create(account, params)

    def fail_refund(self, refund_id: str) -> Json:
        with self._acting() as account:
            return refunds.fail(account, refund_id)

    def fail_payout(self, payout_id: str) -> Json:
        with self._acting() as account:
            return payouts.fail(account, payout_id)

    def instant_payout(self, amount: int, currency: str) -> Json:
        with self._acting() as account:
            return payouts.pay_out_instantly(account, amount, currency)

    def plant_transaction(self, amount: int, category: str, currency: str) -> Json:
        nothing = {"id": None, "object": "", "currency": currency}
        with self._acting() as account:
            return balance.move_money(account, nothing, amount, category=category)

    def open_dispute(self, charge_id: str, inquiry: bool) -> Json:
        with self._acting() as account:
            return disputes.open_dispute(account, charge_id, inquiry=inquiry)

    def close_dispute(self, dispute_id: str, status: str) -> Json:
        with self._acting() as account:
            return disputes.close_dispute(account, dispute_id, status)

    def charges(self, subscription: str | None, customer: str | None) -> list[Json]:
        return self._all("charge", status="succeeded", subscription=subscription, customer=customer)

    def events(self, event_type: str | None) -> list[Json]:
        return self._all("event", type=event_type)

    def payouts(self) -> list[Json]:
        return self._all("payout")

    def balance(self) -> dict[str, int]:
        with self._acting() as account:
            return dict(account.store.run(BALANCE))

    def duplicate_holds(self) -> int:
        return int(self.account.store.run(DUPLICATE_HOLDS)[0][0])

    def calls(self, on: str | None) -> list[Json]:
        check_operation(on or "*")
        calls = self.api.calls.copy()
        return [asdict(call) for call in calls if on in (None, "*", call.operation)]

    def _all(self, kind: str, **filters: Any) -> list[Json]:
        wanted = [(f"{name} = ?", [value]) for name, value in filters.items() if value is not None]
        with self._acting() as account:
            return [public(item) for item in account.store.select(kind, wanted)]
