"""The runs in this user's state folder, and those on the clusters that can be reached from here.

A Jupyter server uses this class too, to answer a command that was given `--server`.
"""

import json
import os
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from ..._jobs import backends, orphans
from ..._jobs.notes import STOP_REFUSED
from ..._os import process
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.outputs import save_requests
from ..._store.queries import listing
from ..._store.runs import index, liveness
from ..._store.runs.activity import runs_cells
from ..._store.runs.info import info
from ..._store.runs.records import Record, Status
from .. import presenter
from . import backend_options, ids, summary
from .console import Console
from .kernel_work import look_at_kernel
from .run_source import KernelWork, RunOutcome, RunSource
from .table import table

if TYPE_CHECKING:
    from ..._jobs.job import Job

NO_CLUSTER = dict.fromkeys(("address", "headers", "verify"))


class LocalRuns(RunSource):
    """Reads runs from the disk. `cluster` has the values of `backend_options.cluster`."""

    poll_seconds = 0.02
    slowest_poll_seconds = 0.25

    def __init__(self, console: Console, cluster: Mapping[str, Any] = NO_CLUSTER) -> None:
        self._console = console
        self._cluster = cluster

    def listing(self, filters: listing.Filters, limit: int | None, *, as_json: bool) -> str:
        entries = []
        if self._cluster["address"] is not None:
            from ..._jobs.api import list_cluster_jobs

            jobs = list_cluster_jobs(**self._cluster)
            records = list(islice(filter(listing.make_filter(filters), jobs), limit))
        elif any(value is not None for value in self._cluster.values()):
            raise click.UsageError(backend_options.ADDRESS_MISSING)
        else:
            catch_up_orphans()
            entries = list(index.scan())
            records = list(islice(listing.newest_first(filters, entries=entries), limit))
        if as_json:
            return json.dumps([info(each) for each in records], indent=2) + "\n"
        if not records:
            return ""
        width = self._console.width()
        return table(records, width, listing.nearby_runs(records, entries) if width else ())

    def resolve(self, name: str | None, notebook: str | None = None) -> str:
        """The result may also be the path of a run's log."""
        name = self.complete(name, notebook)
        if job := self.find_cluster_job(name):
            job._catch_up()  # If the cluster cannot be reached, the record's message says so.
            return job.id
        return name

    def complete(self, name: str | None, notebook: str | None) -> str:
        """The id, alias or path that the arguments mean. Nothing may have that name yet."""
        if self._cluster["address"] and (name is None or notebook is not None):
            raise click.UsageError("--address needs the id of a job on that cluster.")
        # This machine may have no record of a cluster's job yet, so its id is never completed.
        if name is not None and self._cluster["address"]:
            ids.check_arguments(self._console, name, notebook)
            return name
        return ids.resolve(self._console, name, notebook)

    def find_cluster_job(self, name: str) -> "Job | None":
        """The job, if it runs on a cluster. Finding it restarts its runner if that has died."""
        record = liveness.load(name) if paths.is_id(name) else None
        is_on_cluster = record and backends.is_on_cluster(record)
        if not (self._cluster["address"] or is_on_cluster or ids.is_alias(name)):
            return None
        from ..._jobs.api import find_job

        return find_job(name, **self._cluster)

    def newest_id(self) -> str:
        for record in filter(ids.has_printed, listing.newest_first()):
            return record.id
        raise ConsoleLogError(
            f"There are no logs yet. Start a job with `{self._console.program} submit`."
        )

    def status(self, log_id: str, *, as_json: bool) -> str:
        record = self._record(log_id)
        return json.dumps(info(record), indent=2) + "\n" if as_json else summary.details(record)

    def outcome(self, log_id: str) -> RunOutcome:
        return outcome_of(self._record(log_id))

    def ask_to_stop(self, job_id: str) -> RunOutcome:
        from ..._jobs import api

        ids.check_arguments(self._console, job_id, None)
        if not (self._cluster["address"] or ids.is_alias(job_id)):
            record = ids.load_record(self._console, job_id)
            if record.type != "job":
                return outcome_of(record)
        job = api.find_job(job_id, needs_output=False, **self._cluster)
        before = outcome_of(ids.load_record(self._console, job.id))
        job.stop()
        return before

    def kernel_work(self, log_id: str, notebook: str | None) -> KernelWork:
        path = notebook and os.path.realpath(os.path.expanduser(notebook))
        return look_at_kernel(self._record(log_id), path)

    def ask_for_save(self, work: KernelWork) -> None:
        if work.notebook and work.kernel_id:
            save_requests.add(work.notebook, work.kernel_id)

    def runs_this_command(self, log_id: str) -> bool:
        record = self._record(log_id)
        return not record.finished and process.is_self_or_ancestor(record.process)

    def check_wait(self, log_id: str) -> None:
        record = self._record(log_id)
        if record.status is Status.PENDING:
            backends.of_record(record).client.check_wait(record)

    def _record(self, log_id: str) -> Record:
        """An orphan is first given a new runner."""
        record = ids.record_of(self._console, log_id)
        if backends.is_orphan(record):
            orphans.revive([record])
            return ids.load_record(self._console, record.id)
        return record


def outcome_of(record: Record) -> RunOutcome:
    has_ended, is_lost = record.finished or record.is_draining, record.status is Status.LOST
    has_file = bool(paths.existing_parts(record.path))
    return RunOutcome(
        id=record.id,
        type=record.type,
        runs_cells=runs_cells(record),
        message=record.message,
        finished=record.finished,
        has_ended=has_ended,
        is_lost=is_lost,
        is_stop_refused=bool(record.backend.get(STOP_REFUSED)),
        has_process_ended=is_lost and process.is_running(record.process) is False,
        exit_code=summary.exit_code(record),
        ending=presenter.ending(record) if has_ended else "",
        notes_after_log=presenter.notes_after_log(record, has_file=has_file),
        is_pending=record.status is Status.PENDING,
    )


def catch_up_orphans() -> None:
    """Without a new runner, an orphaned job would be listed as LOST and lack its last lines."""
    if records := orphans.find():
        from ..._jobs import api

        api.catch_up_orphans(records)
