"""The `notify` command."""

import os

import click

from ..._notifications.extra import why_extra_is_missing
from ..._store.errors import ConsoleLogError
from ..._store.queries import listing
from ..._store.runs.activity import is_idle, runs_cells
from ..._store.runs.records import Record
from .. import notifications
from . import ids, options
from .console import Console
from .local_runs import LocalRuns


@click.command()
@click.argument("run_id", required=False, metavar="[ID]")
@options.notebook
@click.option("--test", "is_trial", is_flag=True, help="Send a trial notification now.")
@click.pass_obj
def notify(console: Console, /, run_id: str | None, notebook: str | None, is_trial: bool) -> int:
    """Be told when a run's work ends, however short it is.

    The run sends to the URLs of its own `notify` setting. In IPython, the default is this session.
    """
    if is_trial:
        if run_id is not None or notebook is not None:
            raise click.UsageError("--test uses your own settings, so name no run.")
        return _send_trial(console)
    is_own = run_id is None and notebook is None
    record = _own_record(console) if is_own else _named_record(console, run_id, notebook)
    if is_own:
        _check_extra()
    notifications.check_can_notify(record)
    is_whole_cell = is_own and console.is_whole_cell
    notifications.request(record, is_whole_cell=is_whole_cell)
    console.say(f"You will be notified when {_work_of(record, is_own, is_whole_cell)}.")
    return 0


def _send_trial(console: Console) -> int:
    from ..._notifications.sending import send_trial
    from ..._session.capture.api import settings_in_use

    if not (urls := settings_in_use().notify):
        raise ConsoleLogError(
            "There is no URL to notify. Set IPY_CONSOLELOG_NOTIFY, or in IPython "
            'run `%config ConsoleLog.notify = "URL"`.'
        )
    _check_extra()
    if failure := send_trial(urls):
        raise ConsoleLogError(f"The trial failed. {failure} Check the `notify` setting.")
    console.say(f"Sent a trial notification to {', '.join(urls.schemes())}.")
    return 0


def _check_extra() -> None:
    if problem := why_extra_is_missing():
        raise ConsoleLogError(problem)


def _own_record(console: Console) -> Record:
    from ..._session.capture.api import session_log

    if log := session_log() or console.session_log():
        log.info()  # This has the recorder store any setting that was changed a moment ago.
        if record := log._record():
            return record
    if console.is_magic:
        raise ConsoleLogError("Only a recorded session can notify. Run `%consolelog on` first.")
    raise click.UsageError("Give an id, --notebook PATH or --test.")


def _named_record(console: Console, run_id: str | None, notebook: str | None) -> Record:
    # Only a runner can see a cluster's job end, and resolving the job's name gives it one.
    record = ids.record_of(console, LocalRuns(console).resolve(run_id, notebook))
    if notebook is None:
        return record
    path = os.path.abspath(os.path.expanduser(notebook))
    running = list(listing.newest_first(listing.Filters(notebook=path, running=True)))
    # A kernel's oldest log is its session's own. Any other belongs to a `capture` block within it.
    own = (each for each in reversed(running) if each.kernel_id == running[0].kernel_id)
    return next(own, record)


def _work_of(record: Record, is_own: bool, is_whole_cell: bool) -> str:
    if not runs_cells(record):
        return f"{record.type} {record.id} ends"
    if is_whole_cell:
        return "the cells queued with this one have run, or else the next that you run"
    if is_own:
        return "this cell and those queued behind it have run"
    if is_idle(record):
        return f"session {record.id}, which is idle, has run its next cells"
    return f"session {record.id} has run the cells that it has been given"
