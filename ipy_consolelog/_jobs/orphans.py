"""Starts a new runner for orphans, which are cluster jobs whose runner has died.

A runner dies when its login node restarts, or when the allocation that it ran in ends.
`backends.is_orphan` says which jobs count.
"""

import contextlib
import os

from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.queries import listing
from .._store.runs import index
from .._store.runs.records import Record
from . import backends

# The job ids and dead runners that this process has tried to replace. Views ask again and again,
# and a failure is not worth repeating.
_tried: set[tuple[str, str]] = set()


def find() -> list[Record]:
    """The record of every orphan."""
    reviving = (each.name for each in backends.CLUSTERS if each.revives_orphans)
    if not any(os.path.isdir(paths.backend_folder(name)) for name in reviving):
        return []  # Most users have never used such a backend, and are spared reading any record.
    without_outcome = (listing.load(each) for each in index.scan() if not each.outcome)
    return [record for record in without_outcome if record and backends.is_orphan(record)]


def revive(orphans: list[Record]) -> None:
    """Start one runner for all the orphans of each backend. If that fails, they stay `LOST`."""
    untried = [each for each in orphans if (each.id, each.recorder) not in _tried]
    _tried.update((each.id, each.recorder) for each in untried)
    for backend in backends.CLUSTERS:
        if job_ids := [each.id for each in untried if each.runner == backend.name]:
            _start_runner_for_all(backend, job_ids)


def _start_runner_for_all(backend: backends.BackendEntry, job_ids: list[str]) -> None:
    from .launch import start_runner  # A listing that finds no orphan need not import this.

    if options := backend.client.options_to_revive(other_ids=job_ids[1:]):
        with contextlib.suppress(ConsoleLogError):
            start_runner(job_ids[0], options)
