"""Start a subscription, and learn whether it was paid for."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from billing.bills import Bill
from billing.errors import AlreadyPaidError
from subscriptions import signup_status, signups
from subscriptions.api.errors import ErrorSerializer
from subscriptions.api.order_fields import OrderSerializer, by_json_path
from subscriptions.models import Signup
from subscriptions.signup_status import Status

KEY_HEADER = "Idempotency-Key"
KEY_PATTERN = r"^[ -~]{1,255}$"


class KeyConflictError(exceptions.APIException):
    status_code = 409
    default_code = "key_reused"
    default_detail = f"This {KEY_HEADER} was used for another order. This request made no charge."


class SignupSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    status = serializers.ChoiceField(Status.choices)
    message = serializers.CharField(help_text="Whether the buyer was charged, as a sentence.")
    total = serializers.IntegerField(help_text="In minor units, with shipping and tax.")
    currency = serializers.CharField()
    subscription = serializers.CharField(allow_null=True, help_text="Its id, once paid.")


class StartedSignupSerializer(SignupSerializer):
    checkout_url = serializers.URLField(
        allow_null=True, help_text="Send the buyer here to pay. Null unless `unpaid`."
    )


class SubscriptionsView(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(
        operation_id="start_subscription",
        tags=["signups"],
        parameters=[
            OpenApiParameter(
                KEY_HEADER,
                location=OpenApiParameter.HEADER,
                required=True,
                pattern=KEY_PATTERN,
                description="Random, made when checkout begins, and kept across retries.",
            )
        ],
        request=OrderSerializer,
        responses={201: StartedSignupSerializer}
        | dict.fromkeys([400, 409, 413, 415, 503], ErrorSerializer),
    )
    def post(self, request: Request) -> Response:
        """Freeze an order and get the page on which it is paid. Paying creates the subscription."""
        form = OrderSerializer(data=request.data)
        errors = {} if form.is_valid() else dict(form.errors)
        key = request.headers.get(KEY_HEADER, "").strip(" ")
        if not re.fullmatch(KEY_PATTERN, key):
            errors[KEY_HEADER] = ["Send this header, with 1 to 255 printable ASCII characters."]
        if errors:
            raise exceptions.ValidationError(errors)
        try:
            signup = signups.freeze(form.order(), key=key)
        except ValidationError as error:
            raise by_json_path(error) from None
        except signups.KeyReusedError:
            raise KeyConflictError from None
        status, url = _payment_page(signup)
        body = StartedSignupSerializer(_facts(signup, status) | {"checkout_url": url}).data
        location = reverse("api-signup", args=[signup.public_id])
        return Response(body, 201, headers={"Location": location})


@method_decorator(never_cache, "dispatch")
class SignupView(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(
        operation_id="read_signup",
        tags=["signups"],
        responses={200: SignupSerializer, 404: ErrorSerializer},
    )
    def get(self, request: Request, id: str) -> Response:
        """Whether a signup has been paid for, as the provider now has it."""
        signup = signup_status.find(id)
        if signup is None:
            raise exceptions.NotFound
        return Response(SignupSerializer(_facts(signup, signup_status.ask(signup))).data)


def _payment_page(signup: Signup) -> tuple[Status, str | None]:
    replay = signup.checkouts.exists()
    try:
        url = signups.payment_page(signup)
    except AlreadyPaidError:
        return Status.PAID, None
    # An earlier page is handed out again even if the provider can't say whether it was paid.
    status = signup_status.ask(signup) if replay else Status.UNPAID
    return status, url if status == Status.UNPAID else None


def _facts(signup: Signup, status: Status) -> dict[str, object]:
    bill = Bill.from_json(signup.bill)
    return {
        "id": signup.public_id,
        "status": status.value,
        "message": status.label,
        "total": bill.total,
        "currency": bill.currency,
        "subscription": signup.reserved_id if status == Status.PAID else None,
    }
