"""Who may see a page of the account."""

from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse

from subscriptions import accounts
from subscriptions.portal.responses import View, private


def for_customer(view: View) -> View:
    """Hand the view the signed-in customer as its second argument, or ask them to sign in."""

    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponse:
        customer = accounts.customer_of(request.user)
        if customer is None:
            return redirect_to_login(request.get_full_path(), "sign-in")
        return view(request, customer, **arguments)

    return private(wrapper)
