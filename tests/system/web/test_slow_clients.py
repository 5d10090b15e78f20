"""A client that is slow to send or to read keeps no page from anyone else."""

import re
import socket
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest
from django.test import Client

from config.management.commands.serve import Server
from config.web import pacing
from subscriptions.models import Import
from tests.factories import UserFactory
from tests.system.servers import sessions, web
from tests.system.web.proxies import Front, caddy, nginx, no_proxy, rewritten

CSRF = "a" * 32
UPLOAD = "/admin/subscriptions/import/upload/"
LARGE_FILE = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"
FRONTS = pytest.mark.parametrize("proxy", [no_proxy, caddy, nginx])


def head(path, *, method="POST", cookie="", **headers):
    headers = {
        "Host": "127.0.0.1",
        "Origin": "http://testserver",
        "Cookie": f"csrftoken={CSRF}; {cookie}",
        "Content_Type": "application/x-www-form-urlencoded",
        **headers,
    }
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode()


STALLS = [
    head("/sign-in/", Content_Length=100) + b"e",
    head("/admin/login/", Content_Length=100) + b"u",
    head("/webhooks/stripe/", Content_Length=100) + b"{",
    head("/api/v1/signups/", Content_Length=100, Content_Type="application/json") + b"{",
    head("/sign-in/", Transfer_Encoding="chunked") + b"64\r\ne",
    head("/", method="GET", Content_Length=100) + b"e",
    head("/sign-in/")[:-10],
]


@pytest.fixture
def site(shop, process_env, tmp_path):
    with web(process_env, tmp_path) as (_, url):
        yield url


@pytest.fixture
def owners_cookie(shop):
    client = Client()
    client.force_login(UserFactory(is_staff=True, is_superuser=True))
    return f"sessionid={client.cookies['sessionid'].value}"


@pytest.fixture
def send():
    """Opens a connection, sends these bytes, and leaves it open until the test ends."""
    with ExitStack() as stack:

        def send(front, data):
            client = stack.enter_context(front.connect())
            client.sendall(data)
            return client

        yield send


def reply(client):
    response = HTTPResponse(client)
    response.begin()
    return response.status, response.read().decode()


def is_waiting(client):
    """True if the server has neither answered nor hung up."""
    client.setblocking(False)
    try:
        client.recv(1)
    except OSError as error:
        return not isinstance(error, ConnectionError)
    return False


@FRONTS
def test_200_stalled_requests_keep_no_page_waiting(site, send, proxy):
    with proxy(site) as front:
        visitor = front.browser()
        assert visitor.get(front.url, timeout=60).ok
        stalled = [send(front, STALLS[n % len(STALLS)]) for n in range(200)]

        pages = [visitor.get(front.url + path, timeout=30) for path in ("/", "/sign-in/")]

        assert [page.status_code for page in pages] == [200, 200]
        assert is_waiting(stalled[-7]), "the pages had to wait until those were dropped"


def test_a_stalled_or_dripping_request_is_dropped_and_holds_no_connection(
    shop, process_env, tmp_path, send, owners_cookie
):
    with web(process_env | {"NEXTBAG_WEB_POOL": "1"}, tmp_path) as (serve, url):
        front = Front(url, serve.log)
        upload = head(UPLOAD, cookie=owners_cookie, Content_Length=300_000_000) + b"-"
        signed_in = head("/admin/", cookie=owners_cookie, Content_Length=100) + b"-"
        stalled = [send(front, data) for data in [*STALLS, upload, signed_in] * 5]
        drips = [send(front, STALLS[0]), send(front, STALLS[-1])]
        began = time.monotonic()

        assert front.browser().get(f"{url}/healthz", timeout=30).ok, "its one connection is taken"
        assert sessions("web", "state <> 'idle'") == 0

        while time.monotonic() < began + 10:
            for client in drips:
                with suppress(ConnectionError):
                    client.send(b"x")
            time.sleep(0.5)
        assert reply(stalled[0])[0] == 408
        assert not [client for client in stalled + drips if is_waiting(client)]
        assert "Traceback" not in serve.log.read_text()


def test_clients_that_never_read_or_never_hang_up_keep_no_page_waiting(site, send):
    front = Front(site, None)
    for _ in range(20):
        unread = send(front, head(LARGE_FILE, method="GET") * 8)
        unread.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        assert unread.recv(12) == b"HTTP/1.1 200"
    for _ in range(40):
        send(front, head("/healthz", method="GET", Connection="close"))
    time.sleep(1)

    assert front.browser().get(site, timeout=30).ok


@FRONTS
def test_a_file_that_takes_longer_than_any_time_out_still_arrives(site, send, owners_cookie, proxy):
    file = b"email,name\n" + b"someone@example.com,Sample Subscriber\n" * 80_000
    part = b'--cut\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    body = part % (b"csrfmiddlewaretoken", b"", CSRF.encode())
    body += part % (b"file", b'; filename="slow.csv"', file) + b"--cut--\r\n"
    kind = "multipart/form-data; boundary=cut"
    with proxy(site) as front:
        start = head(UPLOAD, cookie=owners_cookie, Content_Length=len(body), Content_Type=kind)
        client = send(front, start)
        for second in range(12):
            client.sendall(body[second * 5000 : (second + 1) * 5000])
            time.sleep(1)
        client.sendall(body[12 * 5000 :])

        assert reply(client)[0] == 302
    assert bytes(Import.objects.get().file) == file


def test_a_reply_that_is_never_read_is_given_up_on(monkeypatch):
    monkeypatch.setattr(pacing, "UNREAD_SECONDS", 0.1)
    ours, theirs = socket.socketpair()

    paced = pacing.PacedSocket(fileno=ours.detach())

    with theirs, paced, pytest.raises(pacing.TooSlowError):
        paced.sendall(bytes(10_000_000))


def test_silent_and_stalled_connections_do_not_hold_up_a_stop(shop, process_env, tmp_path, send):
    with web(process_env, tmp_path) as (serve, url):
        front = Front(url, serve.log)
        assert front.browser().get(f"{url}/healthz", timeout=60).ok
        send(front, b"")
        time.sleep(6)  # gunicorn sets a silent connection aside after 5 s
        send(front, STALLS[0])

        serve.process.terminate()

        assert serve.process.wait(60) == 0  # it would wait for 90 s


def test_a_body_is_read_whole_or_refused(site, send, owners_cookie):
    front = Front(site, None)
    form = f"email=mistyped&csrfmiddlewaretoken={CSRF}".encode()
    chunked = head("/sign-in/", Transfer_Encoding="chunked")

    status, _ = reply(send(front, chunked + b"%x\r\n%s\r\n0\r\n\r\n" % (len(form), form)))
    assert status == 303  # without the token at its very end, it would be 403

    cut_short = send(front, head("/sign-in/", Content_Length=len(form) + 5) + form)
    cut_short.shutdown(socket.SHUT_WR)
    assert reply(cut_short)[0] == 400

    for too_large in [
        head(UPLOAD, Content_Length=2_000_000),
        head(UPLOAD, cookie="sessionid=" + "x" * 32, Content_Length=2_000_000),
        head(UPLOAD, cookie=owners_cookie, Content_Length=10**12),
        chunked + b"200000\r\n" + b"x" * 1_150_000,
    ]:
        assert reply(send(front, too_large))[0] == 413
    status, text = reply(send(front, head("/api/v1/signups/", Content_Length=2_000_000)))
    assert status == 413 and '"code": "too_large"' in text


def test_an_idle_connection_is_kept_for_longer_than_either_proxy_keeps_it():
    shipped = rewritten("Caddyfile", {}) + rewritten("nginx.conf", {})
    proxies = [int(seconds) for seconds in re.findall(r"keepalive(?:_timeout)? (\d+)s", shipped)]

    assert len(proxies) == 2
    assert Server("127.0.0.1:0").cfg.keepalive > max(proxies)


def test_compose_serves_every_page_of_a_site_url_that_ends_in_a_slash(site):
    with caddy(site, ending="/") as front:
        assert front.browser().get(f"{front.url}/healthz", timeout=60).json() == {"status": "ok"}
