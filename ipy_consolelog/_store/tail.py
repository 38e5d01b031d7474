"""Finds where a log's last lines start, without reading what comes before them."""

from __future__ import annotations

from collections.abc import Callable

from .entries import Entry, is_loss
from .lines import CONTINUED, FINISHED
from .reader import Reader

_PAGE_LINES = 1000


def is_output(entry: Entry) -> bool:
    return entry.kind not in ("in", "log") or is_loss(entry)


def is_output_or_input(entry: Entry) -> bool:
    return entry.kind != "log" or is_loss(entry)


def start_of_last(reader: Reader, count: int, counts: Callable[[Entry], bool]) -> str | None:
    """The cursor before the last `count` finished lines that count. None is the log's start."""
    cursor = None
    while True:
        page = reader.read_before(cursor, _PAGE_LINES)
        for entry in reversed(page.entries):
            if count == 0 and entry.mark != CONTINUED:
                return entry.cursor
            if entry.mark == FINISHED and counts(entry):
                count -= 1
        if page.at_start:
            return None
        cursor = page.start
