"""What the command line reports about one run: the lines of `status`, and an exit code."""

from ..._jobs import backends
from ..._notebooks.file_status import describe_file
from ..._os import process
from ..._os.conventions import join_command
from ..._store.runs.info import cluster_of, size_of, submitting_notebook
from ..._store.runs.records import Record, Status
from ..._store.runs.renames import notebook_of
from .. import notifications, presenter
from ..presenter import format_time_and_age
from .console import one_line

_MAX_CHILDREN = 8


def details(record: Record) -> str:
    """Return what `status` prints: a labelled line for each fact that applies to this run."""
    fields = presenter.status_fields(record) | {
        **notifications.status_fields(record),
        "id": record.id,
        "type": f"{record.type} ({record.runner})" if record.runner else record.type,
        "name": notebook_of(record) or record.name,
        "its file": describe_file(record, notebook_of(record)),
        "command": join_command(record.command) if record.command else None,
        "folder": record.cwd,
        "python": record.python,
        "git commit": record.git_commit,
        "rank": None if record.rank is None else str(record.rank),
        "submitted by": record.submitted_by,
        "job": record.job,
        "kernels": _kernels(record),
        "notebook": submitting_notebook(record),
        "host": None if backends.is_on_cluster(record) else record.host,
        "pid": record.pid,
        "children": _children(record),
        "cluster": cluster_of(record),
        **backends.status_rows(record),
        "submitted": None
        if record.began == record.created
        else format_time_and_age(record.created),
        "started": format_time_and_age(record.began),
        "last output": format_time_and_age(record.last_output),
        "ended": format_time_and_age(record.ended),
        "log": record.path,
        "size": format_size(size_of(record)),
    }
    return "".join(
        f"{label + ':':<14}{one_line(str(value))}\n" for label, value in fields.items() if value
    )


def _kernels(job: Record) -> str:
    """Name the kernels that a job has started. Of very many, only the latest are named."""
    named = [f"{id} ({notebook})" if notebook else id for id, notebook in job.kernels.items()]
    earlier = f"{len(named) - _MAX_CHILDREN} earlier, " if len(named) > _MAX_CHILDREN else ""
    return earlier + ", ".join(named[-_MAX_CHILDREN:])


def _children(record: Record) -> str | None:
    """Name the processes that a live run on this host has started.

    A job's own process is often only a shell, on which a debugger or a profiler finds nothing.
    """
    if record.finished or record.pid is None or not process.is_running(record.process):
        return None
    from ..._os.process_tree import name_descendants  # Other commands need not import psutil.

    names = name_descendants(record.pid, without=record.recorder_pid)
    shown = [f"{pid} ({name})" for pid, name in names.items()][:_MAX_CHILDREN]
    more = f", and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
    return ", ".join(shown) + more


def exit_code(record: Record) -> int:
    """Return a job's exit code as a shell would give it. It is 0 only if the job succeeded."""
    if record.status is Status.SUCCEEDED:
        return 0
    code = record.exit_code or 1
    if code < 0:  # A shell reports a signal as 128 plus its number.
        code = 128 - code
    return code % 256 or 1


def format_size(size: float) -> str:
    """Format a number of bytes with at most three digits, such as "1.2 MB"."""
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB", "TB"):
        size /= 1000
        if size < 999.5 or unit == "TB":
            break
    decimals = 1 if size < 9.95 else 0
    return f"{size:.{decimals}f} {unit}"
