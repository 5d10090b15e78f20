"""/inbox/: every email that the demo has sent. A real shop has no such page."""

from datetime import UTC, datetime
from email.message import EmailMessage
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_safe

from config.demo import mail

PAGE_SIZE = 25
# A message may style itself and open links in a new tab. It may run and fetch nothing.
MESSAGE_POLICY = (
    "sandbox allow-popups allow-popups-to-escape-sandbox; "
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; "
    "form-action 'none'; frame-ancestors 'self'"
)


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    recipient = request.GET.get("to", "").strip()
    page = Paginator(mail.keys(recipient=recipient), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "letters": [_letter(key) for key in page], "recipient": recipient}
    return render(request, "demo/inbox.html", context)


@require_safe
def message(request: HttpRequest, key: str) -> HttpResponse:
    return render(request, "demo/message.html", {"letter": _letter(key)})


@require_safe
@xframe_options_sameorigin
def message_html(request: HttpRequest, key: str) -> HttpResponse:
    page = _letter(key)["html"] + '<base target="_blank">'
    return HttpResponse(page, headers={"Content-Security-Policy": MESSAGE_POLICY})


def _letter(key: str) -> dict[str, Any]:
    try:
        parsed = mail.read(key)
    except OSError:
        raise Http404 from None
    return {
        "key": key,
        "sent_at": datetime.fromtimestamp(int(key.partition("-")[0]) / 1e9, UTC),
        "sender": str(parsed.get("From", "")),
        "recipient": str(parsed.get("To", "")),
        "subject": str(parsed.get("Subject", "")),
        "text": _body(parsed, "plain"),
        "html": _body(parsed, "html"),
    }


def _body(parsed: EmailMessage, kind: str) -> str:
    part = parsed.get_body([kind])
    return str(part.get_content()) if part else ""


app_name = "inbox"
urlpatterns = [
    path("", inbox, name="list"),
    path("<slug:key>/", message, name="message"),
    path("<slug:key>/html/", message_html, name="html"),
]
