import re
from datetime import date

from django.core import mail
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from billing.ops.admin.columns import page_url
from subscriptions.models import Import, Move, Subscription
from subscriptions.operations.monitoring.verify import verify
from tests.fulfillment.shipping.test_labels import as_csv
from tests.subscriptions.admin.browsing import Forms, act, buttons, press, said, text
from tests.subscriptions.imports.files import go_live, run, saved_card, table


def test_an_owner_goes_from_a_file_to_a_live_group_in_the_admin(shop, owner_client):
    rows = table(
        saved_card(shop) | {"sku": "Our blend", "old_id": "17"}, {"email": "later@example.com"}
    )
    file = SimpleUploadedFile("old.csv", as_csv(rows))
    owner_client.post(reverse("admin:subscriptions_import_upload"), {"file": file})
    shop.run_until_idle()
    upload = Import.objects.get()
    assert "import" not in buttons(owner_client, upload)
    mapping = reverse("admin:subscriptions_import_map", args=[upload.public_id])
    form = Forms(owner_client.get(page_url(upload))).found[mapping]

    owner_client.post(
        mapping, form | {"product-0": "HOUSE-340", "roast-0": "dark", "grind-0": "filter"}
    )
    shop.run_until_idle()
    assert "2 new, 0 updated" in text(owner_client.get(page_url(upload)))
    assert not Subscription.objects.exists()
    act(owner_client, upload, "import")
    shop.run_until_idle()
    owner_client.post(reverse("admin:subscriptions_move_gather"), {"names": "17"})
    move = Move.objects.get()
    ids = owner_client.get(
        reverse("admin:subscriptions_move_ids", args=[move.public_id])
    ).getvalue()
    assert "charged twice" in text(act(owner_client, move, "take-live"))
    act(owner_client, move, "take-live", stopped="on", tells="on")
    shop.run_until_idle()
    live, waiting = Subscription.objects.order_by("id")
    assert [sent.to for sent in mail.outbox] == [["ada@example.com"]]
    shop.renew(live)

    assert b'"17","ada@example.com","2027-01-31"' in ids
    assert (shop.charged(live), waiting.hold, waiting.cycles.count()) == ([2150], "import", 0)
    assert bytes(Import.objects.get().file) == b""
    shop.assert_sound()


def test_a_date_that_has_passed_is_charged_only_if_the_owner_saw_it_and_said_so(shop, owner_client):
    late = {"next_renewal": "2026-10-10"}
    run(
        table(
            late | saved_card(shop),
            late | saved_card(shop) | {"email": "b@example.com"},
            saved_card(shop) | {"email": "c@example.com", "next_renewal": "2027-01-16"},
        )
    )
    skipped, charged, unseen = Subscription.objects.order_by("id")
    go_live(shop, "ada@example.com")
    owner_client.post(reverse("admin:subscriptions_move_gather"))
    move, typed = Move.objects.latest("id"), {"stopped": "on", "passed": "charge"}
    assert "have passed, or are today: 1" in text(owner_client.get(page_url(move)))
    stale = buttons(owner_client, move)["take-live"]
    shop.jump(days=1)
    assert "more dates have passed" in said(press(owner_client, stale, **typed))
    Subscription.objects.filter(pk=unseen.pk).update(renews_on="2027-01-17", anchor_on="2027-01-17")

    act(owner_client, move, "take-live", **typed)
    shop.catch_up(days=1)

    assert [shop.charged(each) for each in (skipped, charged, unseen)] == [[], [2150], []]
    assert [each.renews_on for each in Subscription.objects.order_by("id")] == [
        date(2027, 2, 10),
        date(2027, 2, 10),
        date(2027, 2, 17),
    ]


def test_one_with_no_card_is_asked_for_one_and_keeps_their_price(shop, client):
    run(table({}))
    go_live(shop)
    subscription = Subscription.objects.get()
    [asked] = mail.outbox

    shop.sandbox.pay_checkout(client.post(re.search(r"http\S+/card/\S+", asked.body)[0]).url)
    shop.catch_up()
    shop.renew(subscription)

    assert shop.charged(subscription) == [2150]


def test_verify_lets_the_old_platforms_charges_be_until_go_live_and_then_reports_them(shop):
    card = saved_card(shop)
    run(table(card))
    shop.sandbox.plant_charge(2150, customer=card["stripe_customer"])
    shop.jump(minutes=1)
    go_live(shop)
    shop.assert_sound()
    shop.jump(minutes=1)

    shop.sandbox.plant_charge(2150, customer=card["stripe_customer"])

    assert len(verify().violations) == 1


def test_nothing_is_charged_or_asked_for_once_an_agreed_end_has_passed(shop):
    late = {"next_renewal": "2026-12-10"}
    rows = table(
        late | {"ends_on": "2027-01-10"},
        late | saved_card(shop) | {"email": "b@example.com", "ends_on": "2027-01-20"},
    )
    assert [row["state"] for row in run(rows)["rows"]] == ["canceled_pending", "active"]
    shop.jump(days=6)

    go_live(shop, charge=True)

    assert [each.state for each in Subscription.objects.all()] == ["expired", "expired"]
    assert (mail.outbox, shop.sandbox.charges()) == ([], [])


def test_going_on_from_the_next_date_keeps_one_that_is_two_days_off(shop):
    passed = saved_card(shop) | {"cadence": "1 week", "next_renewal": "2027-01-10"}
    assert run(table(passed))["rows"][0]["renewals"][0] == "2027-01-17"

    go_live(shop)

    assert Subscription.objects.get().renews_on == date(2027, 1, 17)
