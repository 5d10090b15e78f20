"""A receipt can be sent after its payment was refunded. It then promises nothing."""

from django.core import mail

from fulfillment.parcels import refunding
from tests.shop import STAFF


def receipt_after_a_refund(shop, invoice):
    refunding.refund_rest(invoice_id=invoice.pk, actor=STAFF, reason="Ordered in error", limit=None)
    shop.run_until_idle()
    [receipt] = [sent for sent in mail.outbox if "receipt" in sent.subject]
    return receipt.body + receipt.alternatives[0][0]


def test_a_receipt_gives_no_roast_day_for_a_box_that_was_canceled(shop):
    receipt = receipt_after_a_refund(shop, shop.invoices(shop.subscription()).get())

    assert "$23.00" in receipt
    assert "will be roasted" not in receipt and "Shipping to" not in receipt


def test_a_receipt_promises_no_letter_for_a_gift_that_was_refunded(shop):
    receipt = receipt_after_a_refund(shop, shop.gift().invoice)

    assert "We will tell" not in receipt
    assert not [sent for sent in mail.outbox if sent.to == ["friend@example.com"]]
