import io

from django.core.management import call_command

from tests.api.test_signups import post

JSON = "application/json"
SUBSCRIBE = "/api/v1/subscriptions"


def test_every_error_has_one_shape(shop, client):
    answers = [
        (404, "not_found", client.get("/api/v1/nowhere")),
        (404, "not_found", client.post("/api/v2/")),
        (404, "not_found", client.get("/api/v1/signups/signup-none")),
        (404, "not_found", client.get("/api/v1/signups/%00/")),
        (405, "method_not_allowed", client.get(SUBSCRIBE)),
        (405, "method_not_allowed", client.delete("/api/v1/schema/")),
        (406, "not_acceptable", client.get("/api/v1/catalog", headers={"Accept": "text/csv"})),
        (406, "not_acceptable", client.get("/api/v1/schema/", headers={"Accept": "text/csv"})),
        (415, "unsupported_media_type", client.post(SUBSCRIBE, "x", "text/plain")),
        (415, "unsupported_media_type", client.post(SUBSCRIBE, {"email": "ada@example.com"})),
        (413, "too_large", client.post(SUBSCRIBE, " " * 70_000, JSON)),
        (400, "invalid", client.post(SUBSCRIBE, "", JSON)),
        *(
            (400, "parse_error", client.post(SUBSCRIBE, body, JSON))
            for body in ["{", b"\xff", "[" * 60_000, "null", "[]", "9" * 9000]
        ),
    ]
    for status, code, response in answers:
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (status, code)
        assert set(error) == {"code", "message", "fields"}


def test_what_the_catalog_lists_can_be_ordered_on_its_terms(shop, client):
    catalog = client.get("/api/v1/catalog").json()
    items = [
        {
            "sku": p["sizes"][0]["sku"],
            "roast": "".join(p["roasts"][:1]),
            "grind": "".join(p["grinds"][:1]),
        }
        for p in catalog["products"]
    ]
    pickup = next(method for method in catalog["shipping_methods"] if method["pickup"])

    response = post(
        items=items,
        cadence=catalog["cadences"][0],
        shipping_method=pickup["id"],
        expected_terms=catalog["terms"],
    )

    assert response.status_code == 201


def test_the_schema_is_valid_with_no_warnings_and_lists_each_route_once(shop, client):
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=io.StringIO())

    schema = client.get("/api/v1/schema/?format=json").json()

    assert {SUBSCRIBE, "/api/v1/catalog", "/api/v1/signups/{id}"} <= set(schema["paths"])
    assert not any(path.endswith("/") for path in schema["paths"])
