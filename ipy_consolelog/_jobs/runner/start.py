"""Starts a job or attaches to one, answers the requester, and then records the job."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import TypeVar

from ..._journal.mask import Masker, secrets_in
from ..._journal.mask_command import mask_command
from ..._journal.messages import replace
from ..._os import process
from ..._os.files import retry_on_sharing_violation
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness, records
from ..._store.runs.records import Record, Status
from ..._store.runs.titles import shorten_end
from .. import backends, job_files
from ..notes import IS_BEHIND
from ..requests import BackendOptions, LaunchReply, Request, Submission
from . import takeover
from .companions import run_with_companions
from .lost_job_stopper import LostJobStopper
from .protocol import AccessDenied, Backend, JobLost, Runnable
from .recording import JobRecording
from .serving import check_requester, reply, serve

_O = TypeVar("_O", bound=BackendOptions)

_MAX_NAME_LENGTH = 1000
# How long to wait for another runner that has the job's lock to mark the job as running.
_OTHER_RUNNER_SECONDS = 30.0


def run(expected: type[_O], make_backend: Callable[[str, _O], Backend]) -> None:
    """Be the runner for one request. A backend's `main` needs to do nothing but call this."""

    def work(request: Request) -> None:
        assert isinstance(request.options, expected)
        backend, submission = make_backend(request.id, request.options), request.submission
        try:
            job = _start(request, submission, backend) if submission else _attach(request, backend)
        except OSError as error:
            raise job_files.unwritable_state(error) from None
        run_with_companions(
            job,
            backend.companions(),
            attach=lambda job_id, other: _attach(replace(request, id=job_id), other),
            on_attached=lambda: reply(LaunchReply()),
        )

    serve(Request, work)


def _start(request: Request, submission: Submission, backend: Backend) -> Runnable:
    _check_unclaimed(request.id)
    record = _claim(request, backend, backend.prepare(submission))
    try:
        secrets = _secrets(request, backend)
        if queued := backend.enqueue(submission, record, request.log_options, secrets):
            return queued
        record.pid = backend.start(submission)
    except ConsoleLogError:
        _release(record)
        raise
    if record.pid is not None:
        record.process = process.identify(record.pid)
    secrets |= backend.secrets
    record.guard = backend.guard_recorder(record, request.log_options, secrets)
    if backend.can_resume:
        takeover.try_lock(request.id)
    return JobRecording(backend, record, request.log_options, secrets, {})


def _attach(request: Request, backend: Backend) -> JobRecording | LostJobStopper | None:
    """Take over an existing job.

    Returns None if there is nothing to record: the log is complete, or another runner has the job.
    """
    try:
        name = backend.attach(record := liveness.load(request.id))
    except JobLost as error:
        takeover.note_failure(request.id, error)
        if request.to_stop or isinstance(error, AccessDenied):
            raise
        return None
    if not backend.can_resume:
        if request.to_stop and record and record.finished and process.is_running(record.process):
            return LostJobStopper(backend, record)
        if request.to_stop:
            backend.stop()  # The job has exited, but may have left processes running.
        return None
    deadline = time.monotonic() + _OTHER_RUNNER_SECONDS
    while not (takeover.needs_runner(request.id) and takeover.try_lock(request.id)):
        if not takeover.needs_runner(request.id) or time.monotonic() > deadline:
            return None
        time.sleep(0.05)
    record = liveness.load(request.id)
    if record and record.status is not Status.LOST:
        takeover.unlock(request.id)
        return None
    offsets = takeover.resume(record) if record else {}
    record = record or _claim(request, backend, name)
    return JobRecording(backend, record, request.log_options, _secrets(request, backend), offsets)


def _secrets(request: Request, backend: Backend) -> set[str]:
    added = request.submission.env if request.submission else {}
    urls = request.log_options.notify
    return {*backend.secrets, *urls, *secrets_in(os.environ), *secrets_in(added)}


def _check_unclaimed(job_id: str) -> None:
    if records.load_stored(job_id) is not None:
        raise ConsoleLogError(
            f"The id {job_id!r} is already taken. Choose another, or leave it out."
        )


def _claim(request: Request, backend: Backend, name: str) -> Record:
    """Store a new job's record. Of several runners that want one id, exactly one gets it."""
    check_requester()
    if request.log_options.mask_secrets:
        masker = Masker(_secrets(request, backend))
        # This teaches the masker the secrets among the command's options.
        mask_command(backend.origin.command or [], masker)
        name = masker.mask_source(name)
    # Other jobs notify only on request. One that is only looked at may be a colleague's, and the
    # tasks of an array leave notifying to the array.
    is_submitted = request.submission is not None and request.submission.id == request.id
    record = Record(
        id=request.id,
        type="job",
        runner=backend.name,
        name=shorten_end(name, _MAX_NAME_LENGTH),
        is_named=bool(request.submission and request.submission.is_named),
        submitted_by=request.submission.submitted_by if request.submission else None,
        notify_after=request.log_options.notify_after if is_submitted else None,
        path=paths.new_log_path(paths.job_folder(request.id)),
        created=backend.started or time.time(),
        backend=backend.notes | {IS_BEHIND: request.submission is None},
        recorder_pid=os.getpid(),
        recorder=process.identify(os.getpid()),
    )
    try:
        paths.make_private_folder(paths.job_folder(request.id))
        records.save(record, exclusive=True)
    except OSError:
        _check_unclaimed(request.id)
        raise
    job_files.remove(request.id, paths.JOB_STOP_REQUEST)
    return record


def _release(record: Record) -> None:
    """Undo `_claim` for a job that never started, so that its id can be used again."""
    from ..._store.queries.clean import delete_job_folder

    with contextlib.suppress(OSError):
        backends.delete_files(record)
        delete_job_folder(record.id)
    with contextlib.suppress(OSError):
        retry_on_sharing_violation(os.unlink, paths.record_path(record.id))
