"""What `Log` reads with: a follower's updates, turned into the lines that its users see."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from functools import lru_cache

from .entries import Assembler, Entry, strip_color
from .follow import Follower, Update
from .log import Line, Log
from .status import Status
from .tail import is_output, is_output_or_input, start_of_last

_logger = logging.getLogger("ipy_consolelog")
_LINES_A_TURN = 200  # How many lines `afollow` gives before other tasks get a turn.


def read_text(log: Log, inputs: bool) -> str:
    return "".join(
        "".join([f"{_text(entry)}\n" for entry in batch]) for batch in _so_far(log, None, inputs)
    )


def tail(log: Log, count: int, inputs: bool) -> list[Line]:
    # One line more, so that a snapshot at the very end is met too.
    cursor = start_of_last(log._reader(), count + 1, is_output_or_input if inputs else is_output)
    entries: list[Entry] = []
    for batch in _so_far(log, cursor, inputs):
        entries = (entries + batch)[-count:] if count else []
    return [_line(entry) for entry in entries]


def follow(log: Log, cursor: str | None, inputs: bool) -> Iterator[Line]:
    assembler = Assembler(cursor)
    for update in Follower(log, cursor):
        yield from _lines(update, assembler, inputs)


async def afollow(log: Log, cursor: str | None, inputs: bool) -> AsyncIterator[Line]:
    import asyncio

    follower, assembler = Follower(log, cursor), Assembler(cursor)

    def poll() -> tuple[list[Line], bool]:
        update = follower.poll()
        return _lines(update, assembler, inputs), update.done

    while True:
        # A poll is short and closes what it opens, so one that is cancelled leaves nothing.
        lines, done = await asyncio.to_thread(poll)
        for number, line in enumerate(lines, 1):
            yield line
            if number % _LINES_A_TURN == 0:
                await asyncio.sleep(0)
        if done:
            return
        await asyncio.sleep(follower.delay)


def _so_far(log: Log, cursor: str | None, inputs: bool) -> Iterator[list[Entry]]:
    log._require_file()
    assembler = Assembler(cursor)
    for update in Follower(log, cursor).catch_up():
        yield _shown(assembler.feed(update.page.entries), inputs)
    yield _shown(assembler.unfinished(update.live), inputs)


def _lines(update: Update, assembler: Assembler, inputs: bool) -> list[Line]:
    if update.notice:
        _logger.warning("consolelog: %s", update.notice)
    entries = assembler.feed(update.page.entries)
    if update.done:
        entries += assembler.unfinished(update.live)
    lines = [_line(entry) for entry in _shown(entries, inputs)]
    if update.done and update.record and update.record.status is Status.LOST:
        lines.append(
            Line(f"[consolelog: lost] {update.record.message}", "log", None, update.page.end)
        )
    return lines


def _shown(entries: list[Entry], inputs: bool) -> list[Entry]:
    return list(filter(is_output_or_input if inputs else is_output, entries))


def _text(entry: Entry) -> str:
    return f"[consolelog: {entry.text}]" if entry.kind == "log" else strip_color(entry.text)


def _line(entry: Entry) -> Line:
    return Line(_text(entry), entry.kind, _parse_time(entry.time), entry.cursor)


@lru_cache(maxsize=16)  # Neighbouring lines mostly share their time.
def _parse_time(time: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(time) if time else None
    except ValueError:
        return None
