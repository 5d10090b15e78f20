"""Parcels, for their customer and for the warehouse. No answer has a price, email or account."""

from typing import Any

from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from fulfillment import shipments
from fulfillment.models import Shipment
from subscriptions.api import callers, idempotency, paging
from subscriptions.api.endpoint import Endpoint, Rules, operation
from subscriptions.api.request_fields import AddressSerializer, Body, line
from subscriptions.api.shapes import BoxLineSerializer, id_of, text
from subscriptions.models.token import Scope

RULES = Rules(scope=Scope.PARCELS)
PARCELS = Shipment.objects.select_related("roast_day").prefetch_related("lines")


class NotShippedError(exceptions.APIException):
    status_code = 409


class ParcelSerializer(serializers.Serializer[Any]):
    id = id_of()
    number = serializers.CharField()
    state = serializers.ChoiceField(Shipment.State.choices, help_text="Only `released` may ship.")
    roast_on = serializers.DateField(source="roast_day.on")
    lines = BoxLineSerializer(many=True)
    address = AddressSerializer()
    method = serializers.CharField()
    pickup = serializers.BooleanField()
    shipped_at = serializers.DateTimeField(allow_null=True)
    carrier = text()
    tracking_number = text()
    tracking_url = text(help_text="Empty unless the carrier's page is known.")


class ParcelQuery(paging.SubscriptionQuery):
    state = serializers.ChoiceField(Shipment.State.choices, required=False)
    roast_on = serializers.DateField(required=False)


class TrackingSerializer(Body):
    carrier = line(40, optional=True)
    tracking_number = line(64, optional=True)


class ParcelsView(Endpoint):
    @operation(
        "list_parcels",
        RULES,
        tag="parcels",
        answer=paging.page_of(ParcelSerializer),
        parameters=[ParcelQuery],
    )
    def get(self, request: Request) -> Response:
        """List parcels, with their tracking."""
        lookups = {"subscription": "reference", "state": "state", "roast_on": "roast_day__on"}
        return paging.page(request, PARCELS, ParcelSerializer, ParcelQuery, **lookups)


class ParcelView(Endpoint):
    rows = PARCELS

    @operation("read_parcel", RULES, tag="parcels", answer=ParcelSerializer)
    def get(self, request: Request, id: str) -> Response:
        """Read a parcel."""
        return Response(ParcelSerializer(self.row).data)


class ShipView(Endpoint):
    rows = Shipment.objects.all()

    @operation(
        "ship_parcel",
        Rules(scope=Scope.SHIP, customers=False),
        tag="parcels",
        body=TrackingSerializer,
        answer=ParcelSerializer,
        keyed=True,
    )
    def post(self, request: Request, id: str) -> Response:
        """Mark a released parcel shipped. Otherwise a 409: `not_released` or `already_shipped`."""
        return idempotency.once(request, self._ship)

    def _ship(self) -> Any:
        tracking = TrackingSerializer.read(self.request.data)
        try:
            shipped = shipments.mark_shipped(
                shipment_id=self.row.pk, actor=callers.actor(self.caller), **tracking
            )
        except shipments.NotReleasedError as error:
            raise NotShippedError(str(error), "not_released") from None
        if not shipped:
            raise NotShippedError(f"{self.row} has already shipped.", "already_shipped")
        return ParcelSerializer(PARCELS.get(pk=self.row.pk)).data
