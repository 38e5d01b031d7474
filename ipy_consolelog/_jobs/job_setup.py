"""What every job's recorder does: detach, take a request, claim an id, and notice a stop request.

The request is one line of JSON on stdin, so that no secret shows on a command line. The reply is
the last line on stdout: a JSON object, with an `error` if the request failed.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from .._journal.mask import Masker
from .._journal.options import LogOptions
from .._os import process
from .._store import paths, status
from .._store.errors import ConsoleLogError
from .._store.status import Record

Request = dict[str, Any]

STOP_POLL_SECONDS = 0.2
_MAX_NAME_LENGTH = 1000


def serve(work: Callable[[Request], None]) -> None:
    """Run a detached process. `work` calls `reply` once the requester may go on."""
    if sys.platform != "win32":
        # The requester reaps the first process at once, and is nobody's parent afterwards.
        if os.fork():
            os._exit(0)
        _reset_signals()
    try:
        work(json.loads(sys.stdin.buffer.readline()))
    except ConsoleLogError as error:
        reply(error=str(error))


def _reset_signals() -> None:
    """Outlast the signals that end a job, for its last words, and pass none on as ignored."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def reply(**fields: object) -> None:
    """Answer the requester, and let go of its pipes and its working folder."""
    with contextlib.suppress(OSError):
        os.write(1, f"\n{json.dumps(fields)}\n".encode())
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
    os.chdir(os.path.abspath(os.sep))


def _check_requester() -> None:
    """After Ctrl-C, start no job whose id nobody would learn."""
    try:
        os.write(1, b"\n")
    except OSError:
        raise ConsoleLogError("The submission was interrupted.") from None


def check_unclaimed(job_id: str) -> None:
    if status.load_stored(job_id) is not None:
        raise ConsoleLogError(
            f"The id {job_id!r} is already taken. Choose another, or leave it out."
        )


def claim(
    job_id: str,
    runner: str,
    name: str,
    options: LogOptions,
    secrets: Iterable[str],
    backend: dict[str, str],
) -> Record:
    """Store a new job's record. Of several recorders that want one id, exactly one gets it."""
    _check_requester()
    folder = paths.job_folder(job_id)
    if options.mask_secrets:
        name = Masker(secrets).mask_source(name)
    record = Record(
        id=job_id,
        type="job",
        runner=runner,
        name=name[:_MAX_NAME_LENGTH],
        path=paths.new_log_path(folder),
        backend=backend,
        recorder_pid=os.getpid(),
        recorder=process.identify(os.getpid()),
    )
    try:
        paths.make_private_folder(folder)
        status.save(record, exclusive=True)
    except OSError as error:
        check_unclaimed(job_id)
        raise unwritable_state(error) from None
    forget_stop_request(job_id)
    return record


def release(record: Record) -> None:
    """Undo `claim` for a job that never started, so that its id can be used again."""
    with contextlib.suppress(OSError):
        os.rmdir(paths.job_folder(record.id))
    with contextlib.suppress(OSError):
        os.unlink(paths.record_path(record.id))


def unwritable_state(error: OSError) -> ConsoleLogError:
    return ConsoleLogError(
        f"Cannot write to {paths.state_home()} ({error.strerror or error}). "
        "Mend that, or set IPY_CONSOLELOG_HOME to a writable folder."
    )


def request_stop(job_id: str) -> None:
    """A file reaches the recorder from any host that shares the state folder, and needs no pid."""
    folder = paths.job_folder(job_id)
    try:
        paths.make_private_folder(folder)
        os.close(
            os.open(os.path.join(folder, paths.JOB_STOP_REQUEST), os.O_WRONLY | os.O_CREAT, 0o600)
        )
    except OSError as error:
        raise unwritable_state(error) from None


def forget_stop_request(job_id: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(paths.job_folder(job_id), paths.JOB_STOP_REQUEST))


class StopRequest:
    """True once someone has asked the job to stop. Cheap enough to test on every loop."""

    def __init__(self, job_id: str) -> None:
        self._folder = paths.job_folder(job_id)
        self._seen = False
        self._next_look = 0.0

    def __bool__(self) -> bool:
        if not self._seen and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + STOP_POLL_SECONDS / 2
            with contextlib.suppress(OSError):
                # NFS remembers that a name was absent, but checks again when a folder is opened.
                self._seen = paths.JOB_STOP_REQUEST in os.listdir(self._folder)
        return self._seen
