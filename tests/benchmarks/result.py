"""What a benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    target: str
    met: bool

    @classmethod
    def at_most(cls, name, value, limit):
        return cls(name, round(value, 2), f"at most {limit}", value <= limit)
