"""A record as JSON, in two forms: `info` for `--json`, and `view_info` for the live views.

Both forms are public, so keys may be added but never dropped or moved. Only the keys that are named
here leave a record, which keeps a backend's notes private.
"""

import contextlib
import os
import time
from typing import Any

from ..._os import process
from ..._os.conventions import join_command
from ..errors import ConsoleLogError
from ..line_format import format_time
from ..logs.reader import Reader
from .activity import activity_of
from .aliases import alias_of, id_on_cluster
from .completeness import why_incomplete
from .job_kernels import batch_notebook_of
from .progress import progress_of
from .records import Record, Status, load_stored
from .renames import notebook_of
from .titles import title

_TIMES = ("created", "ended", "last_output")
_INFO_KEYS = (
    *("id", "type", "runner", "name", "status", "message", "exit_code"),
    *(*_TIMES, "host", "pid", "path"),
)
_ORIGIN_KEYS = ("command", "cwd", "python", "git_commit", "rank")
_VIEW_KEYS = (
    *("id", "type", "runner", "name", "path", "status", "finished", "message", "exit_code"),
    *(*_TIMES, "host", "pid", "kernel_id", "cell", "death"),
)


def info(record: Record | None, path: str = "") -> dict[str, Any]:
    """What `--json` prints, as docs/cli.md describes. `path` is for a file with no record."""
    if record is None:
        file = Record("", type="file", path=path, status=Status.LOST, name=os.path.basename(path))
        return info(file) | dict.fromkeys(("id", "created", "host"))
    fields = {key: getattr(record, key) for key in _INFO_KEYS}
    times = {key: format_time(fields[key]) for key in _TIMES if fields[key] is not None}
    fields |= times | {"size": size_of(record)} | _added_keys(record)
    activity = activity_of(record)
    fields |= {"progress": progress_of(record), "activity": activity and activity.state}
    fields["job"] = record.job
    if is_only_listed(record):
        fields.update(path=None, size=None)
    return fields | {"notebook": fields["notebook"] or submitting_notebook(record)}


def is_only_listed(record: Record) -> bool:
    """Whether the record stands for a cluster's job whose log has not been copied here."""
    return record.type == "job" and not record.path


def cluster_of(record: Record) -> str | None:
    """The address or name of a job's cluster.

    For such a job, the record's `host` is only the machine that copies the log.
    """
    return record.backend.get("address") or record.backend.get("cluster")


def submitting_notebook(job: Record) -> str | None:
    """The current path of the notebook that submitted a job, if its session's record exists."""
    with contextlib.suppress(ConsoleLogError):
        if job.submitted_by and (session := load_stored(job.submitted_by)):
            return notebook_of(session)
    return None


def view_info(record: Record | None, path: str, live: list[dict[str, Any]]) -> dict[str, Any]:
    """What a live view is sent, as docs/http-api.md describes.

    A file with no record never counts as finished.
    """
    fields: dict[str, Any] = {key: getattr(record, key, None) for key in _VIEW_KEYS}
    if record is None:
        fields.update(type="file", runner="", path=path, finished=False, message=waiting_for(path))
        with contextlib.suppress(OSError):
            fields.update(last_output=os.path.getmtime(path), message="")
    if not fields["runner"]:  # No recorder wrote this file, so its creation time is not known.
        fields.update(created=None, name=fields["name"] or os.path.basename(path))
    fields |= {"live": live, "now": time.time()}
    private = {
        "_stoppable": _is_stoppable(record),
        "_title": (record and title(record)) or fields["name"],
        "_command_line": join_command(record.command) if record and record.command else None,
        "_began": record.began if record and record.runner else None,
        "_slurm_id": record and id_on_cluster(record),  # A released key. Views read `_alias`.
        "_submitted_by": record and record.submitted_by,
        "_submitted_from": record and submitting_notebook(record),
        "_alias": record and alias_of(record),
    }
    return fields | _added_keys(record) | private


def _added_keys(record: Record | None) -> dict[str, Any]:
    """The keys that both forms have. All but `host` come after those of the first release."""
    return {
        "host": record and (cluster_of(record) or record.host),
        "error": record and record.error,
        "incomplete": record and why_incomplete(record),
        "notebook": record and (notebook_of(record) or batch_notebook_of(record)),
        **{key: getattr(record, key, None) for key in _ORIGIN_KEYS},
    }


def _is_stoppable(record: Record | None) -> bool:
    """Whether a view should offer to stop the run.

    A lost job may still be running. On a cluster, the only way to find out is to try.
    """
    if record is None or record.type != "job" or record.has_outcome:
        return False
    is_remote = record.runner != "local"
    return not record.finished or is_remote or bool(process.is_running(record.process))


def waiting_for(path: str) -> str:
    return f"Waiting for {path} to appear."


def size_of(record: Record) -> int:
    """The size of the log in bytes, or 0 if it cannot be read."""
    try:
        return Reader(record.path).size()
    except ConsoleLogError:
        return 0  # One unreadable log must not hide the others.
