"""Customers and their saved cards."""

from typing import Any, cast

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from billing.models import Card, Customer
from billing.ops.web.clients import address_of
from subscriptions import changes
from subscriptions.api.plumbing import idempotency, paging
from subscriptions.api.plumbing.endpoint import Endpoint, Rules, operation
from subscriptions.api.resources.request_fields import Body, Email, line
from subscriptions.api.resources.shapes import CardSerializer, id_of
from subscriptions.customers import email_change
from subscriptions.models import Subscription
from subscriptions.models.token import Scope

RULES = Rules(scope=Scope.CUSTOMERS)


class CustomerSerializer(serializers.Serializer[Any]):
    id = id_of()
    email = serializers.CharField()
    name = serializers.CharField()
    created_at = serializers.DateTimeField()


class EmailQuery(paging.BatchQuery):
    email = Email(help_text="The whole address, in any letter case.")


class NewEmailSerializer(Body):
    email = Email()


class CodeSerializer(Body):
    code = line(40, "From the email that was sent to the new address.")


class SignedInView(Endpoint):
    @operation("read_signed_in_customer", Rules(), tag="customers", answer=CustomerSerializer)
    def get(self, request: Request) -> Response:
        """Read the customer who is signed in."""
        return Response(CustomerSerializer(self.caller).data)


class EmailView(Endpoint):
    @operation(
        "change_email",
        Rules(),
        tag="customers",
        body=NewEmailSerializer,
        answer=NewEmailSerializer,
        status=202,
        keyed=True,
    )
    def post(self, request: Request) -> Response:
        """Send a code to a new email address. Nothing changes until the code is confirmed."""

        def begin() -> Any:
            asked = NewEmailSerializer.read(request.data)
            customer = cast(Customer, self.caller)
            email_change.begin(customer, asked["email"], address=address_of(request))
            return asked

        return idempotency.once_outside(request, begin, status=202)


class EmailCodeView(Endpoint):
    @operation(
        "confirm_email",
        Rules(),
        tag="customers",
        body=CodeSerializer,
        answer=CustomerSerializer,
        keyed=True,
    )
    def post(self, request: Request) -> Response:
        """Confirm the new email address. The customer's other sessions end."""

        def confirm() -> Any:
            code = CodeSerializer.read(request.data)["code"]
            email_change.confirm(cast(Customer, self.caller), code, session=request.session)
            return CustomerSerializer(self.caller).data

        return idempotency.once_outside(request, confirm)


class CustomersView(Endpoint):
    @operation(
        "find_customers",
        Rules(scope=Scope.CUSTOMERS, customers=False),
        tag="customers",
        answer=paging.batch_of(CustomerSerializer),
        parameters=[EmailQuery],
    )
    def get(self, request: Request) -> Response:
        """Find a customer by email."""
        everyone = Customer.objects.all()
        return paging.batch(request, everyone, CustomerSerializer, EmailQuery, email="email")


class CustomerView(Endpoint):
    rows = Customer.objects.all()

    @operation("read_customer", RULES, tag="customers", answer=CustomerSerializer)
    def get(self, request: Request, id: str) -> Response:
        """Read a customer."""
        return Response(CustomerSerializer(self.row).data)


class CardsView(Endpoint):
    @operation(
        "list_cards",
        RULES,
        tag="cards",
        answer=paging.batch_of(CardSerializer),
        parameters=[paging.CustomerQuery],
    )
    def get(self, request: Request) -> Response:
        """List saved cards."""
        saved = Card.objects.filter(detached=False)
        return paging.batch(request, saved, CardSerializer, paging.CustomerQuery)


class UsableCardsView(Endpoint):
    rows = Subscription.objects.all()

    @operation(
        "list_usable_cards",
        RULES,
        tag="cards",
        answer=paging.batch_of(CardSerializer),
        parameters=[paging.BatchQuery],
    )
    def get(self, request: Request, id: str) -> Response:
        """List the saved cards that can pay for a subscription."""
        return paging.batch(request, changes.cards_for(self.row), CardSerializer, paging.BatchQuery)
