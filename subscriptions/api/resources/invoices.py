from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from billing.models import Invoice
from subscriptions.api.plumbing import paging
from subscriptions.api.plumbing.endpoint import Endpoint, Rules, operation
from subscriptions.api.resources.request_fields import AddressSerializer
from subscriptions.api.resources.shapes import BillSerializer, id_of
from subscriptions.models.token import Scope

RULES = Rules(scope=Scope.INVOICES)
INVOICES = Invoice.objects.select_related("customer", "cycle__subscription").prefetch_related(
    "lines", "taxes", "shipments"
)


class InvoiceSerializer(BillSerializer):
    id = id_of()
    number = serializers.CharField()
    state = serializers.ChoiceField(Invoice.State.choices)
    customer = id_of("customer")
    subscription = id_of("cycle.subscription", allow_null=True, help_text="Null for a gift.")
    address = AddressSerializer()
    issued_at = serializers.DateTimeField()
    paid_at = serializers.DateTimeField(allow_null=True)
    voided_at = serializers.DateTimeField(allow_null=True)
    parcels = serializers.SerializerMethodField()

    def get_parcels(self, invoice: Invoice) -> list[str]:
        return [shipment.public_id for shipment in invoice.shipments.all()]


class InvoiceQuery(paging.SubscriptionQuery):
    state = serializers.ChoiceField(Invoice.State.choices, required=False)


class InvoicesView(Endpoint):
    @operation(
        "list_invoices",
        RULES,
        tag="invoices",
        answer=paging.batch_of(InvoiceSerializer),
        parameters=[InvoiceQuery],
    )
    def get(self, request: Request) -> Response:
        """List invoices, with their lines and taxes."""
        lookups = {"subscription": "cycle__subscription__public_id", "state": "state"}
        return paging.batch(request, INVOICES, InvoiceSerializer, InvoiceQuery, **lookups)


class InvoiceView(Endpoint):
    rows = INVOICES

    @operation("read_invoice", RULES, tag="invoices", answer=InvoiceSerializer)
    def get(self, request: Request, id: str) -> Response:
        """Read an invoice."""
        return Response(InvoiceSerializer(self.row).data)
