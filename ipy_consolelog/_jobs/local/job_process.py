"""A local job's main process, as its recorder sees it: a pid, two pipes and an exit code."""

import contextlib
import errno
import os
import socket
import subprocess
import time
from collections.abc import Callable
from typing import Protocol

from ..._journal.messages import decode, encode
from ..._os import daemons, fds, process
from ..._os.daemons import python_command
from ..._os.fds import wait
from ..._os.watch import ProcessWatch
from . import parent
from .parent import JobStarted, StartJob, as_raw_text

_MAX_START_REPORT_BYTES = 4096


class JobProcess(Protocol):
    """A started job: the interface that `ChildJob` and `DetachedJob` share."""

    pid: int
    identity: str  # From `process.identify`.
    fds: dict[str, int]  # Every descriptor that a recorder needs, including "out" and "err".
    watch: ProcessWatch
    exit_code: int | None = None  # This stays None if the system does not reveal the code.

    def has_exited(self, timeout: float = 0) -> bool:
        """Whether the job has exited, after waiting up to `timeout` seconds for that."""

    def close(self) -> None:
        """Once the job has exited, reap any helper process that was started with it."""


class ChildJob(JobProcess):
    """A job that is the recorder's own child. This is for Windows, which has no guard."""

    def __init__(self, command: str | list[str], cwd: str, env: dict[str, str]) -> None:
        self._child = daemons.spawn(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        assert self._child.stdout is not None
        assert self._child.stderr is not None
        self.pid = self._child.pid
        self.identity = process.identify(self.pid)
        self.fds = {"out": self._child.stdout.fileno(), "err": self._child.stderr.fileno()}
        self.watch = ProcessWatch(self.pid, self.identity)

    def has_exited(self, timeout: float = 0) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.exit_code = self._child.wait(timeout)
        return self.exit_code is not None

    def close(self) -> None:
        pass


class DetachedJob(JobProcess):
    """A job whose exit code comes from `parent`, so that any recorder of it can learn the code."""

    def __init__(self, pid: int, identity: str, job_fds: dict[str, int]) -> None:
        self.pid, self.identity, self.fds = pid, identity, job_fds
        self.watch = ProcessWatch(pid, identity)
        self._exit_report = socket.socket(fileno=job_fds["exit"])
        self._has_exited = False
        # Only the recorder that started the job has this.
        self._parent: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(
        cls,
        command: str | list[str],
        cwd: str,
        env: dict[str, str],
        before_start: Callable[[dict[str, int], int], None],
    ) -> "DetachedJob":
        """Start the job through a `parent` process. Raises the errors that `Popen` would.

        `before_start` is given the job's descriptors, to which it may add, and the parent's pid.
        Whatever it stores is in place even if this process is killed just as the job starts.
        """
        with contextlib.closing(parents_ends := fds.OwnedDescriptors()):
            out, out_inlet = fds.OwnedDescriptors().pipe(writer=parents_ends)
            err, err_inlet = fds.OwnedDescriptors().pipe(writer=parents_ends)
            exit_report, exit_inlet = (end.detach() for end in socket.socketpair())
            start_report, start_inlet = (end.detach() for end in socket.socketpair())
            request = StartJob(
                command=(
                    as_raw_text(command)
                    if isinstance(command, str)
                    else [as_raw_text(word) for word in command]
                ),
                cwd=as_raw_text(cwd),
                env={as_raw_text(name): as_raw_text(value) for name, value in env.items()},
                out=out_inlet,
                err=err_inlet,
                exit_report=parents_ends.add(exit_inlet),
            )
            parent_process = _start_parent(request, parents_ends.add(start_inlet))
        job_fds = {"out": out, "err": err, "exit": exit_report, "start": start_report}
        assert parent_process.stdin is not None
        with parent_process.stdin:
            before_start(job_fds, parent_process.pid)
            parent_process.stdin.write(encode(request) + b"\n")
        reply = read_start_report(job_fds)
        if reply.pid is None:
            parent_process.wait()
            raise OSError(reply.errno, reply.reason, cwd if reply.is_cwd_at_fault else None)
        job = cls(reply.pid, process.identify(reply.pid), job_fds)
        job._parent = parent_process
        return job

    def has_exited(self, timeout: float = 0) -> bool:
        if not self._has_exited and wait(timeout, [self.fds["exit"]]):
            # The exit code is left in the socket, for the next recorder if this one is killed.
            if report := self._exit_report.recv(32, socket.MSG_PEEK):
                self._has_exited, self.exit_code = True, int(report)
            elif self.watch.is_alive(suspect_exit=True):  # The parent has been killed.
                time.sleep(timeout)
            else:
                self._has_exited, self.exit_code = True, self.watch.exit_code()
        return self._has_exited

    def close(self) -> None:
        if self._parent and self._has_exited:
            self._parent.wait()


def read_start_report(job_fds: dict[str, int]) -> JobStarted:
    """Wait for the parent to say whether it has started the job.

    The report is left in its socket, for the next recorder if this one is killed.
    """
    with socket.socket(fileno=os.dup(job_fds["start"])) as report:
        if line := report.recv(_MAX_START_REPORT_BYTES, socket.MSG_PEEK):
            return decode(line, JobStarted)
    return JobStarted(errno=errno.ECHILD, reason="the process that starts it died")


def _start_parent(request: StartJob, start_report: int) -> subprocess.Popen[bytes]:
    return daemons.spawn(
        python_command(parent.__name__, stdlib_only=True),
        stdin=subprocess.PIPE,
        stdout=start_report,
        stderr=subprocess.DEVNULL,
        pass_fds=(request.out, request.err, request.exit_report),
        cwd=os.sep,
    )
