"""Answers a question of the database once in each poll for work, though several chores ask it.

Work is never done inside a poll: it checks again under its lock.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_answers: ContextVar[dict[object, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def one_poll() -> Iterator[None]:
    outer = _answers.get()
    token = _answers.set({} if outer is None else outer)
    try:
        yield
    finally:
        _answers.reset(token)


def once_a_poll(question: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Keep a function's answer until the poll ends. It must not depend on the arguments."""

    @wraps(question)
    def ask(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        answers = _answers.get()
        if answers is None:
            return question(*args, **kwargs)
        if question not in answers:
            answers[question] = question(*args, **kwargs)
        answer: Answer = answers[question]
        return answer

    return ask
