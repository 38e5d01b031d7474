"""The `submit` and `stop` commands.

A command returns its exit code or, in a notebook, the object to display.
"""

import os
import time
from typing import TYPE_CHECKING, Any

import click

from ..._config import notices
from ..._jobs import backends
from ..._os.conventions import join_command
from ..._store.errors import ConsoleLogError
from ..._store.queries.log import Log
from ..._store.runs.aliases import alias_of
from ..._store.runs.records import Record
from .. import presenter
from . import backend_options, server_option, summary
from .console import INTERRUPTED, Console
from .local_runs import outcome_of
from .printer import Printer
from .run_source import RunOutcome, RunSource

if TYPE_CHECKING:
    from ..._jobs.job import Job

_STOP_SECONDS = 60.0


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--no-wait", is_flag=True, help="Print the job's id and return.")
@click.option("--name", metavar="NAME", help="What to call the job. Default: its command.")
@click.option("--submission-id", metavar="ID", help="The job's id. Default: a random one.")
@click.option("--working-dir", metavar="DIR", help=backend_options.WORKING_DIR_HELP)
@backend_options.for_submit
@click.argument("command", nargs=-1, metavar="-- COMMAND...")
@click.pass_obj
def submit(console: Console, /, no_wait: bool, command: tuple[str, ...], **chosen: Any) -> object:
    """Start a job, show its output, and exit with its code.

    The job outlives this command: Ctrl-C only detaches. One quoted argument is run by the shell.
    """
    from ..._jobs import api

    if console.cell is not None and command:
        raise click.UsageError("The cell's body is the job, so give no command.")
    if console.cell is None and not command:
        raise click.UsageError("There is no command to run. Write: submit -- python train.py")
    arguments = backend_options.to_submit_keywords(**chosen)
    _attribute_to_enclosing_session(console)
    try:
        with notices.collect_warnings() as remarks:
            if console.cell is None:
                job = api.submit(console.job_command(command), **arguments)
            else:
                job = api.submit_python(console.cell, **arguments)
    except KeyboardInterrupt:
        console.say(f"Interrupted. `{console.program} list` shows whether the job has started.")
        return INTERRUPTED
    console.submitted, record = job, job._record()
    for remark in (*remarks, *backends.remarks_on_submission(record)):
        console.say(remark)
    if no_wait:
        console.write(f"{job.id}\n")
        return 0
    if console.has_live_view:
        return job
    backends.of_record(record).client.check_wait(record)
    try:
        as_alias = f" as {alias}" if (alias := alias_of(record)) else ""
        console.say(f"Submitted job {job.id}{as_alias}. Ctrl-C detaches, and does not stop it.")
        record = Printer(console).follow(job.log)
        if backends.is_orphan(record):
            record = _wait_with_new_recorder(console, job)
    except KeyboardInterrupt:
        return detach(console, job.log)
    except BrokenPipeError:
        detach(console, job.log)
        raise
    console.say(presenter.ending(record))
    return summary.exit_code(record)


def _wait_with_new_recorder(console: Console, job: "Job") -> Record:
    """Wait for a job that has outlived its recorder, so that `submit` exits with its code."""
    rest = f"{console.program} logs -f {join_command([job.id])}"
    console.say(f"Its recorder died, so another takes over. `{rest}` shows the rest.")
    job.wait()
    return job._record()


def _attribute_to_enclosing_session(console: Console) -> None:
    """If this command runs inside a recorded session, record that session as the submitter."""
    from ..._config.submitter import Submitter
    from ..._session.capture import ancestor, parent_recorder

    if not Submitter.current and parent_recorder.VARIABLE in os.environ:
        log = console.session_log()
        if record := log and log._record():
            Submitter.current = ancestor.as_submitter(record)


def detach(console: Console, log: Log) -> int:
    """After Ctrl-C, say how to come back to a log's job."""
    if record := log._record():
        say_how_to_come_back(console, outcome_of(record))
    return INTERRUPTED


def say_how_to_come_back(console: Console, run: RunOutcome) -> None:
    if run.type != "job":
        return
    follow = console.command("logs -f", run.id)
    if run.finished:
        console.say(f"Detached. {run.ending} Its log: {follow}")
    else:
        state = "waiting to start" if run.is_pending else "running"
        console.say(f"Detached. Job {run.id} is still {state}.")
        console.say(f"Follow it: {follow}")
        console.say(f"Stop it:   {console.command('stop', run.id)}")


@click.command()
@click.argument("job_ids", nargs=-1, required=True, metavar="ID...")
@click.option("--no-wait", is_flag=True, help="Only ask, and return.")
@backend_options.cluster
@server_option.server
@click.pass_obj
def stop(
    console: Console, /, job_ids: tuple[str, ...], no_wait: bool, server: str | None, **cluster: Any
) -> int:
    """Stop jobs, with every process that they have started.

    Ids must be given whole. If one job cannot be stopped, the others still are.
    """
    runs = server_option.open_runs(console, server, cluster)
    asked, errors, code = [], [], 0
    for job_id in dict.fromkeys(job_ids):
        try:
            asked.append(_ask_to_stop(runs, job_id))
        except ConsoleLogError as error:
            errors.append(error)
    deadline = time.monotonic() + _STOP_SECONDS
    for before in asked:
        if no_wait and (before.is_lost or not before.finished):
            console.say(f"Asked job {before.id} to stop.")
            continue
        try:
            after = runs.wait_for(before.id, _has_ended_or_refused, deadline)
            code |= _report_stop(console, before, after)
        except ConsoleLogError as error:
            errors.append(error)
    for each in errors[:-1]:
        console.say(f"Error: {each}")
    if errors:
        raise errors[-1]
    return code


def _ask_to_stop(runs: RunSource, job_id: str) -> RunOutcome:
    before = runs.ask_to_stop(job_id)
    if before.type != "job":
        raise ConsoleLogError(
            f"{job_id} is a session, and only jobs can be stopped. "
            "Run `%consolelog off` in it to stop recording."
        )
    return before


def _has_ended_or_refused(job: RunOutcome) -> bool:
    return job.has_ended or job.is_stop_refused


def _report_stop(console: Console, before: RunOutcome, job: RunOutcome) -> int:
    """Say how the job ended, and return the command's exit code. Raises if it still runs."""
    if not job.has_ended and job.is_stop_refused:
        raise ConsoleLogError(f"Job {job.id} is still running. {job.message} Ask its owner.")
    if not job.has_ended:
        raise ConsoleLogError(
            f"Job {job.id} was asked to stop, but has not yet. {job.message} "
            f"Check again with `{console.command('status', job.id)}`."
        )
    if before.finished and not before.is_lost:
        console.say(f"Nothing to stop. {job.ending}")
    else:
        console.say(job.ending)
    if job.has_process_ended:
        console.say("Its own process had already ended. Any that it left are being stopped.")
    return int(job.is_lost)
