from django.urls import path, re_path

from subscriptions.portal import checkout, pay_link, signup_return, storefront
from subscriptions.portal.purchase import KEY_LENGTH

_checkout = rf"^checkout/(?P<key>[a-z0-9]{{{KEY_LENGTH}}})/"

urlpatterns = [
    path("", storefront.home, name="home"),
    path("theme.css", storefront.theme, name="theme"),
    path("checkout/", checkout.begin, name="checkout"),
    re_path(_checkout + "$", checkout.choose, name="checkout-choose"),
    re_path(_checkout + "review/$", checkout.review, name="checkout-review"),
    re_path(_checkout + "another/$", checkout.another, name="checkout-another"),
    path("checkout/return/<str:signup_id>/", signup_return.page, name="signup-return"),
    path("pay/<str:token>/", pay_link.page, name="pay-link"),
    path("pay/<str:token>/return/", pay_link.returned, name="pay-return"),
]
