"""The `logs` and `status` commands, which show one run."""

import json
from typing import TYPE_CHECKING, Any

import click

from ..._jobs import backends
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.queries import listing
from ..._store.queries.log import Log, open_log
from ..._store.queries.tail import last_lines, lines_so_far, start_of_last
from ..._store.runs import liveness
from ..._store.runs.info import info
from ..._store.runs.records import Status
from .. import presenter
from . import backend_options, ids, options, summary
from .console import Console
from .job_commands import detach
from .printer import Printer

if TYPE_CHECKING:
    from ..._jobs.job import Job

# How long `logs` waits for a cluster's log to be copied before it says that it is waiting.
_SILENT_WAIT_SECONDS = 3.0


@click.command(epilog=backend_options.ALIAS_HELP)
@click.argument("source", required=False, metavar="[ID|PATH]")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@click.option("-n", "--lines", type=click.IntRange(0), metavar="N", help="Only the last N lines.")
@click.option("-t", "--timestamps", is_flag=True, help="Put a timestamp before each line.")
@options.notebook
@backend_options.cluster
@click.pass_obj
def logs(
    console: Console,
    /,
    source: str | None,
    follow: bool,
    lines: int | None,
    timestamps: bool,
    notebook: str | None,
    **cluster: Any,
) -> object:
    """Print a log, or any text file.

    The first characters of an id are enough. The default is this session's log, or else the
    newest log.
    """
    log, job = _choose_log(console, source, notebook, cluster)
    if console.has_live_view and (follow or (lines is None and not timestamps)):
        return log
    if job and not follow and not job._catch_up(_SILENT_WAIT_SECONDS):
        console.say(f"Waiting for the log of {job.id} to be copied. `logs -f` shows it meanwhile.")
        job._catch_up(None)
    if timestamps and log.id is None and log._reader().exists():
        console.say(f"{log.path} is another program's file, so its lines have no timestamps.")
        timestamps = False
    printer = Printer(console, times=timestamps)
    if not follow:
        _print_so_far(console, printer, log, lines, merge=not timestamps)
        return 0
    if console.is_recorded_in(log):
        raise ConsoleLogError(
            "This command's output is recorded in that log, so following it would never stop. "
            "Use `%consolelog logs -f`, or another terminal."
        )
    try:
        cursor = None if lines is None else start_of_last(log, lines, True)
        record = printer.follow(log, cursor)
    except KeyboardInterrupt:
        return detach(console, log)
    console.say(presenter.ending(record))
    return int(record.status is Status.LOST)


def _print_so_far(
    console: Console, printer: Printer, log: Log, lines: int | None, *, merge: bool
) -> None:
    if lines is None:
        for batch in lines_so_far(log, None, inputs=True, merge=merge):
            printer.print(batch)
    else:
        printer.print(last_lines(log, lines, inputs=True))
    if record := log._record():
        for note in presenter.notes_after_log(record, has_file=log._reader().exists()):
            console.say(note)


def _choose_log(
    console: Console, source: str | None, notebook: str | None, cluster: dict[str, Any]
) -> "tuple[Log, Job | None]":
    """Return the log that the arguments name, and its job if that runs on a cluster."""
    if source is None and notebook is None and not cluster["address"]:
        if log := console.session_log():
            return log, None
        source = _newest_id(console)
    name = _resolve(console, source, notebook, cluster)
    job = _find_cluster_job(name, cluster)
    return job.log if job else open_log(name), job


def _resolve(
    console: Console, source: str | None, notebook: str | None, cluster: dict[str, Any]
) -> str:
    if not cluster["address"]:
        return ids.resolve(console, source, notebook)
    if source is None or notebook is not None:
        raise click.UsageError("--address needs the id of a job on that cluster.")
    # This machine may have no record of the job yet, so its id is not completed to another one.
    return source


def _newest_id(console: Console) -> str:
    for record in filter(ids.has_printed, listing.newest_first()):
        return record.id
    raise ConsoleLogError(f"There are no logs yet. Start a job with `{console.program} submit`.")


def _find_cluster_job(name: str, cluster: dict[str, Any]) -> "Job | None":
    """Return the job, if it runs on a cluster. Finding it restarts its runner if that has died."""
    record = liveness.load(name) if paths.is_id(name) else None
    is_on_cluster = record and backends.is_on_cluster(record)
    if not (cluster["address"] or is_on_cluster or ids.is_alias(name)):
        return None
    from ..._jobs.api import find_job

    return find_job(name, **cluster)


@click.command("status")
@click.argument("log_id", required=False, metavar="ID")
@options.as_json
@options.notebook
@backend_options.cluster
@click.pass_obj
def status_(
    console: Console, /, log_id: str | None, as_json: bool, notebook: str | None, **cluster: Any
) -> int:
    """Show the state of a job or session."""
    name = _resolve(console, log_id, notebook, cluster)
    if job := _find_cluster_job(name, cluster):
        job._catch_up()  # If the cluster cannot be reached, the record's message says so.
        name = job.id
    record = ids.record_of(console, name)
    if as_json:
        console.write(json.dumps(info(record), indent=2) + "\n")
    else:
        console.write(summary.details(record))
    return 0
