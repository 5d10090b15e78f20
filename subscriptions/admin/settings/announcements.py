"""Two changes to a product, each shown with those whom it affects before it is made."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Count, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods
from unfold.widgets import UnfoldAdminSelectWidget as Select
from unfold.widgets import UnfoldAdminTextInputWidget

from billing import money
from billing.admin.amounts import AmountField
from billing.admin.invoices import CUSTOMER
from billing.ops.admin.actions import ReasonForm, staff
from billing.ops.admin.columns import page_url
from billing.ops.admin.panels import MOST_ROWS, table
from billing.ops.admin.views import render_page, require
from billing.ops.audit import Actor
from billing.ops.days import in_full
from billing.ops.models import Shop
from billing.ops.web.middleware import shop_of
from subscriptions.admin.support import subscriptions
from subscriptions.changes import announcements
from subscriptions.models import Item, Product


class Announcement(ReasonForm):
    heading: str

    def __init__(self, shop: Shop, product: Product, typed: Any) -> None:
        super().__init__(typed)
        self.shop, self.product = shop, product
        self.fields = {**self.questions(), **self.fields}

    def questions(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def items(self) -> QuerySet[Item]:
        raise NotImplementedError

    def effects(self) -> Iterator[str]:
        raise NotImplementedError

    def make(self, actor: Actor) -> int | None:
        raise NotImplementedError

    def preview(self, request: HttpRequest) -> dict[str, object]:
        affected = announcements.subscribers(self.items())
        count = affected.count()
        are = "subscription is" if count == 1 else "subscriptions are"
        headline = f"{count:,} {are} affected, and will be emailed."
        rows = subscriptions.with_items().filter(pk__in=affected).select_related("customer")
        may_see = request.user.has_perm("subscriptions.view_subscription")
        first = rows.order_by("renews_on")[:MOST_ROWS] if may_see else []
        columns = [CUSTOMER, subscriptions.BOX, subscriptions.STATE, subscriptions.RENEWS]
        panel = table("Those that renew first", first, columns)
        return {"sentences": [headline, *self.effects()], "panels": [panel]}


class Withdrawal(Announcement):
    heading = "Mark sold out or retired"

    def questions(self) -> dict[str, forms.Field]:
        Status = Product.Status
        others = Product.objects.filter(status__in=[Status.AVAILABLE, Status.CLOSED]).exclude(
            pk=self.product.pk
        )
        return {
            "status": forms.ChoiceField(
                label="It is",
                choices=[(s, s.label) for s in (Status.SOLD_OUT, Status.RETIRED)],
                widget=Select,
            ),
            "substitute": forms.ModelChoiceField(
                others, required=False, empty_label="None: leave it out, uncharged", widget=Select
            ),
        }

    def items(self) -> QuerySet[Item]:
        return announcements.items_of(self.product) | announcements.left_without(self.product)

    def effects(self) -> Iterator[str]:
        substitute = self.cleaned_data["substitute"]
        weights = set(substitute.variants.values_list("grams", flat=True)) if substitute else set()
        sizes = (
            announcements.items_of(self.product)
            .order_by()
            .values_list("variant__size", "variant__grams")
        )
        for size, grams, count in sizes.annotate(n=Count("*")):
            fate = (
                f"become {substitute}, at no higher price"
                if grams in weights
                else "are left out, and not charged"
            )
            yield f"Items of {size} ({count:,}) {fate}."
        if count := announcements.left_without(self.product).count():
            yield f"Items that it stood in for ({count:,}) are left out, and not charged."
        yield "Paid parcels stay as they are. Substitute those on their roast day's page."

    def make(self, actor: Actor) -> int | None:
        return announcements.withdraw(self.product, actor=actor, **self.cleaned_data)


class PriceChange(Announcement):
    heading = "Announce a price change"

    def questions(self) -> dict[str, forms.Field]:
        soonest, currency = announcements.soonest_price_change(self.shop), self.shop.currency
        days = self.shop.price_notice_days
        notice = f"Subscribers get {days} days' notice, so choose {soonest} or later."
        return {
            "variant": forms.ModelChoiceField(
                self.product.variants.all(), label="Size", empty_label=None, widget=Select
            ),
            "price": AmountField(currency=currency, label=f"New price ({currency})"),
            "applies_on": forms.DateField(
                label="For renewals from",
                initial=soonest,
                input_formats=["%Y-%m-%d"],
                validators=[
                    MinValueValidator(soonest, notice),
                    MaxValueValidator(soonest + timedelta(days=365)),
                ],
                widget=UnfoldAdminTextInputWidget({"type": "date"}),
            ),
        }

    def clean(self) -> None:
        if not self.errors:
            typed = self.cleaned_data
            announcements.check_price_date(self.shop, typed["variant"], typed["applies_on"])

    def items(self) -> QuerySet[Item]:
        return announcements.repriced(self.cleaned_data["variant"], self.cleaned_data["price"])

    def effects(self) -> Iterator[str]:
        typed, currency = self.cleaned_data, self.shop.currency
        price = money.show(typed["price"], currency)
        for old, count in (
            self.items().order_by("unit_price").values_list("unit_price").annotate(n=Count("*"))
        ):
            yield f"Items at {money.show(old, currency)} ({count:,}) go to {price}."
        yield f"That applies to renewals from {in_full(typed['applies_on'])}."
        yield f"New signups pay {price} at once."

    def make(self, actor: Actor) -> int | None:
        return announcements.change_price(actor=actor, **self.cleaned_data)


FORMS = {"withdrawal": Withdrawal, "price": PriceChange}


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest, product_id: int, kind: str) -> HttpResponse:
    require(request, "subscriptions.change_product")
    if kind not in FORMS:
        raise Http404
    product = get_object_or_404(Product, pk=product_id)
    form = FORMS[kind](
        shop_of(request), product, request.POST if request.method == "POST" else None
    )
    step = request.POST.get("step") if form.is_valid() else "edit"
    if step == "confirm":
        if (told := form.make(staff(request))) is None:
            messages.warning(request, "That had been done already, so nobody was emailed again.")
        else:
            messages.success(request, f"It is done. Emails on their way: {told:,}.")
        return redirect(page_url(product))
    context = {
        "title": str(product),
        "heading": form.heading,
        "product": product,
        "back": page_url(product),
        "form": form,
        "preview": form.preview(request) if step == "preview" else None,
    }
    return render_page(request, "admin/support/announce.html", context)
