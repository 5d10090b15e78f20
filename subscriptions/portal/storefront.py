"""The shop's front page, and its colour."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from billing.ops.middleware import shop_of
from subscriptions.portal import colours
from subscriptions.shelf import Shelf


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return render(request, "portal/home.html", {"shelf": Shelf.load()})


@require_safe
@cache_control(public=True, max_age=24 * 3600)  # pages put the colour in this file's address
def theme(request: HttpRequest) -> HttpResponse:
    brand = colours.readable(shop_of(request).colour)
    return HttpResponse(f":root {{ --brand: {brand}; }}\n", content_type="text/css")
