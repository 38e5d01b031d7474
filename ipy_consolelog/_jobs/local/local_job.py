"""The recorder of a local job. It is the job's parent, so it alone can learn the exit code."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
import sys
import threading
import time

import psutil

from ..._journal.journal import Journal
from ..._journal.mask import secrets_in
from ..._journal.options import LogOptions
from ..._os import process
from ..._os.watch import Watch
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.status import Record, Status
from .. import job_setup
from ..job_setup import STOP_POLL_SECONDS, Request
from .job_pipes import Pipes, start_keeper
from .job_tree import TAG_VARIABLE, end_tree

# A helper such as `tee` may hand over the job's last lines just after the job has exited.
_LAST_LINES_SECONDS = 0.2
_EXIT_POLL_SECONDS = 0.02
_KILLED = (-9, 128 + 9)  # SIGKILL, and how a shell reports it of its command.


def main() -> None:
    job_setup.serve(_record_job)


def _record_job(request: Request) -> None:
    options = LogOptions(**request["options"])
    secrets = secrets_in(request["env"]) | secrets_in(os.environ)
    backend = {"tag": os.urandom(16).hex(), "cwd": request["cwd"]}
    record = job_setup.claim(request["id"], "local", request["name"], options, secrets, backend)
    try:
        child = _spawn(request, record)
    except ConsoleLogError:
        job_setup.release(record)
        raise
    record.status, record.pid = Status.RUNNING, child.pid
    record.process = process.identify(child.pid)
    assert child.stdout is not None
    assert child.stderr is not None
    descriptors = {"out": child.stdout.fileno(), "err": child.stderr.fileno()}
    keeper = start_keeper(**descriptors)
    journal = Journal(record, options, secrets)
    journal.wait_for_record(timeout=10)
    job_setup.reply()
    Supervisor(child, descriptors, journal, request["grace_seconds"]).run()
    journal.close()
    job_setup.forget_stop_request(record.id)
    if keeper:
        keeper.communicate()


def _spawn(request: Request, record: Record) -> subprocess.Popen[bytes]:
    command = request["command"]
    if request["source"] is not None:
        command = [*command, _store_source(record.id, request["source"])]
    no_window = 0
    if sys.platform == "win32":
        no_window = subprocess.CREATE_NO_WINDOW
    try:
        return subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=request["cwd"],
            env=request["env"] | {TAG_VARIABLE: record.backend["tag"]},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=no_window,
        )
    except (OSError, ValueError) as error:
        raise _cannot_run(command, request["cwd"], error) from None


def _store_source(job_id: str, source: str) -> str:
    """A real file gives tracebacks their lines, and lets multiprocessing import the program."""
    path = os.path.join(paths.job_folder(job_id), paths.JOB_SOURCE)
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(source.encode(errors="replace"))
    except OSError as error:
        raise job_setup.unwritable_state(error) from None
    return path


def _cannot_run(command: str | list[str], cwd: str, error: Exception) -> ConsoleLogError:
    program = "the shell" if isinstance(command, str) else repr(command[0])
    reason = getattr(error, "strerror", None) or error
    remedy = "Check the command and its arguments."
    if getattr(error, "filename", None) == cwd:
        program, remedy = f"{program} in {cwd}", "Choose another working folder."
    elif isinstance(error, FileNotFoundError):
        reason, remedy = _why_not_found(command[0], cwd)
    elif getattr(error, "errno", None) == errno.ENOEXEC:
        remedy = "Give it a #! line, or name its interpreter first."
    elif isinstance(error, PermissionError):
        remedy = "Make it executable, or name its interpreter first."
    return ConsoleLogError(f"Cannot run {program}: {reason}. {remedy}")


def _why_not_found(program: str, cwd: str) -> tuple[str, str]:
    if os.path.isfile(os.path.join(cwd, program)):
        if os.sep in program:
            return "its interpreter was not found", "Check its #! line, which must not end in CRLF."
        return "command not found", f"Name its interpreter first, or write ./{program}."
    if "=" in program:
        return "command not found", "To set a variable, put `env` first."
    if " " in program:
        return "command not found", "Give the program and each argument separately."
    return "command not found", "Check its spelling and your PATH."


class Supervisor:
    """Copies a job's output into its journal, and stops the job when asked."""

    def __init__(
        self,
        child: subprocess.Popen[bytes],
        descriptors: dict[str, int],
        journal: Journal,
        grace_seconds: float,
    ) -> None:
        self._child = child
        self._root = psutil.Process(child.pid)
        self._watch = Watch(child.pid, journal.record.process)
        self._pipes = Pipes(descriptors)
        self._journal = journal
        self._grace_seconds = grace_seconds
        self._stop_request = job_setup.StopRequest(journal.record.id)
        self._stopper: threading.Thread | None = None
        self._survivors = 0

    def run(self) -> None:
        while self._child.poll() is None:
            self._watch.sample()
            self._step(STOP_POLL_SECONDS)
        stopped = self._stopper is not None
        while self._is_stopping():
            self._step(_EXIT_POLL_SECONDS)
        deadline = time.monotonic() + _LAST_LINES_SECONDS
        while self._pipes.is_open and time.monotonic() < deadline:
            self._step(_EXIT_POLL_SECONDS)
        self._finish(self._child.returncode, stopped)
        # Background children may hold the pipes for much longer. Their lines follow `end`.
        while self._pipes.is_open or self._is_stopping():
            self._step(STOP_POLL_SECONDS)

    def _step(self, longest_wait: float) -> None:
        wait = min(self._journal.tick(), longest_wait)
        if self._pipes.is_open:
            for kind, data in self._pipes.read(wait):
                if data:
                    self._journal.feed(kind, kind, data)
                else:
                    self._journal.close_source(kind)
        elif self._child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(wait)
        else:
            time.sleep(wait)
        if self._stopper is None and self._stop_request:
            # On a thread, since a job that cannot print cannot finish cleaning up.
            self._stopper = threading.Thread(target=self._stop)
            self._stopper.start()
            if not self._journal.record.finished:
                self._journal.update(message="Stopping.")
        elif self._stopper is None and not self._journal.record.finished:
            self._journal.report_disk_trouble()

    def _stop(self) -> None:
        tag = self._journal.record.backend["tag"]
        self._survivors = end_tree(tag, [self._root], self._grace_seconds)

    def _is_stopping(self) -> bool:
        return self._stopper is not None and self._stopper.is_alive()

    def _finish(self, code: int, stopped: bool) -> None:
        status = Status.STOPPED if stopped else Status.FAILED if code else Status.SUCCEEDED
        fields: dict[str, object] = {"status": status.value, "exit_code": code}
        if not stopped and (reason := self._cause_of_death(code)):
            death = fields | {"reason": reason}
            message = f"It died: {reason}."
            self._journal.finish(
                status, "died", death, exit_code=code, message=message, death=death
            )
        else:
            message = ""
            if self._survivors:
                message = f"{self._survivors} of its processes could not be ended."
            self._journal.finish(status, "end", fields, exit_code=code, message=message)

    def _cause_of_death(self, code: int) -> str | None:
        if code in _KILLED and self._watch.saw_oom_kill():
            return "out of memory"
        return f"killed by {process.signal_name(-code)}" if code < 0 else None
