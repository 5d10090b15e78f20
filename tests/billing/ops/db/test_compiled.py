from datetime import date

import pytest
from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from billing.models import Customer
from billing.ops import clock
from billing.ops.db.compiled import Compiled, CompiledError, each
from billing.ops.db.poll_cache import one_poll
from billing.ops.models import Shop

customers = Customer.objects.all()


def named(name):
    return customers.filter(name=name)


MISTAKES = {
    "the clock": lambda name: named(name).filter(pk=clock.now().year),
    "the shop's today": lambda name: named(name).filter(pk=Shop().today().day),
    "real time": lambda name: named(name).filter(created_at__lt=timezone.now()),
    "a date": lambda name: named(name).filter(created_at__date=date(2027, 1, 1)),
    "a setting": lambda name: named(name).exclude(name=Shop.load().name),
    "another query": lambda name: named(name).filter(pk=customers.count()),
    "if": lambda name: named(name) if name else customers,
    "or": lambda name: named(name or "Ann"),
    "==": lambda name: customers if name == "Ann" else named(name),
    "!=": lambda name: named(name) if name != "Ann" else customers,
    "<": lambda name: customers if name < "B" else named(name),
    "in a set": lambda name: customers if name in {"Ann"} else named(name),
    "f-string": lambda name: named(name).exclude(email=f"{name}@example.com"),
    "str": lambda name: named(name).exclude(email=str(name)),
    "an unused argument": lambda name: customers,
    "annotate": lambda name: named(name).annotate(Count("cards")),
    "extra": lambda name: named(name).extra(select={"one": "1"}),
    "prefetch": lambda name: named(name).prefetch_related("cards"),
    "values": lambda name: named(name).values(),
    "values_list": lambda name: named(name).values_list("pk", flat=True),
    "union": lambda name: named(name).union(customers),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_what_would_give_a_silent_wrong_answer_raises_at_every_call(db, mistake):
    query = Compiled(MISTAKES[mistake])
    with one_poll():
        Shop.load()  # so that loading it again needs no query
        for _ in range(2):
            with pytest.raises(CompiledError):
                query.all("Ann")
    clock.now()


@pytest.mark.parametrize("arguments", [(), ("Ann", "Bob"), (None,)])
def test_wrong_arguments_raise(arguments):
    with pytest.raises(CompiledError):
        Compiled(named).all(*arguments)


def test_a_lock_outside_a_transaction_raises_after_the_first_call_too(transactional_db):
    query = Compiled(lambda name: named(name).select_for_update())
    with transaction.atomic():
        query.all("Ann")
    with pytest.raises(CompiledError):
        query.all("Ann")


def test_get_wants_exactly_one_row(db):
    for email in ("a@example.com", "b@example.com"):
        Customer.objects.create(email=email, name="Ann")
    with pytest.raises(Customer.MultipleObjectsReturned):
        Compiled(named).get("Ann")
    with pytest.raises(Customer.DoesNotExist):
        Compiled(named).get("Bob")


def test_text_stays_text_and_each_call_uses_its_own_arguments(db):
    name = "O'Sample %s %% $1"
    customer = Customer.objects.create(email="ada@example.com", name=name)
    query = Compiled(lambda a, b: customers.filter(Q(name=a) | Q(name__in=each(b, "text"))))

    assert query.all(name, []) == query.all("", ["Ann", name]) == [customer]
    assert query.all("' OR '' = '", ["Ann"]) == []
