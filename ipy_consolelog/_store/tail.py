"""The lines that a log has now: all of them, or the last few without reading what comes before."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from .entries import Assembler, Entry, is_loss
from .follow import Follower
from .lines import FINISHED
from .log import Log

_PAGE_LINES = 1000


def shown(entries: list[Entry], inputs: bool) -> list[Entry]:
    """Leave out our routine markers and, without `inputs`, the source of cells."""
    hidden = ("log",) if inputs else ("log", "in")
    return [entry for entry in entries if entry.kind not in hidden or is_loss(entry)]


def lines_so_far(
    log: Log, cursor: str | None, inputs: bool, *, merge: bool = False
) -> Iterator[list[Entry]]:
    """Batches of whole lines up to the present end, and last the lines that are still open."""
    log._require_file()
    assembler = Assembler(cursor)
    for update in Follower(log, cursor, merge=merge).catch_up():
        yield shown(assembler.feed(update.page.entries), inputs)
    if update.page.at_end:
        yield shown(assembler.unfinished(update.live), inputs)


def last_lines(log: Log, count: int, inputs: bool) -> list[Entry]:
    last: deque[Entry] = deque()
    for batch in lines_so_far(log, start_of_last(log, count, inputs), inputs):
        last += batch
        while len(last) > count:
            last.popleft()
    return list(last)


def start_of_last(log: Log, count: int, inputs: bool) -> str | None:
    """The cursor before the last `count` finished lines that are shown. None is the start."""
    reader, cursor = log._reader(), None
    while True:
        page = reader.read_before(cursor, _PAGE_LINES)
        for entry in reversed(page.entries):
            if entry.mark == FINISHED and shown([entry], inputs):
                if count == 0:
                    return entry.cursor
                count -= 1
        if page.at_start:
            return None
        cursor = page.start
