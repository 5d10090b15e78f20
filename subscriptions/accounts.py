"""Which user a customer signs in as.

A customer's user is never a member of staff's, even when the two are one person with one email.
So it holds a made-up address, and the real one is kept on the customer alone, where
subscriptions/customers/email_change.py changes it.
"""

from django.contrib.auth.backends import BaseBackend

from billing.locks import locked_customer
from billing.models import Customer
from billing.ops.ids import token
from billing.ops.models import User


def who_signs_in_with(email: str) -> Customer | None:
    return Customer.objects.filter(email=email).exclude(user__is_active=False).first()


def user_for(customer: Customer) -> User:
    with locked_customer(pk=customer.pk) as locked:
        if locked.user is None or locked.user.is_staff:
            locked.user = User.objects.create_user(f"{token(20)}@customer.invalid")
            locked.save(update_fields=["user"])
        customer.user = locked.user
        return locked.user


def customer_of(user: object) -> Customer | None:
    if not isinstance(user, User) or user.is_staff:
        return None
    return getattr(user, "customer", None)


class CodeBackend(BaseBackend):
    """Loads the user of a session that began with a code. It ends if they are ever made staff."""

    def get_user(self, user_id: int) -> User | None:
        users = User.objects.filter(is_active=True, is_staff=False).select_related("customer")
        return users.filter(pk=user_id).first()
