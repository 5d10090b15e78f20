"""What happened when, printed as it happens."""

import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Moment:
    seconds: float
    what: str


class Timeline:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self.moments: list[Moment] = []

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    def note(self, what: str) -> None:
        self.moments.append(moment := Moment(self.seconds, what))
        # One write, since several threads take notes.
        sys.stderr.write(f"{moment.seconds:6.1f} s  {what}\n")
