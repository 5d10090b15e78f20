"""The sandbox with an SDK client pointed at it, and an endpoint for its webhooks."""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit

import stripe

from billing.sandbox.control import VISA, Sandbox

DAY = 86_400
SECRET = "whsec_sandbox"


class Provider(Sandbox):
    def __init__(self, url, api_key="sk_test_sandbox"):
        super().__init__(url, api_key)
        self.api = stripe.StripeClient(
            api_key,
            base_addresses={"api": url},
            max_network_retries=0,
            http_client=stripe.RequestsClient(timeout=20),
        ).v1

    def intent(self, number=VISA, **changes):
        card = self.saved_card(number)
        return self.api.payment_intents.create(
            {
                "amount": 2300,
                "currency": "usd",
                "customer": card["customer"],
                "payment_method": card["id"],
                "automatic_payment_methods": {"enabled": True, "allow_redirects": "never"},
                **changes,
            }
        )

    def confirm(self, intent, key=None):
        options = {"idempotency_key": key} if key else {}
        return self.api.payment_intents.confirm(intent.id, {"off_session": True}, options)

    def checkout(self, mode="payment", name="Huila", **changes):
        params = {
            "mode": mode,
            "customer_creation": "always",
            "customer_email": "ada@example.com",
            "payment_method_types": ["card"],
            "success_url": f"{self.url}/thanks?id={{CHECKOUT_SESSION_ID}}",
            "cancel_url": f"{self.url}/back",
        }
        if mode == "payment":
            price = {"currency": "usd", "unit_amount": 1150, "product_data": {"name": name}}
            params |= {
                "adaptive_pricing": {"enabled": False},
                "line_items": [{"quantity": 2, "price_data": price}],
                "payment_intent_data": {
                    "setup_future_usage": "off_session",
                    "metadata": {"subscription": "s1"},
                },
            }
        return self.api.checkout.sessions.create(params | changes)


def browse(url, **form):
    """GET the page, or POST the form to it. Returns the response and its text."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=20)
    try:
        connection.request("POST" if form else "GET", parts.path, urlencode(form))
        response = connection.getresponse()
        return response, response.read().decode()
    finally:
        connection.close()


class Receiver(ThreadingHTTPServer):
    """Keeps the events whose signatures are good; answers 503 while it is `down`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ReceiveEvent)
        self.url = f"http://127.0.0.1:{self.server_port}/webhooks/"
        self.events = []
        self.down = False
        self.refused = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def types(self):
        return [event.type for event in self.events]


class ReceiveEvent(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        down = self.server.down
        if down:
            self.server.refused += 1
        else:
            signature = self.headers["Stripe-Signature"]
            self.server.events.append(stripe.Webhook.construct_event(body, signature, SECRET))
        self.send_response(503 if down else 200)
        self.end_headers()

    def log_message(self, *args):
        pass
