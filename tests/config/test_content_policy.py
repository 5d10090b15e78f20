from django.test import Client


def policy_of(response):
    return dict(part.split(" ", 1) for part in response["Content-Security-Policy"].split("; "))


def test_customer_pages_and_error_pages_allow_nothing_inline(shop, settings):
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    responses = [
        client.get("/"),
        client.get("/", headers={"Host": "not-ours.example"}),
        client.post("/sign-in/"),
        client.get("/no-such-page/"),
    ]
    settings.ACCOUNT_ADAPTER = "no.such.Adapter"
    responses.append(Client(raise_request_exception=False).post("/sign-in/", {"email": "a@b.co"}))

    assert [response.status_code for response in responses] == [200, 400, 403, 404, 500]
    for response in responses:
        assert "unsafe" not in response["Content-Security-Policy"]
        assert policy_of(response)["default-src"] == "'none'"
        assert policy_of(response)["frame-ancestors"] == "'none'"


def test_a_form_may_lead_only_to_us_or_to_the_hosted_page(shop, client, settings):
    settings.PROVIDER_API_BASE, settings.CHECKOUT_URL = None, "https://pay.example.com/c"

    allowed = policy_of(client.get("/"))["form-action"]

    assert allowed == "'self' https://checkout.stripe.com https://pay.example.com"
