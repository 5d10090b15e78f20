from datetime import timedelta

from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.db import connection
from django.utils import timezone
from django.utils.module_loading import import_string

from billing.ops.models import RequestKey
from config.worker.schedules import HOUSEKEEPING


def test_what_has_expired_is_deleted_and_nothing_else(transactional_db):
    now, day = timezone.now(), timedelta(days=1)
    for key, days in (("old", -31), ("live", 1)):
        Session.objects.create(session_key=key, expire_date=now + days * day)
        RequestKey.objects.create(key=key, created_at=now + days * day)
        cache.set(key, 1, days * 60)
    cache.set_many({f"limit-{n}": 1 for n in range(310)}, 60)  # Django's default culls at 300

    import_string(HOUSEKEEPING)()

    assert (Session.objects.get().pk, RequestKey.objects.get().key) == ("live", "live")
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM nextbag_cache")
        assert cursor.fetchone() == (311,)
