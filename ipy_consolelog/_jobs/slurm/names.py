"""Aliases such as `slurm:1234` and `slurm:1234_5`, and the records that they lead to.

A *pointer* is a small file that is named after a Slurm id, and contains the id of a record.
"""

import contextlib
import itertools
import os
import re

from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.files import read_whole, write_whole
from ..._store.runs import liveness
from ..._store.runs.records import Record
from ..._store.runs.titles import as_ranges
from . import state_paths
from .commands import JobRow

_MAX_NAMED_TASKS = 12


def parse(name: str) -> str:
    """The Slurm id in an alias. Raises if the alias is malformed."""
    if not (found := re.fullmatch(r"slurm:([1-9][0-9]{0,9}(?:_[0-9]{1,10})?)", name)):
        raise ConsoleLogError(
            f"{name!r:.60} is not a Slurm job. Write slurm:1234, or for a task, slurm:1234_5."
        )
    return found[1]


def task_id(prefix: str, task: str) -> str:
    """The id that a task has here. The prefix is usually its array's id."""
    return f"{prefix[:110]}_{task}"


def name_tasks(rows: list[JobRow]) -> str:
    """The aliases of these tasks. Many tasks are given as ranges, as Slurm writes them."""
    if len(rows) <= _MAX_NAMED_TASKS:
        return ", ".join(f"slurm:{row.id}" for row in rows)
    numbers = [int(row.task) for row in rows]
    if len(steps := {b - a for a, b in itertools.pairwise(numbers)}) == 1 and steps != {1}:
        return f"slurm:{rows[0].array_id}_[{numbers[0]}-{numbers[-1]}:{steps.pop()}]"
    return f"slurm:{rows[0].array_id}_[{','.join(as_ranges(numbers))}]"


def task_numbers(ranges: str) -> list[int]:
    """The numbers in a list of ranges as Slurm writes them, such as `1-3,7` or `0-90:5`."""
    numbers: list[int] = []
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", ranges):
        numbers += range(int(first), int(last or first) + 1, int(step or 1))
    return numbers


def write_pointer(slurm_id: str, job_id: str) -> None:
    """Store which record belongs to that Slurm job or array."""
    # Without the pointer, asking by the alias merely makes a second copy of the log.
    with contextlib.suppress(OSError):
        paths.make_private_folder(state_paths.shared_folder())
        write_whole(state_paths.shared_file(slurm_id), job_id.encode())


def delete_pointers(record: Record) -> None:
    """Delete the pointers to this record, except any that now leads to a later job."""
    slurm_id = record.backend.get("slurm_id", "")
    array_id = slurm_id.partition("_")[0]
    for path in map(state_paths.shared_file, {slurm_id, array_id} - {""}):
        with contextlib.suppress(OSError):
            if read_whole(path) == record.id.encode():
                os.unlink(path)


def tasks_of_old_array(record: Record) -> str:
    """The aliases of an array's tasks, in a record that an earlier release stored. Else empty.

    That release recorded an array under its first task, and only noted the other tasks there.
    """
    return str(record.backend.get("tasks") or "")


def follow_pointer(slurm_id: str) -> Record | None:
    """The record of that job or array or, for an array of an earlier release, of its first task."""
    try:
        with open(state_paths.shared_file(slurm_id), encoding="ascii") as file:
            record = liveness.load(file.read())
    except (OSError, ValueError, ConsoleLogError):
        return None
    stored_id = record.backend.get("slurm_id", "") if record else ""
    return record if slurm_id in (stored_id, stored_id.partition("_")[0]) else None


def record_of(slurm_id: str) -> Record | None:
    """The record with exactly that Slurm id.

    Slurm is not asked, so the record may be of an earlier job that had the same number.
    """
    record = follow_pointer(slurm_id)
    return record if record and record.backend["slurm_id"] == slurm_id else None
