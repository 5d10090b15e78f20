"""Does the workers' work in this process, without asking each idle chore again and again.

A job asks all its chores for rows before each claim. In a shop of one or two customers that
costs far more than the work, so here the real runner is given only a chore that has rows.
"""

from dataclasses import replace
from functools import cache

from django.apps import apps
from django.db import connection

from billing.ops.db.poll_cache import once_a_poll, one_poll
from billing.ops.models import Leased
from config.jobs import JOBS


def work_all_that_can_be_claimed():
    """Returns the names of the chores that still have rows, in other hands or backing off."""
    unasked, waiting = _in_turn(list(JOBS.values())), []
    while found := _first_with_rows(unasked):
        job, chore = found
        if replace(job, chores=(chore,), stopped=lambda: False).run():  # it has just been asked
            unasked, waiting = _in_turn_after(job, chore), []
        else:
            waiting.append(chore.name)
    return waiting


def _in_turn(jobs):
    return ((job, chore) for job in jobs for chore in job.chores)


def _in_turn_after(job, chore):
    """Every chore again, those of the same job first."""
    yield from ((job, each) for each in _ending_with(chore, job.chores))
    yield from _in_turn(_ending_with(job, list(JOBS.values()))[:-1])


def _ending_with(last, items):
    after = items.index(last) + 1
    return items[after:] + items[:after]


@one_poll()
def _first_with_rows(unasked):
    for job, chore in unasked:
        if not once_a_poll(job.stopped)() and chore.rows().exists():
            return job, chore
    return None


def end_leases():
    with connection.cursor() as cursor:
        cursor.execute(_ending_of_leases())


@cache
def _ending_of_leases():
    return ";".join(
        f"UPDATE {model._meta.db_table} SET leased_until = NULL WHERE leased_until IS NOT NULL"
        for model in apps.get_models()
        if issubclass(model, Leased)
    )
