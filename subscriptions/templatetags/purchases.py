"""What the account's home says of a customer's other purchases: gifts and restarts."""

from django import template

from billing.models import Customer
from subscriptions.models import Subscription
from subscriptions.portal.account import gifts
from subscriptions.sales import restarts

register = template.Library()

LATEST_GIFTS = 3


@register.simple_tag
def latest_gifts(customer: Customer) -> list[gifts.Given]:
    return [gifts.Given(gift) for gift in gifts.given_by(customer)[:LATEST_GIFTS]]


@register.filter
def restarted_as(subscription: Subscription) -> Subscription | None:
    latest = restarts.latest(subscription)
    return None if latest == subscription else latest
