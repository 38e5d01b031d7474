"""Reads the rows of a table of jobs, such as a sweep or the tasks of an array.

A notebook's output names each job by a *reference*: its id and the name of its log's file, as in
`k3f9/console_2026-03-02_18-04-11.log`. An id can be reused, but the file's name has the start time.
A reference leads to a file only through the job's record.
"""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._jobs import backends, orphans
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness, titles
from ..._store.runs.failures import is_failure
from ..._store.runs.records import Record, Status
from .. import presenter
from .serializing import Json, row_json

MAX_LIVE_ROWS = 100  # A live table has this many rows, until its reader asks for all.
_ROWS_IN_SIGHT = 15  # About this many fit in a table before it scrolls.
_LABEL_CHARS = 48
_PROGRAMS_FOLDER = re.compile(r"(?:[^\s'\"=]*[/\\])?")
# A table's rows are sent often, so they have only the keys that static/runs/run-row.js reads.
_ROW_KEYS = (
    *("id", "type", "runner", "name", "notebook", "cwd", "finished", "ended"),
    *("_state", "_title", "_began", "label", "folder", "rank_tag"),
)


def reference_to(record: Record) -> str:
    return f"{record.id}/{os.path.basename(record.path)}"


def id_in(reference: str) -> str:
    return reference.partition("/")[0]


def references_in(view: object) -> list[str] | None:
    """The references in an output's live view or in a request. None if that is no table."""
    match view:
        case {"jobs": list(references)} if all(isinstance(each, str) for each in references):
            return references
    return None


@dataclass(frozen=True)
class TableSnapshot:
    """The jobs of a table at one moment."""

    jobs: list[Record]  # An array is not among these, but its tasks are.
    arrays: list[Record]
    missing: list[str]  # The ids of jobs whose record is deleted, damaged or on another machine.
    unfollowed_tasks: int  # How many tasks of the arrays have no record yet.
    taken_at: float = field(default_factory=time.time)

    @property
    def is_finished(self) -> bool:
        return all(each.finished for each in (*self.arrays, *self.jobs))

    @property
    def is_final(self) -> bool:
        """Whether every job has an outcome, so that this snapshot will stay true."""
        return all(each.has_outcome for each in (*self.arrays, *self.jobs))

    @property
    def title(self) -> str:
        """Such as "12 jobs"."""
        count = len(self.jobs) + len(self.missing) + self.unfollowed_tasks
        noun = "task" if len(self.arrays) == 1 and self._has_only_tasks else "job"
        return f"{count:,} {noun}{'' if count == 1 else 's'}"

    @property
    def tally(self) -> list[presenter.Count]:
        return presenter.tally(self.jobs, len(self.missing), self.unfollowed_tasks)

    def rows(self, limit: int | None) -> list[Record]:
        """The arrays, and then up to `limit` jobs in the order given.

        In a table that scrolls, failed and running jobs come first, so that they are in sight.
        """
        jobs = self.jobs
        if len(jobs) > _ROWS_IN_SIGHT:
            jobs = sorted(jobs, key=lambda job: (not is_failure(job), job.status != Status.RUNNING))
        return self.arrays + jobs[:limit]

    def labels(self, rows: list[Record]) -> list[tuple[str, str]]:
        """For each row, the command and the folder that tell it from the table's other jobs."""
        everything = _without_shared_folder(self.arrays + self.jobs)
        shortener = titles.TitleShortener(everything.values())
        folders = titles.distinguishing_folders(everything.values())
        labels = [shortener.shorten(everything[each.id], None, _LABEL_CHARS) for each in rows]
        labels[: len(self.arrays)] = (f"All tasks: {each}" for each in labels[: len(self.arrays)])
        return [(label, folders.get(row.id, "")) for label, row in zip(labels, rows, strict=True)]

    def as_json(self, limit: int | None) -> Json:
        """The `TableState` of static/runs/job-table.js. It does not change with the clock alone."""
        records = self.rows(limit)
        rows = map(_table_row_json, records, self.labels(records))
        return {
            "title": self.title,
            "tally": [count._asdict() for count in self.tally],
            "rows": list(rows),
            "rows_left_out": len(self.arrays) + len(self.jobs) - len(records),
            "has_records": bool(records) or not self.missing,
            "finished": self.is_finished,
            "is_final": self.is_final,
        }

    @property
    def _has_only_tasks(self) -> bool:
        tasks = set(backends.task_ids(self.arrays[0]))
        return all(each.id in tasks for each in self.jobs)


class TableReader:
    """Takes snapshots of a table. It reads the record of a job that has an outcome only once."""

    def __init__(self, references: Iterable[str]) -> None:
        self.references = list(references)
        self._with_outcome: dict[str, Record] = {}

    def read(self) -> TableSnapshot:
        jobs: dict[str, Record] = {}
        arrays: list[Record] = []
        missing: list[str] = []
        unfollowed = 0
        for reference in dict.fromkeys(self.references):
            record = self._load(id_in(reference))
            if record is None or reference_to(record) != reference:
                missing.append(id_in(reference))
            elif task_ids := backends.task_ids(record):
                arrays.append(record)
                for task_id in task_ids:
                    if task := self._load(task_id):
                        jobs[task_id] = task
                    elif record.finished:
                        missing.append(task_id)
                    else:
                        unfollowed += 1
            else:
                jobs[record.id] = record
        return TableSnapshot(list(jobs.values()), arrays, missing, unfollowed)

    def read_and_revive(self) -> TableSnapshot:
        """Like `read`, for a live table: jobs whose runner has died first get a new one."""
        snapshot = self.read()
        if found := list(filter(backends.is_orphan, (*snapshot.arrays, *snapshot.jobs))):
            orphans.revive(found)
            return self.read()
        return snapshot

    def _load(self, job_id: str) -> Record | None:
        if job_id in self._with_outcome:
            return self._with_outcome[job_id]
        try:
            record = liveness.load(job_id) if paths.is_id(job_id) else None
        except ConsoleLogError:  # One damaged record must not hide the other jobs.
            return None
        if record and record.has_outcome:
            self._with_outcome[job_id] = record
        return record


def _without_shared_folder(records: list[Record]) -> dict[str, Record]:
    """By id, the records without their program's folder, such as that of `sys.executable`.

    An unnamed job's name is its command. The folder stays if it is not the same for all.
    """
    unnamed = [each for each in records if not each.is_named]
    folders = {found[0] for each in unnamed if (found := _PROGRAMS_FOLDER.match(each.name))}
    folder = folders.pop() if len(folders) == 1 else ""
    shortened = (each.replace(name=each.name.removeprefix(folder)) for each in unnamed if folder)
    return {each.id: each for each in (*records, *shortened)}


def _table_row_json(record: Record, label_and_folder: tuple[str, str]) -> Json:
    row = row_json(record, *label_and_folder)
    # Jobs that differ only in their environment have the same label, so each row shows an id.
    return {key: row[key] for key in _ROW_KEYS} | {"rank_tag": row["rank_tag"] or record.id}
