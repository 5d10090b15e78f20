"""Stripe's webhook. It checks the signature, stores the event and answers, calling nobody."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from billing import event_store, gateway
from billing.models import EventReceipt

MAX_BODY_BYTES = 512 * 1024


@csrf_exempt
@require_POST
def stripe_webhook(request: HttpRequest) -> HttpResponse:
    body = request.read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        return JsonResponse({"error": f"The body is over {MAX_BODY_BYTES} bytes."}, status=413)
    try:
        event = gateway.verified_event(body, request.headers.get("Stripe-Signature", ""))
    except gateway.BadWebhookError as error:
        return JsonResponse({"error": str(error)}, status=400)
    event_store.receive([event], EventReceipt.Source.WEBHOOK)
    return JsonResponse({"received": event.id})
