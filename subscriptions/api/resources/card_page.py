"""The checkout for a new card, which also pays an unpaid box. The API calls it the card page."""

import re
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse
from rest_framework import exceptions, serializers

from billing.models import Invoice
from subscriptions.api.plumbing import callers, idempotency, throttling
from subscriptions.api.plumbing.endpoint import Endpoint, Rules, operation
from subscriptions.api.resources.request_fields import Body, line
from subscriptions.changes import card_pages
from subscriptions.changes.card_pages import Result
from subscriptions.models import Subscription, Token
from subscriptions.models.token import Scope

RULES = Rules(scope=Scope.CHANGES, money=True)
URL_CHARACTERS = re.compile(r"[\w.~:/?#\[\]@!$&'()*+,;=%-]+", re.ASCII)


class OpenCardPageSerializer(Body):
    invoice = line(
        40,
        "The unpaid invoice that the customer was shown, or empty if there was none. "
        "If that has changed, no page opens.",
        optional=True,
    )
    return_url = line(
        1000,
        "Where the customer goes afterwards: on this shop, or on the token's storefront. "
        "The shop's own result page, if left out.",
        optional=True,
    )


class HostedPageSerializer(serializers.Serializer[Any]):
    url = serializers.URLField(help_text="Send the customer here. It lasts about 30 minutes.")


class CardPageResultSerializer(serializers.Serializer[Any]):
    result = serializers.ChoiceField(Result.choices)
    message = serializers.CharField(help_text="Whether the customer was charged, as a sentence.")


class CardPageView(Endpoint):
    rows = Subscription.objects.all()

    @operation(
        "open_card_page",
        RULES,
        tag="cards",
        body=OpenCardPageSerializer,
        answer=HostedPageSerializer,
        status=201,
        parameters=[throttling.BUYER],
        once=idempotency.once_outside,
        also=[503],
    )
    def post(self) -> dict[str, str]:
        """Open a checkout for a new card. If a box is unpaid, that checkout pays for it."""
        asked = OpenCardPageSerializer.read(self.request.data)
        own = settings.SITE_URL + reverse("account-card-return", args=[self.row.public_id])
        url = asked.get("return_url") or own
        self._check_return(url)
        if shown := asked.get("invoice"):
            callers.find(Invoice.objects.filter(cycle__subscription=self.row), shown)
        opened = card_pages.checkout_url(subscription_id=self.row.pk, return_url=url, shown=shown)
        return {"url": opened}

    @operation("read_card_page", RULES, tag="cards", answer=CardPageResultSerializer)
    def get(self) -> dict[str, object]:
        """Ask what came of the latest checkout for a card."""
        result = card_pages.ask(self.row.pk)
        return {"result": result.value, "message": result.label}

    def _check_return(self, url: str) -> None:
        sites = [settings.SITE_URL]
        if isinstance(self.caller, Token) and self.caller.storefront:
            sites.append(self.caller.storefront)
        # With the slash, so that neither shop.example.evil nor shop.example@evil passes.
        roots = tuple(f"{site.scheme}://{site.netloc}/" for site in map(urlsplit, sites))
        if not (URL_CHARACTERS.fullmatch(url) and f"{url}/".startswith(roots)):
            problem = f"Give a percent-encoded address that starts with {' or '.join(roots)}."
            raise exceptions.ValidationError({"return_url": [problem]})
