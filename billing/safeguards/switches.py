"""The switches that staff throw. Workers read them before each claim and each charge."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import F, Model, QuerySet
from django.db.models.lookups import LessThan

from billing.models import Restore, Stoppage
from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.models import Shop

Row = TypeVar("Row", bound=Model)

# It shares no factor with 100, and spreads neighbouring ids over the range.
STRIDE = 37


class SwitchError(Exception):
    pass


def place_of(customer_id: int) -> int:
    """A customer's fixed place, from 0 to 99. Their renewals run while the percentage is above."""
    return customer_id * STRIDE % 100


def runs_for(shop: Shop, customer_id: int) -> bool:
    return place_of(customer_id) < shop.renewals_percent


def switched_on(shop: Shop, rows: QuerySet[Row]) -> QuerySet[Row]:
    """The rows of the customers whose renewals run. Raising the percentage only adds to them."""
    if shop.renewals_percent >= 100:
        return rows
    return rows.filter(LessThan(F("customer_id") * STRIDE % 100, shop.renewals_percent))


def set_renewals(
    *, percent: int, actor: Actor, reason: str = "", cause: Stoppage.Cause = Stoppage.Cause.SWITCH
) -> bool:
    """Run renewals and retries for this share of customers. Returns False if they already did."""
    if not 0 <= percent <= 100:
        raise SwitchError("Give a percentage from 0 to 100.")
    with _locked_shop() as shop:
        if percent == shop.renewals_percent and cause == Stoppage.Cause.SWITCH:
            if not percent:
                # This too is a later pause, which no admin page from before it may undo.
                audit.record(actor, "renewals_kept_paused", shop, reason=reason)
            return False
        if percent and (restore := unresumed_restore()):
            if restore.stage != Restore.Stage.DONE:
                raise SwitchError("The payments that a restore forgot are still being adopted.")
            Restore.objects.filter(resumed_at=None).update(resumed_at=clock.now())
        standing = Stoppage.objects.filter(ended_at=None).exclude(cause=Stoppage.Cause.PROVIDER)
        standing.update(ended_at=clock.now())
        if percent < 100:
            Stoppage.objects.create(cause=cause, percent=percent, reason=reason)
        Shop.objects.update(renewals_percent=percent)
        audit.record(
            actor,
            "renewals_switched",
            shop,
            reason=reason,
            source=shop.renewals_percent,
            target=percent,
        )
        return True


def unresumed_restore() -> Restore | None:
    """The restore that the owner must be told of before renewals go on."""
    return Restore.objects.filter(resumed_at=None).order_by("missing_from").last()


def hold_releases(*, held: bool, actor: Actor, reason: str = "") -> bool:
    """Stop or resume releasing parcels at their cut-off. Returns False if nothing changed."""
    with _locked_shop() as shop:
        if shop.releases_held == held:
            if held:
                audit.record(actor, "releases_kept_held", shop, reason=reason)
            return False
        Shop.objects.update(releases_held=held)
        audit.record(actor, "releases_held" if held else "releases_resumed", shop, reason=reason)
        return True


def confirm_site(*, actor: Actor, reason: str = "") -> bool:
    """Declare that this site, and no longer the one that the database came from, is the shop."""
    with _locked_shop() as shop:
        if not shop.is_copy:
            return False
        Shop.objects.update(site_url=settings.SITE_URL)
        audit.record(
            actor,
            "site_confirmed",
            shop,
            reason=reason,
            source=shop.site_url,
            target=settings.SITE_URL,
        )
        return True


@contextmanager
def _locked_shop() -> Iterator[Shop]:
    Shop.load()
    with transaction.atomic():
        yield Shop.objects.select_for_update().get()
