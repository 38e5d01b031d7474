"""What a kernel or terminal shell is doing, as typed values that are read from its record. No I/O.

The recorder's `ActivityTracker` stores these facts. A record from an earlier release has only the
running cell, so everything else is None for it, which means unknown.
"""

from typing import Literal, NamedTuple

from .records import Record, Status


class Activity(NamedTuple):
    """Whether a session is running a cell, doing nothing, or waiting for the user's input.

    It is "idle" for a moment between two cells too, so ask `Batch.ended` whether the work is done.
    """

    state: Literal["busy", "idle", "input"]
    since: float | None


class Batch(NamedTuple):
    """Cells that ran one after another, with no pause of `BATCH_PAUSE_SECONDS` between them."""

    started: float
    ended: float | None  # When its last cell ended. None until that pause has passed.
    cells: int  # How many have started.
    failed_cells: int  # How many raised an exception or were interrupted.
    # How its latest cell ended, or None while that runs. A cell is cut short if its session ends.
    outcome: Literal["ok", "error", "interrupted", "cut short"] | None
    error_type: str | None  # The exception's name, for the latest of the failed cells.
    requests: list[str]  # The `msg_id` of its latest few requests, the newest last.


def runs_cells(record: Record) -> bool:
    """Whether the run is a kernel or a terminal shell."""
    return record.runner in ("kernel", "terminal")


def activity_of(record: Record) -> Activity | None:
    """None if the run has ended, runs no cells, or is recorded by an earlier release."""
    if record.status is not Status.RUNNING or not record.activity:
        return None
    if record.activity["state"] not in ("busy", "idle", "input"):  # A later release may add one.
        return None
    return Activity(record.activity["state"], record.activity["since"])


def latest_batch(record: Record) -> Batch | None:
    """The batch that is under way, or else the last one. None if no cell is known to have run."""
    return Batch._make(record.batch[key] for key in Batch._fields) if record.batch else None


def is_idle(record: Record) -> bool:
    """Whether this is a live kernel or shell that is running no cell."""
    return runs_cells(record) and not record.finished and not record.cell
