"""The `logs` and `status` commands, which show one run."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ..._store.errors import ConsoleLogError
from ..._store.queries import selecting
from ..._store.queries.log import Log, open_log
from ..._store.runs.records import Status
from .. import presenter
from . import backend_options, options, server_option
from .console import INTERRUPTED, Console
from .job_commands import detach, say_how_to_come_back
from .line_options import LineOptions
from .local_runs import LocalRuns
from .printer import Printer

if TYPE_CHECKING:
    from ..._jobs.job import Job
    from .remote.runs import ServerRuns

# How long `logs` waits for a cluster's log to be copied before it says that it is waiting.
_SILENT_WAIT_SECONDS = 3.0


@click.command(epilog=backend_options.ALIAS_HELP)
@click.argument("source", required=False, metavar="[ID|PATH]")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@click.option("-n", "--lines", type=click.IntRange(0), metavar="N", help="Only the last N lines.")
@click.option("-t", "--timestamps", is_flag=True, help="Put a timestamp before each line.")
@click.option(
    "--cell", type=click.IntRange(0, 10**9 - 1), metavar="N", help="Only the cell In [N]."
)
@click.option(
    "--since", metavar="TIME", type=options.time_text, help="From then on, such as 03:00 or 2h."
)
@click.option("--until", metavar="TIME", type=options.time_text, help="Up to then.")
@options.notebook
@backend_options.cluster
@server_option.server
@click.pass_obj
def logs(
    console: Console,
    /,
    source: str | None,
    follow: bool,
    lines: int | None,
    timestamps: bool,
    cell: int | None,
    since: str | None,
    until: str | None,
    notebook: str | None,
    server: str | None,
    **cluster: Any,
) -> object:
    """Print a log, or any text file.

    The first characters of an id are enough. The default is this session's log, or else the
    newest log.
    """
    chosen = LineOptions(console, lines, cell, since, until)
    runs = server_option.open_runs(console, server, cluster)
    if not isinstance(runs, LocalRuns):
        is_named = source is not None or notebook is not None
        log_id = runs.resolve(source, notebook) if is_named else runs.newest_id()
        printer = Printer(console, times=timestamps, cells=chosen.shows_cells)
        return _show_from_server(console, runs, printer, log_id, chosen, follow=follow)
    if source is None and notebook is None and not cluster["address"]:
        log, job = _default_log(console, runs)
    else:
        log, job = _named_log(runs, runs.complete(source, notebook))
    if console.has_live_view and follow and chosen.selects:
        raise click.UsageError(
            "In a notebook, -f shows the live view of the whole log. "
            "Leave it out to use --cell, --since or --until."
        )
    if console.has_live_view and (
        follow or (lines is None and not timestamps and not chosen.selects)
    ):
        return log
    if job and not follow and not job._catch_up(_SILENT_WAIT_SECONDS):
        console.say(f"Waiting for the log of {job.id} to be copied. `logs -f` shows it meanwhile.")
        job._catch_up(None)
    selection = chosen.select(log, partial(selecting.select, log, may_wait=follow))
    if timestamps and log.id is None and log._reader().exists():
        console.say(f"{log.path} is another program's file, so its lines have no timestamps.")
        timestamps = False
    printer = Printer(console, times=timestamps, cells=chosen.shows_cells)
    if not follow:
        chosen.print_so_far(printer, log, selection)
        if record := log._record():
            for note in presenter.notes_after_log(record, has_file=log._reader().exists()):
                console.say(note)
        return 0
    if console.is_recorded_in(log):
        raise ConsoleLogError(
            "This command's output is recorded in that log, so following it would never stop. "
            "Use `%consolelog logs -f`, or another terminal."
        )
    try:
        record = chosen.follow(printer, log, selection)
    except KeyboardInterrupt:
        return detach(console, log)
    if record is None:
        return 0
    console.say(presenter.ending(record))
    return int(record.status is Status.LOST)


def _show_from_server(
    console: Console,
    runs: "ServerRuns",
    printer: Printer,
    log_id: str,
    chosen: LineOptions,
    *,
    follow: bool,
) -> int:
    log = runs.open_log(log_id)
    selection = chosen.select(log, partial(runs.select, log_id, may_wait=follow))
    if not follow:
        chosen.print_so_far(printer, log, selection)
        for note in runs.outcome(log_id).notes_after_log:
            console.say(note)
        return 0
    outcome = runs.outcome(log_id)
    try:
        with runs.retrying(printer.say):
            if chosen.follow(printer, log, selection, runs.poll_seconds) is None:
                return 0
            outcome = runs.outcome(log_id)
    except KeyboardInterrupt:
        # The server may be out of reach, so this goes by what was known before.
        say_how_to_come_back(console, outcome)
        return INTERRUPTED
    console.say(outcome.ending)
    return int(outcome.is_lost)


def _default_log(console: Console, runs: LocalRuns) -> "tuple[Log, Job | None]":
    log = console.session_log()
    return (log, None) if log else _named_log(runs, runs.newest_id())


def _named_log(runs: LocalRuns, name: str) -> "tuple[Log, Job | None]":
    """Return the log, and its job if that runs on a cluster."""
    job = runs.find_cluster_job(name)
    return job.log if job else open_log(name), job


@click.command("status")
@click.argument("log_id", required=False, metavar="ID")
@options.as_json
@options.notebook
@backend_options.cluster
@server_option.server
@click.pass_obj
def status_(
    console: Console,
    /,
    log_id: str | None,
    as_json: bool,
    notebook: str | None,
    server: str | None,
    **cluster: Any,
) -> int:
    """Show the state of a job or session."""
    runs = server_option.open_runs(console, server, cluster)
    console.write(runs.status(runs.resolve(log_id, notebook), as_json=as_json))
    return 0
