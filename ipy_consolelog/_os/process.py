"""Tells whether a process still runs, in a way that survives reused pids and shared homes.

On Linux an identity is BOOT/NAMESPACE/PID/START. Elsewhere the standard library gives no start
time, so it is @HOST:LOCK/PID/TIME: a time at which it ran, and the name of any lock that it holds.
"""

import io
import os
import re
import signal
import sys
import time
from functools import cache

from .system import IS_LINUX

CAN_FORK = hasattr(os, "fork")
GROUP, _FOREGROUND_GROUP, START_TIME = 2, 5, 19  # Places in `stat_fields`.
_IDENTITY = (
    r"(?s)(?:@(?P<host>[^:]*):(?P<lock>.*)|(?P<space>.+))"
    r"/(?P<pid>[0-9]{1,9})/(?P<time>[0-9]+(?:\.[0-9]+)?)"
)
# Windows reuses a pid soon. Other systems go through all the others first, and their clocks drift.
_START_TIME_DOUBT_SECONDS = 1 if sys.platform == "win32" else 60
_life_lock = ""


def hostname() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMPUTERNAME", "localhost")
    return os.uname().nodename


@cache
def pid_space() -> str:
    """Names the set of processes that pids refer to here: one boot of one host or pod."""
    boot = read_system_file("/proc/sys/kernel/random/boot_id").strip()
    try:
        return boot and f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return ""


def read_system_file(path: str) -> str:
    """Empty where this system has none, or the process that it tells of has gone."""
    if not IS_LINUX:
        return ""
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def stat_fields(pid: int) -> list[str]:
    """Linux's /proc/PID/stat from its third field on, or nothing if the process has gone."""
    return read_system_file(f"/proc/{pid}/stat").rpartition(")")[2].split()


def identify(pid: int) -> str:
    """A name for a running process that no other will ever have. Empty if it has ended."""
    if not pid_space():
        return _identify_self(pid) if pid == os.getpid() else _identify_portably(pid)
    fields = stat_fields(pid)
    return f"{pid_space()}/{pid}/{fields[START_TIME]}" if fields and fields[0] not in "ZX" else ""


@cache
def _identify_self(pid: int) -> str:
    return _identify_portably(pid)


def _identify_portably(pid: int) -> str:
    lock = _life_lock if pid == os.getpid() else ""
    return f"@{hostname()}:{lock}/{pid}/{time.time():.3f}" if exists(pid) else ""


def needs_life_lock() -> bool:
    """Linux and Windows keep a process's start time fixed. Elsewhere it may follow the clock."""
    return sys.platform != "win32" and not pid_space()


def hold_life_lock(path: str) -> None:
    """Call it before this process is first identified."""
    global _life_lock
    from . import life_lock

    _life_lock = life_lock.hold(path)


def is_running(identity: str) -> bool | None:
    """None where the process is on another host, in another pod or from another boot."""
    match = re.fullmatch(_IDENTITY, identity)
    if match and match["host"] is not None:
        return _is_running_portably(match)
    if not match or match["space"] != pid_space():
        return None
    return identify(int(match["pid"])) == identity


def _is_running_portably(identity: re.Match[str]) -> bool | None:
    pid, is_locked = int(identity["pid"]), None
    if pid == os.getpid() and identity[0] == identify(pid):
        return True
    if identity["lock"] and sys.platform != "win32":
        from . import life_lock

        if is_locked := life_lock.is_held(identity["lock"]):
            return True  # Whatever the host's name, which on a laptop changes with the network.
    if identity["host"] != hostname():
        return None
    return is_locked is None and exists(pid) and _ran_at(pid, float(identity["time"]))


def _ran_at(pid: int, seen: float) -> bool:
    """Whether the pid's present owner had started by then, and has not ended."""
    if sys.flags.no_site:  # A session's recorder has only the standard library.
        return True
    import psutil

    try:
        owner = psutil.Process(pid)
        is_zombie = sys.platform != "win32" and owner.status() == psutil.STATUS_ZOMBIE
        return not is_zombie and owner.create_time() <= seen + _START_TIME_DOUBT_SECONDS
    except (psutil.Error, OSError):
        return False


def is_us_or_above(identity: str) -> bool:
    """Whether it names this process, or one that it descends from."""
    match = re.fullmatch(_IDENTITY, identity)
    if not match or int(match["pid"]) not in _us_and_above(os.getpid()):
        return False
    is_same = is_running(identity)
    return match["host"] is not None if is_same is None else is_same  # A host may be renamed.


@cache
def _us_and_above(pid: int) -> set[int]:
    import psutil

    return {pid, *(parent.pid for parent in psutil.Process(pid).parents())}


def exists(pid: int) -> bool:
    """Whether the pid is in use, or may be."""
    if sys.platform == "win32":  # Signal 0 would be Ctrl-C.
        from .windows import ProcessHandle

        return ProcessHandle(pid).is_alive()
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


def crash_of(exit_code: int | None) -> str | None:
    """Windows has no signals, and tells of a crash by the exit code."""
    if sys.platform == "win32":
        from .windows import CRASHES

        return CRASHES.get(exit_code)
    return None


def open_inlet_to_stdin(identity: str) -> io.FileIO:
    """For a process here whose stdin is a pipe. Writes never wait. Raises OSError outside Linux."""
    if not pid_space() or not is_running(identity):
        raise ProcessLookupError(identity)
    path = f"/proc/{identity.split('/')[-2]}/fd/0"
    return io.FileIO(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w")
