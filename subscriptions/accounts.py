"""Which user a customer signs in as."""

from billing.models import Customer
from billing.ops.models import User


def user_for(customer: Customer) -> User:
    if customer.user is None:
        customer.user = User.objects.create_user(customer.email)
        customer.save(update_fields=["user"])
    return customer.user


def customer_of(user: object) -> Customer | None:
    return Customer.objects.filter(user=user).first() if isinstance(user, User) else None
