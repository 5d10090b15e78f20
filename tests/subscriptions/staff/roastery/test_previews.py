"""An action on many parcels shows who is affected, and then does only that."""

from datetime import date

import pytest
from django.core import mail
from django.core.files.uploadedfile import SimpleUploadedFile

from billing.ops.admin.columns import list_url
from billing.ops.models import AuditEntry
from fulfillment.models import Shipment, ShipmentLine, Task
from fulfillment.parcels import progress, release
from fulfillment.shipping import bulk_work
from subscriptions.catalog.order_checks import OrderItem
from subscriptions.models import Product, Roast
from tests.shop import STAFF
from tests.subscriptions.admin.browsing import as_role, said, text
from tests.subscriptions.staff.roastery.day import ask, confirm, do, released, shown

LIGHT = {"items": (OrderItem(sku="GUJI-340", roast="light", grind="filter"),)}
MONDAY, THURSDAY = date(2027, 1, 18), date(2027, 1, 21)


def coffee(name):
    return Product.objects.get(name__contains=name).pk


def everything():
    rows = (model.objects.order_by("id").values() for model in (Shipment, ShipmentLine))
    return [*map(list, rows), len(mail.outbox)]


def column(name):
    return list(Shipment.objects.order_by("id").values_list(name, flat=True))


def bulk(client, action, parcels, **more):
    form = {"action": action, "index": 0, "_selected_action": [p.pk for p in parcels], **more}
    return client.post(list_url(Shipment), form, follow=True)


def test_postponing_a_roast_with_no_coffee_moves_only_that_roast(shop):
    light, _ = released(shop, LIGHT, {})
    roast = Roast.objects.get(name="light").pk

    do(as_role("Warehouse"), light.roast_day, "postpone", roast=roast, reason="Short")
    shop.run_until_idle()

    assert column("roast_day__on") == [THURSDAY, MONDAY]
    assert [m.to[0] for m in mail.outbox if "paid box" in m.subject] == [light.customer.email]


def test_a_kept_back_parcel_is_not_postponed_and_its_customer_keeps_their_renewal(shop):
    kept, going = (shop.subscription(cadence="1 week") for _ in range(2))
    shop.sandbox.refund(shop.attempts(kept).get().stripe_charge_id)
    shop.catch_up(days=6)
    warehouse, day = as_role("Warehouse"), shop.shipments(kept).get().roast_day

    preview = ask(warehouse, day, "postpone", reason="Short")
    confirm(warehouse, preview)
    shop.run_until_idle()

    assert column("roast_day__on") == [MONDAY, date(2027, 1, 25)]
    assert [shop.outlook(each).next_dates[0].day for each in (kept, going)] == [22, 29]
    assert "Kept back, and left out: 1 parcel." in text(preview)
    assert "so we skip that date" in shop.mails(going, "paid box")[0].body


def test_a_parcel_that_was_released_by_hand_is_postponed_like_any_other(shop):
    [parcel] = released(shop, {})
    Shipment.objects.update(state="held", problem="may_have_shipped")
    release.release_anyway(shipment_id=parcel.pk, actor=STAFF, reason="It had not")

    do(as_role("Warehouse"), parcel.roast_day, "postpone", reason="Short")
    shop.catch_up(days=3)

    assert (column("state"), column("roast_day__on")) == (["released"], [THURSDAY])


@pytest.mark.parametrize("name", ["postpone", "substitute", "pack", "export", "import"])
def test_a_days_button_changes_nothing_until_confirmed_and_then_only_what_it_showed(shop, name):
    first, late = released(shop, {}, {})
    Shipment.objects.filter(pk=late.pk).update(state="held", problem="not_paid")
    labels = f"Order ID,Tracking Number\n{first},SAMPLE01\n{late},SAMPLE02\n"
    typed = {"reason": "Short", "coffee": coffee("House"), "substitute": coffee("Huila")}
    typed["file"] = SimpleUploadedFile("labels.csv", labels.encode())
    warehouse, before = as_role("Warehouse"), everything()

    preview = ask(warehouse, first.roast_day, name, **typed)
    shop.run_until_idle()
    assert everything() == before
    assert shown(preview) == [first.number]
    assert first.name in text(preview)

    Shipment.objects.filter(pk=late.pk).update(state="released", problem="")
    before = everything()
    for _ in range(2):
        confirm(warehouse, preview)
    shop.run_until_idle()

    after = everything()
    is_changed = [
        [rows[n] for rows in after[:2]] != [rows[n] for rows in before[:2]] for n in (0, 1)
    ]
    assert is_changed == [True, False]
    assert AuditEntry.objects.filter(action="begun").count() == 1
    shop.assert_sound()


def test_a_draft_is_confirmed_only_by_its_author_within_the_hour_and_is_then_forgotten(shop):
    [parcel] = released(shop, {})
    warehouse = as_role("Warehouse")
    preview = ask(warehouse, parcel.roast_day, "pack")

    assert "Only warehouse@example.com" in said(confirm(as_role("Owner"), preview))
    shop.jump(minutes=61)
    assert "over an hour old" in said(confirm(warehouse, preview))
    shop.run_until_idle()
    bulk_work.forget_old()

    assert (column("state"), Task.objects.count()) == (["released"], 0)


@pytest.mark.parametrize(
    ("action", "ready", "field", "values"),
    [
        ("mark_packed", {"state": "released"}, "state", ["packed", "released"]),
        ("mark_shipped", {"state": "released"}, "state", ["shipped", "released"]),
        ("mark_pulled", {"to_pull": True}, "to_pull", [False, True]),
        ("check_again", {"problem": "not_paid"}, "problem", ["", "not_paid"]),
    ],
)
def test_a_list_action_shows_its_parcels_first_and_takes_no_other(
    shop, action, ready, field, values
):
    first, late = (shop.shipments(shop.subscription()).get() for _ in range(2))
    Shipment.objects.filter(pk=first.pk).update(**ready)
    shop.run("outbox")
    warehouse, before = as_role("Warehouse"), everything()

    preview = bulk(warehouse, action, [first], select_across=1)
    assert everything() == before
    assert shown(preview) == [first.number]
    assert not AuditEntry.objects.filter(actor_kind="staff").exists()

    Shipment.objects.filter(pk=late.pk).update(**ready)
    confirm(warehouse, preview)
    assert column(field) == values


def test_marking_delivered_names_the_parcels_that_it_will_refuse(shop):
    shipped, waiting = released(shop, {}, {})
    progress.mark_shipped(shipment_id=shipped.pk, actor=STAFF)
    warehouse = as_role("Warehouse")

    preview = bulk(warehouse, "mark_delivered", [shipped, waiting])
    assert column("state") == ["shipped", "released"]
    assert f"{waiting} is released, so it can't be delivered" in text(preview)

    assert "Marked 1 parcel delivered." in said(confirm(warehouse, preview))
    assert column("state") == ["delivered", "released"]
