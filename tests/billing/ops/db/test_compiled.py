import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from billing.models import Attempt, Customer
from billing.ops.db.compiled import Compiled


def columns(row):
    return row and {field.attname: getattr(row, field.attname) for field in row._meta.fields}


def test_a_compiled_query_reads_what_its_queryset_does_with_its_joins(shop):
    shop.past_due()

    def build(state, number):
        rows = Attempt.objects.filter(number=number, state=state)
        return rows.select_related("invoice__card", "checkout")

    compiled = Compiled(build)
    for arguments in [("paid", 1), ("declined", 1)]:
        expected = build(*arguments).get()
        with CaptureQueriesContext(connection) as queries:
            found = compiled.get(*arguments)
            joined = [found, found.invoice, found.invoice.card, found.checkout]

        wanted = [expected, expected.invoice, expected.invoice.card, expected.checkout]
        assert list(map(columns, joined)) == list(map(columns, wanted))
        assert len(queries) == 1
    assert compiled.all("paid", 2) == []


def test_a_compiled_query_takes_text_as_text(db):
    name = "O'Sample %s %% $1"
    customer = Customer.objects.create(email="ada@example.com", name=name)
    named = Compiled(lambda name: Customer.objects.filter(name=name))

    assert named.get(name) == customer
    with pytest.raises(Customer.DoesNotExist):
        named.get("' OR '' = '")
