"""Chooses the lines that a widget pushes to its views in the browser.

A view cannot ask a busy kernel for anything, so the kernel pushes. Each push repeats the last few
lines of the one before, so it is enough by itself for a view that has just been drawn or that
missed a push. The size of a push is bounded, however much was printed.
"""

from ..._store.queries.log import Log
from ..view import line_pages
from ..view.serializing import Json

MAX_LINE_CHARS = 5000  # static/shared/protocol.js has the same number.
PUSH_LINES = 1000
_FIRST_LINES = 300
_REPEATED_LINES = 50
# The first pushes repeat more lines. A view takes a moment to be drawn, and cannot ask a busy
# kernel for what it missed meanwhile.
EARLY_PUSHES = 40
EARLY_REPEATED_LINES = 500
_CHARS_PER_REPEATED_LINE = 200


class Feed:
    """One widget's place in a log, with the `page` of lines and the `status` to push next.

    `page["rewinds"]` counts how often the file was replaced, which tells a view to start afresh.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._push_count = 0
        self.page = line_pages.read(
            log, line_pages.Query(limit=_FIRST_LINES, max_chars=MAX_LINE_CHARS)
        )
        self.status: Json = self.page.pop("log")
        self.page["rewinds"] = 0

    @property
    def is_exhausted(self) -> bool:
        """Whether the run is over and all of its lines have been read, so nothing can change."""
        is_over = self.status["finished"] and not self.status["_stoppable"]
        return bool(is_over and self.page["at_end"])

    def advance(self) -> None:
        """Read what is new. `page` stays the same object if no line was added."""
        old = self.page
        query = line_pages.Query(old["end"], limit=PUSH_LINES, max_chars=MAX_LINE_CHARS, skip=True)
        new = line_pages.read(self._log, query)
        self.status = new.pop("log")
        if (new["end"], new["at_end"]) == (old["end"], old["at_end"]):
            return
        is_consecutive = new["start"] == old["end"]
        was_replaced = new["at_start"] and not is_consecutive
        new["rewinds"] = old["rewinds"] + int(was_replaced)
        if is_consecutive:
            most = EARLY_REPEATED_LINES if self._push_count < EARLY_PUSHES else _REPEATED_LINES
            dropped = len(old["lines"]) - _count_to_repeat(old["lines"], most)
            new["start"] = old["lines"][dropped - 1]["cursor"] if dropped else old["start"]
            new["at_start"] = old["at_start"] and not dropped
            new["lines"] = old["lines"][dropped:] + new["lines"]
        self.page = new
        self._push_count += 1


def _count_to_repeat(lines: list[Json], most: int) -> int:
    """Return how many of the last lines to repeat: `most`, or fewer if they are long."""
    size = 0
    for number, line in enumerate(reversed(lines)):
        size += len(line["text"])
        if number == most or size > most * _CHARS_PER_REPEATED_LINE:
            return number
    return len(lines)
