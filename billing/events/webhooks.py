"""Stripe's webhook. It checks the signature, stores the event and answers, calling nobody."""

import structlog
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_POST

from billing import gateway
from billing.events import event_store, webhook_secrets
from billing.models import EventReceipt
from billing.ops.web.middleware import View

PATH = "/webhooks/stripe/"
MAX_BODY_BYTES = 512 * 1024

log = structlog.get_logger(__name__)


def answer_first(get_response: View) -> View:
    """Middleware that answers webhooks at once, without the middleware that follows.

    A morning brings fifty a second, and none has a use for it.
    """
    return lambda request: (stripe_webhook if request.path == PATH else get_response)(request)


@require_POST
def stripe_webhook(request: HttpRequest) -> HttpResponse:
    body = request.read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        return JsonResponse({"error": f"The body is over {MAX_BODY_BYTES} bytes."}, status=413)
    signature = request.headers.get("Stripe-Signature", "")
    try:
        event = gateway.verified_event(body, signature, webhook_secrets.accepted())
    except gateway.BadWebhookError as error:
        log.warning("webhook_refused", error=str(error))
        return JsonResponse({"error": str(error)}, status=400)
    event_store.receive([event], EventReceipt.Source.WEBHOOK)
    return JsonResponse({"received": event.id})
