from typing import Any

from django.conf import settings
from django.db.models import Prefetch
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from billing.ops.web.middleware import shop_of
from subscriptions.api.plumbing import paging
from subscriptions.api.plumbing.endpoint import Endpoint, Rules, operation
from subscriptions.api.resources.outlook_shapes import (
    SubscriptionSerializer,
    SubscriptionSummarySerializer,
)
from subscriptions.api.resources.signups import StartView
from subscriptions.changes import ChangeRefusedError
from subscriptions.lifecycle import customer_view
from subscriptions.models import Item, Subscription
from subscriptions.models.token import Scope
from subscriptions.portal.buying import prefill

RULES = Rules(scope=Scope.SUBSCRIPTIONS)
SUMMARIES = Subscription.objects.select_related(
    "customer", "card", "shipping_method"
).prefetch_related(
    Prefetch("items", Item.objects.select_related("variant__product", "roast", "grind"))
)


class SubscriptionsQuery(paging.CustomerQuery):
    state = serializers.ChoiceField(Subscription.State.choices, required=False)


class RestartSerializer(serializers.Serializer[Any]):
    checkout_url = serializers.URLField(help_text="The shop's checkout, filled in.")


class SubscriptionsView(StartView):
    @operation(
        "list_subscriptions",
        RULES,
        tag="subscriptions",
        answer=paging.batch_of(SubscriptionSummarySerializer),
        parameters=[SubscriptionsQuery],
    )
    def get(self, request: Request) -> Response:
        """List subscriptions."""
        shape = SubscriptionSummarySerializer
        return paging.batch(request, SUMMARIES, shape, SubscriptionsQuery, state="state")


class SubscriptionView(Endpoint):
    rows = Subscription.objects.all()

    @operation("read_subscription", RULES, tag="subscriptions", answer=SubscriptionSerializer)
    def get(self, request: Request, id: str) -> Response:
        """Read a subscription. It says what is coming, when, for how much, and what can change."""
        return Response(
            SubscriptionSerializer(customer_view.of(shop_of(request), self.row.pk)).data
        )


class RestartView(Endpoint):
    rows = Subscription.objects.all()

    @operation("read_restart", RULES, tag="subscriptions", answer=RestartSerializer, also=[409])
    def get(self, request: Request, id: str) -> Response:
        """Get the address at which an ended subscription is started afresh."""
        if self.row.state != Subscription.State.EXPIRED:
            raise ChangeRefusedError("This subscription has not ended.")
        return Response({"checkout_url": settings.SITE_URL + prefill.restart_path(self.row)})
