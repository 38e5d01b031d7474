"""What `Log` reads with: a follower's updates, turned into the lines that its users see."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Iterator

from .entries import Assembler, Entry, parse_time, plain_text
from .follow import Follower, Update
from .log import Line, Log
from .status import Status
from .tail import last_lines, lines_so_far, shown

_logger = logging.getLogger("ipy_consolelog")
_LINES_A_TURN = 200  # How many lines `afollow` gives before other tasks get a turn.


def read_text(log: Log, inputs: bool) -> str:
    batches = lines_so_far(log, None, inputs, merge=True)
    return "".join(f"{plain_text(entry)}\n" for batch in batches for entry in batch)


def tail(log: Log, count: int, inputs: bool) -> list[Line]:
    return [_line(entry) for entry in last_lines(log, count, inputs)]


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


def _lines(update: Update, assembler: Assembler, inputs: bool) -> list[Line]:
    if update.notice:
        _logger.warning("consolelog: %s", update.notice)
    entries = assembler.feed(update.page.entries)
    if update.done:
        entries += assembler.unfinished(update.live)
    lines = [_line(entry) for entry in shown(entries, inputs)]
    if update.done and update.record and update.record.status is Status.LOST:
        lines.append(
            Line(f"[consolelog: lost] {update.record.message}", "log", None, update.page.end)
        )
    return lines


def _line(entry: Entry) -> Line:
    return Line(plain_text(entry), entry.kind, parse_time(entry.time), entry.cursor)
