"""What happened when, printed as it happens."""

import sys
import time


class Timeline:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self.moments: list[dict[str, object]] = []

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    def note(self, what: str) -> None:
        seconds = self.seconds
        self.moments.append({"seconds": seconds, "what": what})
        # One write, since several threads take notes.
        sys.stderr.write(f"{seconds:6.1f} s  {what}\n")
