"""Identifies processes and tells whether they still run, despite reused pids and shared homes.

An identity is a string that names one process for all time. It has one of two forms:

- On Linux, BOOT/NAMESPACE/PID/START: the boot id, the pid namespace, the pid and its start time.
- Elsewhere, @HOST:LOCK/PID/TIME. The standard library gives no start time there, so TIME is a
  time at which the process was seen running, and LOCK names its life lock, if it has one.

A life lock shows that a process is alive without using a clock: the process locks one byte of a
file, and the system releases the lock when the process dies. All processes share one empty file, so
nothing is left to clean up.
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
GROUP, _FOREGROUND_GROUP, START_TIME = 2, 5, 19  # These are indexes into `stat_fields`.
# Matches both forms of an identity, as in "1f0c/4026531836/812/99120" and "@mac:/812/1700000000.5".
_IDENTITY = (
    r"(?s)(?:@(?P<host>[^:]*):(?P<lock>.*)|(?P<space>.+))"
    r"/(?P<pid>[0-9]{1,9})/(?P<time>[0-9]+(?:\.[0-9]+)?)"
)
# A process that started this much after an identity's TIME still counts as the same one. Windows
# reuses a pid soon. Other systems use every other pid first, and their clocks drift.
_START_TIME_TOLERANCE_SECONDS = 1 if sys.platform == "win32" else 60
_life_lock_name = ""
# The descriptors of the lock files in which this process has a lock, by inode. They are reused for
# checks, because closing any other descriptor for such a file would release the lock.
_life_lock_fds: dict[int, int] = {}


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


def host_key() -> str:
    """Names this host for as long as its processes live, even if the host is renamed meanwhile."""
    if sys.platform == "darwin":  # A Mac's name changes with its network.
        import subprocess

        command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
        return subprocess.run(command, capture_output=True, text=True).stdout or hostname()
    return pid_space() or hostname()


def read_system_file(path: str) -> str:
    """Read a file under /proc or /sys. Empty outside Linux, or if the file's process has gone."""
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
    """The identity of a running process, which no other will ever have. Empty if it has ended."""
    if not pid_space():
        return _identify_self(pid) if pid == os.getpid() else _identify_portably(pid)
    fields = stat_fields(pid)
    if not fields or fields[0] in "ZX":  # The process is gone, a zombie or dead.
        return ""
    return f"{pid_space()}/{pid}/{fields[START_TIME]}"


def identify_across_exec() -> str:
    """An identity of this process that stays true after an `exec`, which releases a life lock."""
    return (
        identify(os.getpid()) if pid_space() else f"@{hostname()}:/{os.getpid()}/{time.time():.3f}"
    )


@cache
def _identify_self(pid: int) -> str:
    """This is cached because a portable identity contains the time, and must not change."""
    return _identify_portably(pid)


def _identify_portably(pid: int) -> str:
    lock = _life_lock_name if pid == os.getpid() else ""
    return f"@{hostname()}:{lock}/{pid}/{time.time():.3f}" if exists(pid) else ""


def needs_life_lock() -> bool:
    """Whether this system lacks a fixed start time for each process.

    Linux and Windows have one. Elsewhere a start time may shift when the clock is set.
    """
    return sys.platform != "win32" and not pid_space()


def acquire_life_lock(path: str) -> None:
    """Take a life lock in the file at `path`. Call this before this process is first identified."""
    global _life_lock_name

    _life_lock_name = _lock_a_byte(path)


def is_running(identity: str) -> bool | None:
    """Whether the process with this identity still runs.

    None if we cannot tell, because it is on another host, in another pod or from another boot.
    """
    match = re.fullmatch(_IDENTITY, identity)
    if match and match["host"] is not None:
        return _is_running_portably(match)
    if not match or match["space"] != pid_space():
        return None
    return identify(int(match["pid"])) == identity


def is_running_here(identity: str) -> bool:
    """Like `is_running`, for a process that is known to be this host's, under whatever name."""
    if identity.startswith("@"):
        identity = f"@{hostname()}:{identity.partition(':')[2]}"
    return bool(is_running(identity))


def _is_running_portably(identity: re.Match[str]) -> bool | None:
    pid, is_locked = int(identity["pid"]), None
    if pid == os.getpid() and identity[0] == identify(pid):
        return True
    if identity["lock"] and sys.platform != "win32":
        is_locked = _is_life_lock_taken(identity["lock"])
        if is_locked:
            # The lock counts even if the host's name differs: a laptop's changes with the network.
            return True
    if identity["host"] != hostname():
        return None
    return is_locked is None and exists(pid) and _was_running_at(pid, float(identity["time"]))


def _was_running_at(pid: int, seen: float) -> bool:
    """Whether the process that now has this pid had started by `seen`, and has not ended."""
    # A session's recorder has only the standard library, so it cannot check and trusts the pid.
    if sys.flags.no_site:
        return True
    import psutil

    try:
        owner = psutil.Process(pid)
        is_zombie = sys.platform != "win32" and owner.status() == psutil.STATUS_ZOMBIE
        return not is_zombie and owner.create_time() <= seen + _START_TIME_TOLERANCE_SECONDS
    except (psutil.Error, OSError):
        return False


def is_self_or_ancestor(identity: str) -> bool:
    """Whether the identity names this process or one of its ancestors."""
    match = re.fullmatch(_IDENTITY, identity)
    if not match or int(match["pid"]) not in _self_and_ancestors(os.getpid()):
        return False
    is_same = is_running(identity)
    if is_same is None:
        # A portable identity with another host's name is accepted, since a host may be renamed.
        return match["host"] is not None
    return is_same


@cache
def _self_and_ancestors(pid: int) -> set[int]:
    import psutil

    return {pid, *(parent.pid for parent in psutil.Process(pid).parents())}


def exists(pid: int) -> bool:
    """Whether the pid is in use, or may be."""
    if sys.platform == "win32":  # On Windows, signal 0 would be Ctrl-C.
        from .windows import ProcessHandle

        return ProcessHandle(pid).is_alive()
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def group_if_in_foreground(pid: int) -> int | None:
    """The process's group, if that is its terminal's foreground group. Linux only."""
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


def windows_crash_name(exit_code: int | None) -> str | None:
    """The kind of crash that an exit code stands for on Windows, which has no signals."""
    if sys.platform == "win32":
        from .windows import CRASHES

        return CRASHES.get(exit_code)
    return None


def open_stdin_for_writing(identity: str) -> io.FileIO:
    """Open the pipe that is another local process's stdin, for writes that never block.

    Raises OSError if the process has ended, or outside Linux.
    """
    if not pid_space() or not is_running(identity):
        raise ProcessLookupError(identity)
    path = f"/proc/{identity.split('/')[-2]}/fd/0"
    return io.FileIO(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w")


def _lock_a_byte(path: str) -> str:
    """Lock a random byte of the file. Returns OFFSET:INODE:PATH, or "" if locking fails."""
    import fcntl

    offset = int.from_bytes(os.urandom(4), "big") >> 2
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        inode = os.fstat(fd).st_ino
        _life_lock_fds[inode] = fd
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
    except OSError:
        return ""
    return f"{offset}:{inode}:{path}"


def _is_life_lock_taken(name: str) -> bool | None:
    """Whether another process has this lock. None if we cannot tell, as when the file has gone."""
    try:
        offset, inode, path = name.split(":", 2)
        if os.stat(path).st_ino != int(inode):
            return None
        if int(inode) in _life_lock_fds:
            return _is_byte_locked(_life_lock_fds[int(inode)], int(offset))
        with open(path, "rb", buffering=0) as file:
            return _is_byte_locked(file.fileno(), int(offset))
    except (OSError, ValueError, OverflowError):
        return None


def _is_byte_locked(fd: int, offset: int) -> bool:
    import fcntl

    try:
        fcntl.lockf(fd, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, offset)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(fd, fcntl.LOCK_UN, 1, offset)
    return False
