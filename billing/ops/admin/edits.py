"""Recording what is added, edited and deleted on the admin's forms, with old and new values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from django import forms
from django.db.models import Model
from django.http import HttpRequest
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

from billing.ops import audit
from billing.ops.admin.actions import staff
from billing.ops.audit_words import plain, with_dates_in_full

BEFORE = "nextbag.before_edit"
SECRET = {"password"}


class Fact(NamedTuple):
    label: str
    words: str


# By model, row and field.
Facts = dict[tuple[type[Model], object, str], Fact]


@dataclass(frozen=True)
class _Subject:
    public_id: str


def trail_id(row: Model) -> str:
    """The id under which the audit trail knows a row, also one that has no public id."""
    return getattr(row, "public_id", f"{row._meta.model_name}-{row.pk}")


class Audited(ModelAdmin):
    """Compares a row and its inline rows as they are stored before and after a form is saved.

    So it records what was really saved, however a page goes about saving it.
    """

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        if not hasattr(self.model, "public_id"):
            object_id = object_id.removeprefix(f"{self.opts.model_name}-")
        return super().get_object(request, object_id, from_field)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        if change:
            request.META[BEFORE] = self._facts(request, form.instance)
        return super().save_form(request, form, change)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._record(request, "added", obj, _changes({}, self._facts(request, obj)))
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        before = request.META.pop(BEFORE, None)
        if before is None:  # Only the form for a password is saved without `save_form`.
            self._record(request, "password_set", obj, [])
        elif changes := _changes(before, self._facts(request, obj)):
            self._record(request, "edited", obj, changes)
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            self._record(request, "deleted", row, _changes(self._facts(request, row), {}))
        return super().log_deletions(request, queryset)

    def _record(self, request: HttpRequest, action: str, row: Model, changes: list[Any]) -> None:
        name = f"{capfirst(self.opts.verbose_name)}: {with_dates_in_full(str(row))}"
        subject = _Subject(trail_id(row))
        audit.record(staff(request), action, subject, subject_name=name, changes=changes)

    def _facts(self, request: HttpRequest, row: Model) -> Facts:
        stored = self.model._default_manager.get(pk=row.pk)
        facts = dict(_read(stored, self.get_form(request, stored).base_fields))
        for inline in self.get_inline_instances(request, stored):
            formset: Any = inline.get_formset(request, stored)
            for part in inline.model._default_manager.filter(**{formset.fk.name: stored}):
                facts.update(_read(part, formset.form.base_fields, of=f" ({part})"))
        return facts


def _read(row: Model, asked: Mapping[str, forms.Field], of: str = "") -> Iterator[tuple[Any, Fact]]:
    columns = {column.name: column for column in (*row._meta.fields, *row._meta.many_to_many)}
    for name, field in asked.items():
        if name not in columns or name in SECRET:
            continue
        label, value = str(field.label or capfirst(columns[name].verbose_name)), getattr(row, name)
        if columns[name].many_to_many:
            value = sorted(getattr(each, "name", str(each)) for each in value.all())
        elif columns[name].choices:
            value = getattr(row, f"get_{name}_display")()
        elif in_words := getattr(field, "in_words", None):
            label, value = in_words(value)
        yield (type(row), row.pk, name), Fact(label + of, plain(value))


def _changes(before: Facts, after: Facts) -> list[tuple[str, str | None, str | None]]:
    """List each field that differs, with its old and new words. None is for a row that is not."""
    changes = []
    for key, fact in (before | after).items():
        old, new = (facts[key].words if key in facts else None for facts in (before, after))
        if (old or "") != (new or ""):
            changes.append((fact.label, old, new))
    return changes
