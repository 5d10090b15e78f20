"""The way of one API request: faults, key, limits, permission, parameters, idempotency, effect."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from email.utils import formatdate

from billing.sandbox.protocol import idempotency, permissions, routes
from billing.sandbox.protocol.faults import Fault, Faults
from billing.sandbox.protocol.limits import RateLimits
from billing.sandbox.protocol.wire import Request, Response
from billing.sandbox.resources import reading, timers
from billing.sandbox.state import params
from billing.sandbox.state.account import API_VERSION, Account, new_id
from billing.sandbox.state.errors import ApiError, ExecutionError, error_for_status
from billing.sandbox.state.store import Json

CALL_LOG_LENGTH = 250_000


@dataclass(slots=True)
class Call:
    operation: str
    idempotency_key: str | None
    at: float
    request_id: str
    # None while in flight, and for a request that was dropped.
    status: int | None = None
    replayed: bool = False
    seconds: float | None = None
    # The steps at which a fault struck it.
    faults: list[str] = field(default_factory=list)


class Api:
    """Answers API requests, and holds all that is kept in memory. A reset starts a new one."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.faults = Faults()
        self.limits = RateLimits()
        self.keys = idempotency.Keys(account)
        self.calls: deque[Call] = deque(maxlen=CALL_LOG_LENGTH)
        self._retired = threading.Event()

    def retire(self) -> None:
        """Wake slow and held requests, and deny them any effect on what comes after."""
        self._retired.set()
        self.faults.clear()

    def respond(self, request: Request) -> Response:
        found = routes.find(request.method, request.path)
        if found is None:
            message = f"Unrecognized request URL ({request.method}: {request.path})."
            return Response.of_error(ApiError(message, status=404))
        route, ids = found
        key = request.headers.get("idempotency-key") if request.method == "POST" else None
        call = Call(route.operation, key or None, time.time(), new_id("req"))
        self.calls.append(call)

        self._strike("hold_in_transit", call)
        if self._strike("drop_request", call):
            return Response(503, delivery="dropped")
        try:
            response = self._admit(request, call, route, ids)
        except ApiError as error:
            response = Response.of_error(error)
        call.status, call.seconds = response.status, time.time() - call.at
        response.headers |= {
            "Date": formatdate(self.account.now(), usegmt=True),
            "Request-Id": call.request_id,
            "Stripe-Version": API_VERSION,
        }
        return response

    def _strike(self, step: str, call: Call) -> Fault | None:
        """Return the fault that applies at this step, after waiting at its gate if it has one."""
        if fault := self.faults.take(step, call.operation):
            call.faults.append(step)
            if fault.gate:
                fault.gate.park()
        return fault

    def _admit(
        self, request: Request, call: Call, route: routes.Route, ids: tuple[str, ...]
    ) -> Response:
        """Refuse what Stripe's edge would, before the idempotency key is looked at, or go on."""
        if not permissions.is_known(self.account, request.api_key):
            raise error_for_status(401)
        if fault := self._strike("refuse", call):
            raise error_for_status(fault.status)
        with self.limits.admit(call.operation) as exceeded:
            if not exceeded:
                return self._process(request, call, route, ids)
        response = Response.of_error(error_for_status(429))
        response.headers["Stripe-Rate-Limited-Reason"] = exceeded
        return response

    def _process(
        self, request: Request, call: Call, route: routes.Route, ids: tuple[str, ...]
    ) -> Response:
        if request.headers.get("stripe-version", API_VERSION) != API_VERSION:
            raise ApiError(f"The sandbox speaks only API version {API_VERSION}.")
        permissions.require(self.account, request.api_key, route.permission)
        given = params.parse(f"{request.query}&{request.body}", route.params_type)
        for kind in reading.check_expand(route.returns, given.get("expand", [])):
            permissions.require(self.account, request.api_key, permissions.name(kind, write=False))
        digest = idempotency.digest(request.path, given)
        # Half before the effect and half after, so a client that times out can't tell which.
        half_latency = self.faults.latency(call.operation) / 2

        with self.keys.claim(call.idempotency_key, digest) as stored:
            self._retired.wait(half_latency)
            self._strike("hold_before", call)
            call.replayed = stored is not None
            response = stored or self._execute(call, route, ids, given, digest)
        self._strike("hold_after", call)
        self._retired.wait(half_latency)

        if fault := self._strike("replace_reply", call):
            response = Response.of_error(error_for_status(fault.status))
        elif self._strike("drop_reply", call):
            response.delivery = "dropped"
        elif self._strike("cut_reply", call):
            response.delivery = "cut"
        return response

    def _execute(
        self, call: Call, route: routes.Route, ids: tuple[str, ...], given: Json, digest: str
    ) -> Response:
        account = self.account
        with account.store.lock:
            if self._retired.is_set():
                raise error_for_status(503)
            timers.catch_up(account)
            # One transaction, so that a kill can't leave an effect without its stored result.
            with account.store.transaction():
                if self._strike("crash_before", call):
                    response = Response.of_error(error_for_status(500))
                else:
                    response = self._take_effect(call, route, ids, given)
                    if self._strike("crash_after", call):
                        response = Response.of_error(error_for_status(500))
                if call.idempotency_key:
                    self.keys.remember(call.idempotency_key, digest, response)
        return response

    def _take_effect(
        self, call: Call, route: routes.Route, ids: tuple[str, ...], given: Json
    ) -> Response:
        account = self.account
        account.request = {"id": call.request_id, "idempotency_key": call.idempotency_key}
        try:
            result = route.handler(account, given, *ids)
        except ExecutionError as error:
            return Response.of_error(error)
        finally:
            account.request = None
        return Response.of(reading.present(account.store, result, given.get("expand", [])))
