import time
from collections import Counter

import pytest
from django.test import Client

from subscriptions import changes
from subscriptions.customers import links
from subscriptions.emails.renewing import card_edition
from tests.racing import at_once
from tests.security import staff
from tests.security.staff import CODE_PAGE, browser_at, give_password, signs_in
from tests.subscriptions.api.calling import as_customer
from tests.subscriptions.customers.signing_in import (
    WRONG_CODE,
    ask_for_code,
    codes_sent_to,
    enter,
    is_signed_in,
    signed_in,
)
from tests.subscriptions.emails.reading import link
from tests.subscriptions.portal.visitor import visit

ADA, NEW = "ada@example.com", "new@example.com"
HOME, CAFE, STRANGER = "198.51.100.1", "198.51.100.2", "203.0.113.1"
MANY = [f"192.0.2.{n}" for n in range(1, 21)]


@pytest.fixture
def owner(transactional_db):
    return staff.owner()


@pytest.fixture
def ada(shop):
    return shop.subscription(email=ADA)


@pytest.fixture
def wait(monkeypatch):
    """Limits run on real time, which the shop's clock does not move."""
    real, waited = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(waited))
    return waited.append


def sign_in_page(address):
    page = visit("/sign-in/")
    page.client.defaults["REMOTE_ADDR"] = address
    return page


def wrong_passwords(user, addresses, each=5):
    clients = [browser_at(address) for address in addresses for _ in range(each)]
    return Counter(give_password(client, user, "wrong").status_code for client in clients)


def wrong_codes(user, addresses, each=5):
    statuses = Counter()
    for client in map(browser_at, addresses):
        give_password(client, user)
        statuses.update(client.post(CODE_PAGE, {"code": "x"}).status_code for _ in range(each))
    return statuses


def test_a_network_that_guesses_passwords_all_day_shuts_out_only_itself(owner, wait):
    _, recovery = staff.enrol(Client(), owner)

    for code in recovery[:6]:
        wait(901)
        guesses = wrong_passwords(owner, [STRANGER], each=8)

        assert signs_in(browser_at(CAFE), owner, code)
        assert guesses == {200: 5, 429: 3}
        assert give_password(browser_at(STRANGER), owner).status_code == 429


def test_the_many_addresses_of_one_ipv6_site_are_one_network(owner):
    guesses = wrong_passwords(owner, [f"2001:db8:1:{n}::1" for n in range(14)])

    assert give_password(browser_at("2001:db8:2::1"), owner).status_code == 302
    assert guesses == {200: 20, 429: 50}


def test_many_networks_get_60_passwords_and_the_owners_own_browser_still_signs_in(owner):
    laptop = browser_at(HOME)
    _, recovery = staff.enrol(laptop, owner)

    guesses = wrong_passwords(owner, [HOME, *MANY[:13]])

    assert signs_in(laptop, owner, recovery[0])
    assert guesses == {200: 60, 429: 10}


def test_a_browser_is_known_only_to_its_own_account_and_has_a_limit_too(owner):
    colleague, theirs, laptop = staff.owner("ben@example.com"), Client(), Client()
    staff.enrol(theirs, colleague)
    staff.enrol(laptop, owner)
    wrong_passwords(owner, ["127.0.0.1"])

    assert give_password(theirs, owner).status_code == 429
    assert [give_password(laptop, owner, "x").status_code for _ in range(6)] == [200] * 5 + [429]


def test_simultaneous_passwords_each_count_however_the_email_is_typed(owner):
    def guess(email):
        return Client().post("/admin/login/", {"username": email, "password": "x"}).status_code

    spellings = [owner.email, owner.email.upper(), f" {owner.email.title()} "] * 3

    assert Counter(at_once(*(lambda e=e: guess(e) for e in spellings))) == {200: 5, 429: 4}


def test_one_address_cannot_try_a_password_on_every_account(transactional_db):
    tries = [{"username": f"{n}@example.com", "password": "x"} for n in range(31)]

    statuses = [Client().post("/admin/login/", typed).status_code for typed in tries]

    assert statuses == [200] * 30 + [429]


def test_signing_in_uses_up_no_tries(owner):
    _, recovery = staff.enrol(Client(), owner)

    assert all(signs_in(Client(), owner, code) for code in recovery[:7])


def test_a_network_that_has_the_password_and_guesses_codes_shuts_out_only_itself(owner, wait):
    _, recovery = staff.enrol(Client(), owner)
    guesses = Counter()

    for code in recovery[:6]:
        wait(901)
        guesses += wrong_codes(owner, [STRANGER], each=6)
        assert signs_in(browser_at(CAFE), owner, code)

    assert guesses == {400: 20, 429: 16}
    assert not signs_in(browser_at(STRANGER), owner, recovery[6])
    assert signs_in(browser_at(CAFE), owner, recovery[6])


def test_many_networks_get_60_codes_a_day_until_the_password_is_changed(owner, wait):
    laptop = browser_at(HOME)
    _, recovery = staff.enrol(laptop, owner)

    guesses = wrong_codes(owner, MANY[:13])
    assert signs_in(laptop, owner, recovery[0])
    wait(23 * 3600)

    assert guesses + wrong_codes(owner, [STRANGER]) == {400: 60, 429: 10}
    owner.set_password(staff.PASSWORD)
    owner.save()
    assert signs_in(browser_at(CAFE), owner, recovery[1])


def test_a_network_that_asks_for_codes_all_day_shuts_out_only_itself(ada, wait):
    page = sign_in_page(STRANGER)

    for _ in range(4):
        wait(901)
        assert [ask_for_code(ADA, page).status for _ in range(6)][-1] == 429
        assert is_signed_in(signed_in(ADA, sign_in_page(CAFE)))

    assert len(codes_sent_to(ADA)) == 10 + 4


def test_a_strangers_requests_and_guesses_do_not_spoil_the_customers_code(ada):
    waiting = ask_for_code(ADA, sign_in_page(HOME))
    [code] = codes_sent_to(ADA)

    for _ in range(2):
        page = ask_for_code(ADA, sign_in_page(STRANGER))
        for _ in range(3):
            enter(page, WRONG_CODE)

    assert not is_signed_in(enter(ask_for_code(ADA, sign_in_page(STRANGER)), code))
    assert is_signed_in(enter(waiting, code))


def test_many_networks_get_30_emails_and_the_customers_own_browser_still_signs_in(ada):
    phone = signed_in(ADA, sign_in_page(HOME)).press("Sign out")

    pages = [sign_in_page(address) for address in MANY[:8]]
    statuses = Counter(ask_for_code(ADA, page).status for page in pages for _ in range(4))

    assert is_signed_in(signed_in(ADA, phone))
    assert statuses == {200: 29, 429: 3}
    assert len(codes_sent_to(ADA)) == 30 + 1


def test_asking_again_buys_no_more_guesses_at_the_same_code(ada):
    page = ask_for_code(ADA)
    for _ in range(2):
        enter(page, WRONG_CODE)

    page = page.press("Send it again")

    first, second = codes_sent_to(ADA)
    assert first != second
    assert not is_signed_in(enter(page, first))


@pytest.mark.parametrize("through", ["page", "api"])
def test_other_customers_cannot_keep_someone_from_moving_to_their_own_address(
    shop, ada, through, wait
):
    def ask(subscription, address):
        wait(11)  # or it would be a double click
        if through == "api":
            as_customer(shop, subscription).post("me/email", {"email": NEW}, REMOTE_ADDR=address)
        else:
            shop.sign_in(browser_at(address), subscription).post("/account/email/", {"email": NEW})

    for other in (shop.subscription(), shop.subscription()):
        for _ in range(5):
            ask(other, STRANGER)
    from_strangers = len(codes_sent_to(NEW))
    ask(ada, HOME)

    assert len(codes_sent_to(NEW)) == from_strangers + 1
    assert from_strangers == 5


def test_a_fresh_link_that_a_stranger_asks_for_reaches_the_customer_and_works(shop):
    subscription = shop.subscription()
    old = links.url("card-link", subscription, card_edition(subscription.card))
    shop.change(subscription, changes.Pause())
    shop.jump(days=31)

    for address in MANY[:3]:
        browser_at(address).post(old, {"fresh": ""})
    shop.run_until_idle()

    [fresh] = shop.mails(subscription, "new link")
    assert browser_at(HOME).get(link(fresh, "card")).status_code == 200
