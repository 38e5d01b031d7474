"""A small process that starts a local job, waits for it, and reports its exit code.

Only a process's parent can learn its exit code on every system. If the recorder were the parent,
killing it would lose the code. This process imports only the standard library.
"""

import contextlib
import os
import subprocess
import sys

from ..._journal.messages import Message, decode, encode
from ..._os import daemons


class StartJob(Message):
    """What the recorder sends on stdin. Each text has been through `as_raw_text`."""

    command: str | list[str]
    cwd: str
    env: dict[str, str]
    out: int  # The descriptors that the job writes to.
    err: int
    exit_report: int  # The descriptor that the exit code is written to, as decimal digits.


class JobStarted(Message):
    """The reply on stdout: the job's pid, or the parts of the error that prevented its start."""

    pid: int | None = None
    errno: int | None = None
    reason: str = ""
    is_cwd_at_fault: bool = False


def as_raw_text(text: str) -> str:
    """Encode text for the system, and return one character for each byte.

    The parent process may have another file system encoding than the recorder.
    """
    return os.fsencode(text).decode("latin-1")


def main() -> None:
    daemons.survive_termination_signals()
    request = decode(sys.stdin.buffer.readline(), StartJob)
    try:
        job = _start(request)
    except OSError as error:
        is_cwd = error.filename == _to_bytes(request.cwd)
        _reply(JobStarted(errno=error.errno, reason=error.strerror or "", is_cwd_at_fault=is_cwd))
        return
    os.close(request.out)
    os.close(request.err)
    _reply(JobStarted(pid=job.pid))
    exit_code = job.wait()
    with contextlib.suppress(OSError):  # The recorder and its guard have both gone.
        os.write(request.exit_report, b"%d" % exit_code)


def _start(request: StartJob) -> subprocess.Popen[bytes]:
    command = request.command
    return daemons.spawn(
        _to_bytes(command) if isinstance(command, str) else [*map(_to_bytes, command)],
        shell=isinstance(command, str),
        cwd=_to_bytes(request.cwd),
        env={_to_bytes(name): _to_bytes(value) for name, value in request.env.items()},
        stdin=subprocess.DEVNULL,
        stdout=request.out,
        stderr=request.err,
    )


def _to_bytes(raw_text: str) -> bytes:
    return raw_text.encode("latin-1")


def _reply(reply: JobStarted) -> None:
    with contextlib.suppress(OSError):
        os.write(1, encode(reply) + b"\n")
