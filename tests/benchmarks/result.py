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

    @classmethod
    def under(cls, name, value, limit):
        return cls(name, round(value, 2), f"under {limit}", value < limit)

    @classmethod
    def at_least(cls, name, value, limit):
        return cls(name, round(value, 2), f"at least {limit}", value >= limit)

    @classmethod
    def exactly(cls, name, value, wanted):
        return cls(name, value, str(wanted), value == wanted)

    @classmethod
    def noted(cls, name, value):
        """A figure that has no target, and explains those that do."""
        return cls(name, round(value, 2), "", True)
