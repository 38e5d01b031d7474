"""Decides which runs count as failures. A status alone does not tell.

A kernel outlives an exception in a cell, so it ends with the status `SUCCEEDED` although the work
that it was started for has failed.
"""

from .records import Record, Status


def has_failed_cell(record: Record) -> bool:
    """Whether this is a kernel or terminal session whose last cell raised an exception."""
    return record.runner in ("kernel", "terminal") and bool(record.error)


def is_failure(record: Record) -> bool:
    """Whether the run failed, died or was lost, or its last cell failed."""
    return record.status in (Status.FAILED, Status.LOST) or has_failed_cell(record)
