import pytest
from django.db import connection

from billing.events import mirror
from tests.racing import in_thread


def intent(status):
    return {"object": "payment_intent", "id": "pi_1", "status": status, "customer": "cus_1"}


@pytest.mark.parametrize("table", ["djstripe_customer", "djstripe_paymentintent"])
@pytest.mark.parametrize("ours, theirs", [("processing", "succeeded"), ("succeeded", "processing")])
def test_the_later_state_is_kept_when_another_worker_inserts_first(
    transactional_db, table, ours, theirs
):
    overtaken = []

    def let_another_in(execute, sql, *rest):
        if sql.startswith(f'INSERT INTO "{table}"'):
            overtaken.append(in_thread(lambda: mirror.store(intent(theirs), as_of=1)).result(30))
        return execute(sql, *rest)

    with connection.execute_wrapper(let_another_in):
        mirror.store(intent(ours), as_of=1)

    assert len(overtaken) == 1
    assert mirror.load("payment_intent", "pi_1")["status"] == "succeeded"
