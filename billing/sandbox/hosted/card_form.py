"""The checkout in a browser: its card form, the bank's challenge, and its closing words."""

import re
from html import escape
from urllib.parse import parse_qsl, quote

from billing.sandbox.hosted import cardholder
from billing.sandbox.hosted.style import STYLE
from billing.sandbox.protocol.wire import Request, Response
from billing.sandbox.resources import cards, customers, timers
from billing.sandbox.resources.checkout import CHECKOUT_PATH
from billing.sandbox.state import amounts
from billing.sandbox.state.account import Account
from billing.sandbox.state.errors import ApiError
from billing.sandbox.state.store import PRIVATE, Json

HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    ),
}
ANSWERS = {"complete": True, "fail": False}


def respond(account: Account, request: Request) -> Response:
    with account.store.lock:
        timers.catch_up(account)
        session = account.store.load(request.path.removeprefix(CHECKOUT_PATH))
        if session is None or session["object"] != "checkout.session":
            return _notice(404, "Checkout not found", "<p>Go back to the shop and start again.</p>")
        if session["status"] != "open":
            return _closed(session)
        month, year = customers.default_expiry(account)
        form = {"number": "", "expiry": f"{month} / {year % 100:02}", "cvc": "123"}
        if request.method != "POST":
            return _card_form(account, session, form)
        return _submit(account, session, form | dict(parse_qsl(request.body, True)))


def _submit(account: Account, session: Json, form: dict[str, str]) -> Response:
    expiry = re.fullmatch(r"\s*([0-9]{1,2})\s*/?\s*([0-9]{2}|[0-9]{4})\s*", form["expiry"])
    if expiry is None:
        return _card_form(account, session, form, "expiry", "Write the expiry as MM / YY.")
    if not re.fullmatch(r"[0-9]{3,4}", form["cvc"].strip()):
        return _card_form(account, session, form, "cvc", "The CVC has three or four digits.")
    try:
        with account.store.transaction():
            result = cardholder.pay(
                account,
                session["id"],
                form["number"],
                authenticated=ANSWERS.get(form.get("authentication", "")),
                expiry=(int(expiry[1]), int(expiry[2])),
            )
    except ApiError as error:
        field = "number" if error.error.get("param") == "number" else "expiry"
        return _card_form(account, session, form, field, str(error))
    if result.outcome == "authenticate":
        return _challenge(session, form)
    if result.outcome == "declined":
        return _card_form(account, session, form, "number", result.message)
    return Response(303, headers={"Location": _success_url(session)})


def _success_url(session: Json) -> str:
    url = session["success_url"].replace("{CHECKOUT_SESSION_ID}", session["id"])
    return quote(url, safe="%/:?#[]@!$&'()*+,;=")


def _back_link(session: Json) -> str:
    if not session["cancel_url"]:
        return ""
    return f'<a class="back" href="{escape(session["cancel_url"])}">Back to the shop</a>'


def _closed(session: Json) -> Response:
    if session["status"] == "expired":
        text = "<p>Nothing was charged here. Go back to the shop to start again.</p>"
        return _notice(200, "This checkout has expired", text + _back_link(session))
    link = f'<a href="{escape(_success_url(session))}">Continue to the shop</a>'
    return _notice(200, "This checkout is complete", f"<p>There is nothing more to do.</p>{link}")


def _challenge(session: Json, form: dict[str, str]) -> Response:
    hidden = "".join(
        f'<input type="hidden" name="{name}" value="{escape(form[name])}">'
        for name in ("number", "expiry", "cvc")
    )
    return _notice(
        200,
        "Your bank asks you to confirm",
        f"""<p>A real bank would send a code or open its app. Here, choose what happens.</p>
<form method="post" action="{CHECKOUT_PATH}{session["id"]}">{hidden}
<button name="authentication" value="complete">Complete authentication</button>
<button name="authentication" value="fail" class="second">Fail authentication</button>
</form>""",
    )


def _summary(session: Json) -> str:
    if session["mode"] == "setup":
        return "<h1>Save a card</h1><p>It is kept for later payments. Nothing is charged now.</p>"
    rows = []
    for item in session[PRIVATE]["line_items"]:
        quantity = f" &times; {item['quantity']}" if item["quantity"] > 1 else ""
        rows.append(
            f"<li><span>{escape(item['description'])}{quantity}"
            f"<small>{escape(item[PRIVATE]['detail'])}</small></span>"
            f"<span>{amounts.display(item['amount_total'], item['currency'])}</span></li>"
        )
    total = amounts.display(session["amount_total"], session["currency"])
    return f'<h1>Total due <strong>{total}</strong></h1><ul class="items">{"".join(rows)}</ul>'


def _test_cards() -> str:
    rows = "".join(
        f"<tr><td><code>{' '.join(re.findall('....', card.number))}</code></td>"
        f"<td>{escape(card.summary)}</td></tr>"
        for card in cards.CARDS
    )
    return f"""<section class="cards"><h2>Test cards</h2><table>
<thead><tr><th scope="col">Number</th><th scope="col">What happens</th></tr></thead>
<tbody>{rows}</tbody></table></section>"""


def _card_form(
    account: Account, session: Json, form: dict[str, str], wrong: str = "", problem: str = ""
) -> Response:
    def field(name: str, label: str) -> str:
        state = ' aria-invalid="true" aria-describedby="problem"' if name == wrong else ""
        return (
            f'<div class="{name}"><label for="{name}">{label}</label>'
            f'<input id="{name}" name="{name}" value="{escape(form[name])}" inputmode="numeric"'
            f' autocomplete="off" required{state}></div>'
        )

    def small_print(position: str) -> str:
        text = session["custom_text"][position]
        return f'<p class="small">{escape(text["message"])}</p>' if text else ""

    action = "Save card"
    if session["mode"] == "payment":
        action = f"Pay {amounts.display(session['amount_total'], session['currency'])}"
    email = cardholder.email_of(account, session)
    alert = f'<p id="problem" role="alert">{escape(problem)}</p>' if problem else ""
    return _document(
        200,
        action,
        f"""<main class="checkout">
<section class="summary">{_back_link(session)}{_summary(session)}</section>
<form class="panel" method="post" action="{CHECKOUT_PATH}{session["id"]}">
<h2>Card details</h2><p class="small">{escape(email or "")}</p>{alert}
<div class="fields">
{field("number", "Card number")}{field("expiry", "Expiry (MM / YY)")}{field("cvc", "CVC")}
</div>
{small_print("submit")}<button>{action}</button>{small_print("after_submit")}
</form>{_test_cards()}</main>""",
    )


def _notice(status: int, title: str, html: str) -> Response:
    return _document(status, title, f'<main class="notice panel"><h1>{title}</h1>{html}</main>')


def _document(status: int, title: str, main: str) -> Response:
    html = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title} · Sandbox checkout</title><style>{STYLE}</style>
</head><body>
<header><strong>Sandbox</strong> This page stands in for Stripe. No money moves: use a test card.
</header>{main}</body></html>"""
    return Response(status, html, dict(HEADERS))
