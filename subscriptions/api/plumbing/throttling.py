"""How many requests a caller may make, and whose checkouts a storefront is opening."""

from typing import cast

from drf_spectacular.utils import OpenApiParameter
from rest_framework import exceptions, throttling
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.views import APIView

from billing.ops.web import clients
from billing.safeguards import card_testing
from subscriptions.api.plumbing import callers
from subscriptions.api.plumbing.callers import Caller
from subscriptions.models import Token

# A storefront that does not name its buyers gets this many addresses' worth of checkouts.
SHARES_OF_A_TOKEN = 10

BUYER = OpenApiParameter(
    "Buyer-Address",
    location=OpenApiParameter.HEADER,
    description="With a token: the buyer's IP address, against which the page is then counted.",
)


class ByCaller(throttling.SimpleRateThrottle):
    def __init__(self) -> None:
        """Choose no rate yet, since it depends on the request."""

    def allow_request(self, request: Request, view: APIView) -> bool:
        kind = callers.actor(cast(Caller, request.auth)).kind if request.auth else "address"
        self.rate = cast(str, api_settings.DEFAULT_THROTTLE_RATES[kind])
        self.num_requests, self.duration = self.parse_rate(self.rate)
        return super().allow_request(request, view)

    def get_cache_key(self, request: Request, view: APIView) -> str:
        return f"api:{getattr(request.auth, 'public_id', None) or clients.address_of(request)}"


def count_checkouts_by_buyer(request: Request) -> None:
    """Count a token's checkouts against the buyer whom it names, not its own one address."""
    if not isinstance(request.auth, Token):
        return
    if BUYER.name not in request.headers:
        card_testing.count_as(request.auth.public_id, shares=SHARES_OF_A_TOKEN)
    elif address := clients.parsed(request.headers[BUYER.name]):
        card_testing.count_as(address)
    else:
        raise exceptions.ValidationError({BUYER.name: ["Send an IPv4 or IPv6 address."]})
