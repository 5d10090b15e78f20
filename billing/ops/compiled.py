"""Queries that every renewal or page makes, with their SQL worked out once.

Django spends longer building and compiling a wide SELECT than PostgreSQL spends answering it.
This leans on the compiler of Django 5.2, so check it when Django is upgraded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import Func, Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.query import RelatedPopulator

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class _Argument:
    position: int


class Compiled(Generic[Row]):
    """Decorates a function that returns a queryset of model instances.

    The function runs once, with a stand-in for each argument. So it must only pass them to
    lookups, and whatever can change, such as the time, has to be one of them.
    """

    def __init__(self, build: Callable[..., QuerySet[Row]]) -> None:
        self._build = build

    def all(self, *arguments: Any) -> list[Row]:
        compiler, sql, params, converters, reader = self._plan
        values = [arguments[p.position] if isinstance(p, _Argument) else p for p in params]
        with connection.cursor() as cursor:
            cursor.execute(sql, values)
            rows = cursor.fetchall()
        return [reader.read(row) for row in compiler.apply_converters(rows, converters)]

    def first(self, *arguments: Any) -> Row | None:
        return next(iter(self.all(*arguments)), None)

    def get(self, *arguments: Any) -> Row:
        """For a lookup that can match only one row."""
        if (row := self.first(*arguments)) is None:
            model: Any = self._plan[0].query.model
            raise model.DoesNotExist(f"No {model.__name__} matches {arguments}.")
        return row

    @cached_property
    def _plan(self) -> tuple[Any, str, Any, Any, "_Reader"]:
        count = len(signature(self._build).parameters)
        rows = self._build(*(RawSQL("%s", [_Argument(n)]) for n in range(count)))
        compiler: Any = rows.query.get_compiler(rows.db)
        sql, params = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        return compiler, sql, params, converters, _Reader(compiler, rows.db)


def each(argument: Any, sql_type: str) -> Func:
    """For an `in` lookup on an argument that is a list."""
    return Func(argument, template=f"SELECT unnest(%(expressions)s::{sql_type}[])")


class _Reader:
    """Makes an instance from a row, with those that `select_related` joined to it."""

    def __init__(self, compiler: Any, database: str) -> None:
        info, select = compiler.klass_info, compiler.select
        self._model, self._database = info["model"], database
        self._names = [select[n][0].target.attname for n in info["select_fields"]]
        self._related = [
            RelatedPopulator(joined, select, database)  # type: ignore[call-arg]  # Django 6's stubs
            for joined in info.get("related_klass_infos", [])
        ]

    def read(self, row: list[Any]) -> Any:
        instance = self._model.from_db(self._database, self._names, row[: len(self._names)])
        for populator in self._related:
            populator.populate(row, instance)
        return instance
