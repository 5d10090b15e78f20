"""An order as JSON. Only its shape is checked here; `orders.check` knows the catalog."""

from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from billing.address import Address
from billing.models.customer import ADDRESS_FIELDS
from subscriptions.models.subscription import MAX_ITEMS, MAX_QUANTITY
from subscriptions.orders import Order, OrderItem
from subscriptions.typed_text import longest, validate_one_line


def _line(max_length: int, help_text: str = "", *, optional: bool = False) -> serializers.CharField:
    return serializers.CharField(
        max_length=max_length,
        help_text=help_text or None,
        validators=[validate_one_line],
        required=not optional,
        allow_blank=optional,
    )


class AddressSerializer(serializers.Serializer[Any]):
    name = _line(longest("name"))
    address1 = _line(longest("address1"))
    address2 = _line(longest("address2"), optional=True)
    city = _line(longest("city"))
    region = _line(longest("region"), "Required where the country has them.", optional=True)
    postcode = _line(longest("postcode"), "Required where the country has them.", optional=True)
    country = _line(longest("country"), "A two-letter code.")
    phone = _line(longest("phone"), optional=True)


class ItemSerializer(serializers.Serializer[Any]):
    sku = _line(64)
    roast = _line(40, "Required where there is a choice.", optional=True)
    grind = _line(40, "Required where there is a choice.", optional=True)
    quantity = serializers.IntegerField(min_value=1, max_value=MAX_QUANTITY, default=1)


class OrderSerializer(serializers.Serializer[Any]):
    email = serializers.EmailField(max_length=longest("email"), validators=[validate_one_line])
    address = AddressSerializer()
    items = serializers.ListField(child=ItemSerializer(), min_length=1, max_length=MAX_ITEMS)
    cadence = _line(20, "Such as `2 weeks` or `1 month`.")
    shipping_method = _line(40, "A method's id. The cheapest delivery if left out.", optional=True)
    accept_terms = serializers.BooleanField(help_text="True, once the buyer has accepted them.")
    expected_total = serializers.IntegerField(
        required=False, min_value=0, help_text="The order is refused if its total is another."
    )
    expected_terms = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Likewise for the terms."
    )

    def validate_email(self, email: str) -> str:
        # Checked again, because a few letters grow when they are lowered.
        return str(self.fields["email"].run_validation(email.lower()))

    def validate_accept_terms(self, accepted: bool) -> bool:
        if self.initial_data["accept_terms"] is not True:
            raise serializers.ValidationError("The buyer must accept the terms: send true.")
        return accepted

    def order(self) -> Order:
        data = dict(self.validated_data)
        del data["accept_terms"]
        data["address"] = Address(**data["address"])
        data["items"] = tuple(OrderItem(**item) for item in data["items"])
        return Order(**data)


def by_json_path(error: ValidationError) -> serializers.ValidationError:
    """The errors of `orders.check`, under the names that the request used."""
    return serializers.ValidationError(
        {
            f"address.{name}" if name in ADDRESS_FIELDS else name: messages
            for name, messages in error.message_dict.items()
        }
    )
