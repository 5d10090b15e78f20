"""What was posted to a change's page, kept in the session for the page that answers it.

A browser can't go Back to the answer to a POST, so each is answered by a redirect. Its address
names the draft, and holds none of what was typed.
"""

from itertools import islice

from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.crypto import salted_hmac

from billing.models import Customer
from subscriptions.portal.responses import SeeOther

# Far more than any form allows, so what is cut to these is still refused.
MOST_FIELDS, LONGEST_KEPT = 30, 5000
DRAFTS_KEPT = 10
_SESSION_KEY = "change_drafts"


def keep(request: HttpRequest, customer: Customer) -> HttpResponse:
    """Keep what was posted about this customer, and redirect to the page that shows it."""
    posted = (pair for pair in request.POST.dict().items() if pair[0] != "csrfmiddlewaretoken")
    typed = {name[:40]: str(value)[:LONGEST_KEPT] for name, value in islice(posted, MOST_FIELDS)}
    # An erasure finds the draft by its email.
    draft = {"path": request.path, "typed": typed, "email": customer.email}
    # Both clicks of a double click get one name, so it is there whichever is saved last.
    name = salted_hmac(_SESSION_KEY, repr(draft), algorithm="sha256").hexdigest()[:24]
    others = [pair for pair in request.session.get(_SESSION_KEY, {}).items() if pair[0] != name]
    request.session[_SESSION_KEY] = dict([*others, (name, draft)][-DRAFTS_KEPT:])
    return SeeOther(f"{request.path}?draft={name}")


def sent_with(request: HttpRequest) -> QueryDict:
    """Return what a request carries, unchecked: its form, its query, or the draft that it names."""
    if request.method == "POST":
        return request.POST
    draft = request.session.get(_SESSION_KEY, {}).get(request.GET.get("draft"))
    if draft is None or draft["path"] != request.path:
        return request.GET
    sent = QueryDict(mutable=True)
    sent.update(draft["typed"])
    return sent
