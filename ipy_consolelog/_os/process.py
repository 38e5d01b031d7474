"""Tells whether a process still runs, in a way that survives reused pids and shared homes."""

import io
import os
import signal
import sys
from functools import cache

CAN_FORK = hasattr(os, "fork")
GROUP, _FOREGROUND_GROUP, START_TIME = 2, 5, 19  # Places in `stat_fields`.


def hostname() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMPUTERNAME", "localhost")
    return os.uname().nodename


@cache
def pid_space() -> str:
    """Names the set of processes that pids refer to here: one boot of one host or pod."""
    try:
        with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as boot:
            return f"{boot.read().strip()}/{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return ""


def read_system_file(path: str) -> str:
    """Empty where this system has none, or the process that it tells of has gone."""
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def stat_fields(pid: int) -> list[str]:
    """Linux's /proc/PID/stat from its third field on, or nothing if the process has gone."""
    return read_system_file(f"/proc/{pid}/stat").rpartition(")")[2].split()


def identify(pid: int) -> str:
    """A name for a running process that no other will ever have. Empty where we cannot tell."""
    fields = stat_fields(pid)
    if not fields or fields[0] in "ZX" or not pid_space():
        return ""
    return f"{pid_space()}/{pid}/{fields[START_TIME]}"


def is_running(identity: str) -> bool | None:
    """None where the process is on another host, in another pod or from another boot."""
    space, _, pid = identity.rpartition("/")[0].rpartition("/")
    if not space or space != pid_space() or not pid.isdigit():
        return None
    return identify(int(pid)) == identity


def exists(pid: int) -> bool:
    """Whether the pid is in use, or may be."""
    if sys.platform == "win32":  # Signal 0 would be Ctrl-C.
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def group_if_in_foreground(pid: int) -> int | None:
    fields = stat_fields(pid)
    return int(fields[GROUP]) if fields and fields[GROUP] == fields[_FOREGROUND_GROUP] else None


def cpu_limit() -> float:
    """The seconds of processor time after which the system kills this process."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limit = resource.getrlimit(resource.RLIMIT_CPU)[0]
    return float("inf") if limit == resource.RLIM_INFINITY else limit


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def open_inlet_to_stdin(identity: str) -> io.FileIO:
    """For a process here whose stdin is a pipe. Writes never wait. Raises OSError outside Linux."""
    if not is_running(identity):
        raise ProcessLookupError(identity)
    path = f"/proc/{identity.split('/')[-2]}/fd/0"
    return io.FileIO(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w")
