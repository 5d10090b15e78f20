import pytest
from django.core.mail import send_mail

pytestmark = pytest.mark.django_db


@pytest.fixture
def demo_mail(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTBAG_DATA_DIR", str(tmp_path))
    settings.ROOT_URLCONF = "config.demo.urls"
    settings.EMAIL_BACKEND = "config.demo.mail.MaildirBackend"


def subjects(response) -> list[str]:
    return [letter["subject"] for letter in response.context["letters"]]


def test_a_real_shop_has_no_inbox(client):
    assert client.get("/inbox/").status_code == 404


def test_mail_is_listed_newest_first_in_pages_and_by_recipient(client, demo_mail):
    for number in range(27):
        send_mail(f"Café {number}", "Hello", None, [f"reader{number}@example.com"])

    assert subjects(client.get("/inbox/"))[:2] == ["Café 26", "Café 25"]
    assert subjects(client.get("/inbox/?page=2")) == ["Café 1", "Café 0"]
    assert subjects(client.get("/inbox/?to=Reader7@")) == ["Café 7"]
    assert client.get("/inbox/1-missing/").status_code == 404


def test_a_message_has_working_links_and_cannot_run_scripts(client, demo_mail):
    markup = "<script>alert(1)</script>"
    send_mail(
        markup, f"{markup} http://testserver/pay/", None, ["a@example.com"], html_message=markup
    )
    key = client.get("/inbox/").context["letters"][0]["key"]

    page = client.get(f"/inbox/{key}/").text
    policy = client.get(f"/inbox/{key}/html/")["Content-Security-Policy"]

    assert markup not in page
    assert 'href="http://testserver/pay/"' in page
    assert policy.startswith("sandbox ")
    assert "allow-scripts" not in policy
