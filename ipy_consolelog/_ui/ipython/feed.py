"""What a widget pushes to its views, which cannot ask for anything while the kernel is busy.

Each push repeats the last few lines, so that it is enough by itself for a view that has just been
drawn or that missed a push. Its size is bounded, however much was printed.
"""

from ..._store.queries.log import Log
from ..view import pages
from ..view.shapes import Json

MAX_LINE_CHARS = 5000  # As in static/protocol.js.
PUSH_LINES = 1000
_FIRST_LINES = 300
_REPEATED_LINES = 50
# A view takes a moment to be drawn and cannot ask a busy kernel for what it missed meanwhile.
EARLY_PUSHES = 40
EARLY_REPEATED_LINES = 500
_CHARS_PER_REPEATED_LINE = 200


class Feed:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._pushes = 0
        self.page = pages.read(log, pages.Query(limit=_FIRST_LINES, max_chars=MAX_LINE_CHARS))
        self.status: Json = self.page.pop("log")
        self.page["rewinds"] = 0

    @property
    def drained(self) -> bool:
        is_over = self.status["finished"] and not self.status["_stoppable"]
        return bool(is_over and self.page["at_end"])

    def advance(self) -> None:
        """Read on. `page` is replaced only if it changed."""
        old = self.page
        query = pages.Query(old["end"], limit=PUSH_LINES, max_chars=MAX_LINE_CHARS, skip=True)
        new = pages.read(self._log, query)
        self.status = new.pop("log")
        if (new["end"], new["at_end"]) == (old["end"], old["at_end"]):
            return
        consecutive = new["start"] == old["end"]
        new["rewinds"] = old["rewinds"] + (new["at_start"] and not consecutive)
        if consecutive:
            most = EARLY_REPEATED_LINES if self._pushes < EARLY_PUSHES else _REPEATED_LINES
            dropped = len(old["lines"]) - _repeatable(old["lines"], most)
            new["start"] = old["lines"][dropped - 1]["cursor"] if dropped else old["start"]
            new["at_start"] = old["at_start"] and not dropped
            new["lines"] = old["lines"][dropped:] + new["lines"]
        self.page = new
        self._pushes += 1


def _repeatable(lines: list[Json], most: int) -> int:
    size = 0
    for number, line in enumerate(reversed(lines)):
        size += len(line["text"])
        if number == most or size > most * _CHARS_PER_REPEATED_LINE:
            return number
    return len(lines)
