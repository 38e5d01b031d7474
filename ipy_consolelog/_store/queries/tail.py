"""The lines that a log has now: all of them, or the last few without reading what comes before."""

import sys
from collections import deque
from collections.abc import Iterator
from itertools import chain

from ..errors import ConsoleLogError
from ..line_format import FINISHED
from ..logs.entries import Entry, Stretch, plain_text, visible_entries
from ..logs.part import Position
from ..logs.reader import Reader
from .follow import Follower
from .stored import StoredLog

_PAGE_LINES = 1000
# A file of any size may be nothing but redraws, which give no entries. So the search for the last
# lines stops after this many empty pages, of a megabyte each.
_MAX_EMPTY_PAGES = 32


def lines_so_far(
    log: StoredLog, cursor: str | None, inputs: bool, *, cells: bool = False, merge: bool = False
) -> Iterator[list[Entry]]:
    """Batches of whole lines up to the present end. The last batch is the unfinished lines."""
    # A run's log reads as empty until it exists. Any other missing file is the user's mistake.
    if log._id is None and not log._reader().exists():
        raise ConsoleLogError(
            f"There is no file {log._path}. Check the path, or follow it to wait for it."
        )
    follower = Follower(log, cursor, inputs=inputs, cells=cells, merge=merge)
    yield from (update.lines for update in follower.catch_up())
    yield follower.unfinished()


def text_so_far(log: StoredLog, inputs: bool) -> str:
    """The whole log as plain text, with a line feed after each line."""
    batches = lines_so_far(log, None, inputs, merge=True)
    return "".join(f"{plain_text(entry)}\n" for batch in batches for entry in batch)


def last_lines(log: StoredLog, count: int, inputs: bool) -> list[Entry]:
    """The last `count` lines, unfinished ones included."""
    start, _ = start_of_last(log._reader(), Stretch(), count, inputs)
    batches = lines_so_far(log, start, inputs)
    return list(deque(chain.from_iterable(batches), min(count, sys.maxsize)))


def start_of_last(reader: Reader, stretch: Stretch, count: int, inputs: bool) -> tuple[str, int]:
    """The cursor before a stretch's last `count` visible, finished lines, and how many it lacks."""
    cursor, first = stretch.end, Position.parse(stretch.start)
    empty_pages = 0
    while True:
        page = reader.read_before(cursor, _PAGE_LINES)
        for entry in reversed(page.entries):
            if Position.parse(entry.cursor) <= first:
                return stretch.start, count
            if entry.mark == FINISHED and visible_entries([entry], inputs):
                if count == 0:
                    return entry.cursor, 0
                count -= 1
        if page.at_start or Position.parse(page.start) <= first:
            return stretch.start, count
        cursor = page.start
        empty_pages += not page.entries
        if empty_pages == _MAX_EMPTY_PAGES:
            return cursor, 0
