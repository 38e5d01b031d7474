"""Finds in a run's record the moments that may be worth a notification. No I/O.

An occasion is found again for as long as the record shows it, and always has the same key. So a
recorder that has been restarted, or a page that polls, can tell which ones are new.
"""

from __future__ import annotations

from .._store.runs.records import Record, Status
from .._store.struct import Struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

# A prompt that is answered sooner than this has a user in front of it.
_UNANSWERED_SECONDS = 2.0


class Occasion(Struct):
    """A prompt that waits for "input", the end of a "batch" of cells, or the "end" of the run."""

    kind: Literal["input", "batch", "end"]
    key: str  # Unique within the run, and usable as a file's name.
    time: float
    # When the work began. None for the end of a kernel or shell, whose work is its batches.
    began: float | None


def occasions_of(record: Record, prompt_time: float | None, now: float) -> list[Occasion]:
    """The run's latest occasions, oldest first. `prompt_time` is when an open prompt appeared."""
    began, found = work_began(record), []
    if prompt_time and record.ended is None and now - prompt_time >= _UNANSWERED_SECONDS:
        found.append(Occasion("input", f"input-{prompt_time:.3f}", prompt_time, began))
    if record.batch and record.batch["ended"] is not None:
        found.append(Occasion("batch", f"batch-{began:.3f}", record.batch["ended"], began))
    if record.ended is not None:
        # A lost job may be found again, and its true end is then news.
        key = "lost" if record.status is Status.LOST else "end"
        found.append(Occasion("end", key, record.ended, None if record.activity else began))
    return found


def work_began(record: Record) -> float:
    """When the latest batch began, or else the run.

    A cluster's queue counts, since it keeps the user waiting. A wait for a slot does not, or every
    short job near the end of a sweep would be notified.
    """
    if record.batch:
        return float(record.batch["started"])
    if record.runner == "local":
        return record.began or record.ended or record.created
    return record.created


def prompt_time_of(record: Record) -> float | None:
    """Since when a kernel or shell has been waiting for input, if it is."""
    is_waiting = record.activity and record.activity["state"] == "input"
    return record.activity["since"] if record.activity and is_waiting else None
