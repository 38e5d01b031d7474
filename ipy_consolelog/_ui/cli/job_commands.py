"""The `submit` and `stop` commands.

A command returns its exit code or, in a notebook, the object to display.
"""

import os
import time
from typing import TYPE_CHECKING, Any

import click

from ..._config import notices
from ..._jobs import backends
from ..._jobs.notes import STOP_REFUSED
from ..._os import process
from ..._os.conventions import join_command
from ..._store.errors import ConsoleLogError
from ..._store.queries.log import Log
from ..._store.runs.aliases import alias_of
from ..._store.runs.records import Record, Status
from .. import presenter
from . import backend_options, summary
from .console import Console
from .ids import is_alias, load_record
from .printer import Printer

if TYPE_CHECKING:
    from ..._jobs.job import Job

INTERRUPTED = 130  # 128 + SIGINT, which is how a shell reports Ctrl-C.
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
    try:
        as_alias = f" as {alias}" if (alias := alias_of(record)) else ""
        console.say(f"Submitted job {job.id}{as_alias}. Ctrl-C detaches and leaves it running.")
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
    """After Ctrl-C, say how to come back to a job."""
    record = log._record()
    if record and record.type == "job":
        follow = f"{console.program} logs -f {join_command([record.id])}"
        if record.finished:
            console.say(f"Detached. {presenter.ending(record)} Its log: {follow}")
        else:
            console.say(f"Detached. Job {record.id} is still running.")
            console.say(f"Follow it: {follow}")
            console.say(f"Stop it:   {console.program} stop {join_command([record.id])}")
    return INTERRUPTED


@click.command()
@click.argument("job_ids", nargs=-1, required=True, metavar="ID...")
@click.option("--no-wait", is_flag=True, help="Only ask, and return.")
@backend_options.cluster
@click.pass_obj
def stop(console: Console, /, job_ids: tuple[str, ...], no_wait: bool, **cluster: Any) -> int:
    """Stop jobs, with every process that they have started.

    Ids must be given whole. If one job cannot be stopped, the others still are.
    """
    asked, errors, code = [], [], 0
    for job_id in dict.fromkeys(job_ids):
        try:
            asked.append(_ask_to_stop(console, job_id, cluster))
        except ConsoleLogError as error:
            errors.append(error)
    deadline = time.monotonic() + _STOP_SECONDS
    for job, before in asked:
        if no_wait and not before.has_outcome:
            console.say(f"Asked job {job.id} to stop.")
            continue
        job._wait_for(_has_ended_or_refused, max(0, deadline - time.monotonic()))
        try:
            code |= _report_stop(console, before)
        except ConsoleLogError as error:
            errors.append(error)
    for each in errors[:-1]:
        console.say(f"Error: {each}")
    if errors:
        raise errors[-1]
    return code


def _ask_to_stop(console: Console, job_id: str, cluster: dict[str, Any]) -> "tuple[Job, Record]":
    """Ask the job to stop. Returns the job, and its record from before the request."""
    from ..._jobs import api

    record = None if cluster["address"] or is_alias(job_id) else load_record(console, job_id)
    if record and record.type != "job":
        raise ConsoleLogError(
            f"{job_id} is a session, and only jobs can be stopped. "
            "Run `%consolelog off` in it to stop recording."
        )
    job = api.find_job(job_id, needs_output=False, **cluster)
    before = load_record(console, job.id)
    job.stop()
    return job, before


def _has_ended_or_refused(record: Record) -> bool:
    return _has_ended(record) or bool(record.backend.get(STOP_REFUSED))


def _has_ended(record: Record) -> bool:
    """Whether the job is over, even if a failing disk has yet to take its last lines."""
    return record.finished or record.is_draining


def _report_stop(console: Console, before: Record) -> int:
    """Say how the job ended, and return the command's exit code. Raises if it still runs."""
    record = load_record(console, before.id)
    if not _has_ended(record) and record.backend.get(STOP_REFUSED):
        raise ConsoleLogError(f"Job {record.id} is still running. {record.message} Ask its owner.")
    if not _has_ended(record):
        raise ConsoleLogError(
            f"Job {record.id} was asked to stop, but has not yet. {record.message} "
            f"Check again with `{console.program} status {record.id}`."
        )
    if before.finished and before.status is not Status.LOST:
        console.say(f"Nothing to stop. {presenter.ending(record)}")
    else:
        console.say(presenter.ending(record))
    if record.status is Status.LOST and process.is_running(record.process) is False:
        console.say("Its own process had already ended. Any that it left are being stopped.")
    return int(record.status is Status.LOST)
