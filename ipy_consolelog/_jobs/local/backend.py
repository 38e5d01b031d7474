"""A job on this machine. The runner is its parent, and so alone can learn its exit code."""

import contextlib
import math
import os
import subprocess
import threading
import time
from collections.abc import Mapping

import psutil

from ..._os import daemons, process, programs
from ..._os.pipes import OutputPipes
from ..._os.process_tree import TAG_VARIABLE, end_tree
from ..._os.watch import Watch
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.status import Record, Status
from .. import folder
from ..requests import Submission
from ..runner.origin import origin_of
from ..runner.protocol import Backend, Ending, Output, Progress
from ..runner.start import run
from .options import LocalOptions

# A helper such as `tee` may hand over the job's last lines just after the job has exited.
_LAST_LINES_SECONDS = 0.2
_EXIT_POLL_SECONDS = 0.02
_KILLED = (-9, 128 + 9)  # SIGKILL, and how a shell reports it of its command.


def main() -> None:
    run(LocalOptions, LocalBackend)


class LocalBackend(Backend):
    name = "local"
    can_resume = False

    def __init__(self, job_id: str, options: LocalOptions) -> None:
        self._id = job_id
        self._grace_seconds = options.grace_seconds
        self._roots: set[psutil.Process] = set()
        # On a thread, since a job that cannot print cannot finish cleaning up.
        self._stopper = threading.Thread(target=self._end_tree)
        self._code: int | None = None
        self._was_stopped = False
        self._has_pipes = False
        self._survivors = 0
        self._last_lines_by = math.inf

    def prepare(self, submission: Submission) -> str:
        self.notes = {"tag": os.urandom(16).hex(), "cwd": submission.cwd}
        self.origin = origin_of(submission)
        return submission.name

    def start(self, submission: Submission) -> int:
        command = submission.command
        if submission.source is not None:
            # A real file gives tracebacks their lines, and lets multiprocessing import the program.
            source = submission.source.encode(errors="replace")
            command = [*command, folder.put(self._id, paths.JOB_SOURCE, source)]
        try:
            self._child = daemons.spawn(
                command,
                shell=isinstance(command, str),
                cwd=submission.cwd,
                env=submission.env | {TAG_VARIABLE: self.notes["tag"]},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            raise ConsoleLogError(
                programs.why_cannot_run(command, self.notes["cwd"], error)
            ) from None
        self._pipes, self._has_pipes = OutputPipes(self._child), True
        with contextlib.suppress(psutil.Error):  # Windows forgets a process as soon as it ends.
            self._roots = {psutil.Process(self._child.pid)}
        self._watch = Watch(self._child.pid, process.identify(self._child.pid))
        return self._child.pid

    def attach(self, known: Record | None) -> str:
        """Its pipes went with its runner, so it can only be stopped."""
        assert known is not None
        if known.host != process.hostname():
            raise ConsoleLogError(
                f"Job {known.id} has lost its recorder. If it still runs, stop it on {known.host}."
            )
        self.notes = known.backend
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(known.pid)
            if process.is_running(known.process):
                self._roots = {root}
        return known.name

    def state(self) -> Progress | Ending:
        self._code = self._child.poll()
        if self._code is None:
            self._watch.sample()
        elif not self.lingers() or time.monotonic() >= self._last_lines_by:
            return self._ending(self._code)
        return Progress(Status.RUNNING)

    def read(self, timeout: float, offsets: Mapping[str, int]) -> list[Output]:
        if self._code is not None:
            if not self._stopper.is_alive():
                deadline = time.monotonic() + _LAST_LINES_SECONDS
                self._last_lines_by = min(self._last_lines_by, deadline)
            if time.monotonic() < self._last_lines_by:
                timeout = min(timeout, _EXIT_POLL_SECONDS)
        elif not self._pipes.open:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
            return []
        return [Output(*chunk) for chunk in self._pipes.read(timeout)]

    def stop(self) -> None:
        self._was_stopped = self._code is None
        self._stopper.start()

    def lingers(self) -> bool:
        """Background children may hold the pipes for much longer than the job runs."""
        return bool(self._has_pipes and self._pipes.open) or self._stopper.is_alive()

    def _end_tree(self) -> None:
        self._survivors = end_tree(self.notes["tag"], self._roots, self._grace_seconds)

    def _ending(self, code: int) -> Ending:
        left = f"{self._survivors} of its processes could not be ended." if self._survivors else ""
        if self._was_stopped:
            return Ending(Status.STOPPED, code, left)
        cause = process.crash_of(code) or ""
        if code < 0:
            cause = f"killed by {process.signal_name(-code)}"
        if code in _KILLED and self._watch.saw_oom_kill():
            cause = "out of memory"
        memory_mb = self._watch.memory_mb if code < 0 else None  # Otherwise it is a shell's.
        return Ending(Status.FAILED if code else Status.SUCCEEDED, code, left, cause, memory_mb)
