"""Each invoice and parcel says what it is for, and reports allow for every kind."""

import csv
from importlib import import_module

from django.apps import apps
from django.urls import reverse

from billing.models import Invoice
from billing.ops.alerts import lifecycle
from fulfillment.models import Shipment
from fulfillment.parcels import progress, refunding, release, reshipping
from subscriptions import receivers
from subscriptions.api.resources.invoices import InvoiceSerializer
from subscriptions.models import Incident
from subscriptions.operations.incidents import affected
from tests.shop import STAFF
from tests.subscriptions.imports import files


def test_invoices_and_parcels_say_what_they_are_for(shop):
    subscription = shop.subscription()
    shop.gift(boxes=3)
    shop.renew(subscription)
    first = shop.shipments(subscription).first()
    progress.mark_shipped(shipment_id=first.pk, actor=STAFF)
    reshipping.reship(shipment_id=first.pk, to=subscription.destination, actor=STAFF, reason="Lost")

    files.run(files.table({"boxes_owed": "1", "next_renewal": "2027-03-31"}))
    files.go_live(shop)

    def purposes():
        rows = [model.objects.order_by("id") for model in (Invoice, Shipment)]
        return [list(each.values_list("purpose", flat=True)) for each in rows]

    said = [
        ["signup", "gift", "renewal", "imported"],
        ["subscription", *["gift"] * 3, "subscription", "replacement", "subscription"],
    ]
    assert purposes() == said
    sets = Shipment.objects.owed(), Shipment.objects.dated(), Shipment.objects.paid_for()
    assert [parcels.count() for parcels in sets] == [4, 3, 6]

    # An upgrade works out the same from rows that have only the default.
    Invoice.objects.update(purpose="renewal")
    Shipment.objects.update(purpose="subscription")
    import_module("subscriptions.migrations.0004_say_purposes").say_purposes(apps, None)
    assert purposes() == said


def test_every_purpose_has_its_handler():
    assert set(receivers.HANDLERS) == set(Invoice.Purpose)
    assert set(release.CHECKS) == set(Shipment.Purpose)


def test_deferred_revenue_lists_the_parcels_that_have_no_roast_day_yet(shop, owner_client):
    shop.subscription(boxes=3)
    url = reverse("finance-rows", args=["deferred-revenue"])
    query = {"figure": "Parcels owed", "key": "all", "currency": shop.settings.currency, "csv": ""}
    query |= {"first": "2027-01-01", "last": "2027-01-31"}

    _, *rows = csv.reader(owner_client.get(url, query).getvalue().decode().splitlines())

    assert [row[2] for row in rows] == ["2027-01-18", "", ""]
    del query["csv"]
    page = owner_client.get(url, query).text
    assert all(parcel.number in page for parcel in Shipment.objects.all())


def test_an_incident_takes_no_owed_or_canceled_parcel_for_one_that_is_held_up(shop):
    shop.subscription(boxes=3)
    refunded = shop.invoices(shop.subscription()).get()
    refunding.refund_rest(invoice_id=refunded.pk, actor=STAFF, reason="Asked", limit=None)
    shop.live(3)

    lifecycle.open_alert(name="queue_age", severity="page", summary="Renewals are waiting.")
    shop.jump(hours=1)

    people = affected.people(shop.settings, Incident.objects.get())
    assert [person.email for person in people if "parcel_held" in person.harms] == []


def test_the_api_lists_an_invoices_parcels_in_their_order(shop):
    subscription = shop.subscription(boxes=3)
    parcels = list(shop.shipments(subscription))
    parcels[0].save()  # which moves its row to the end of the table

    shown = InvoiceSerializer(shop.invoices(subscription).get()).data["parcels"]

    assert shown == [parcel.public_id for parcel in parcels]
