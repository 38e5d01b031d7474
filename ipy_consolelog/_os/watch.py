"""Watches a process that is not our child, and gathers what the system knows about its end."""

import contextlib
import os
import re
import struct
import sys
import time

from . import process
from .fds import wait
from .system import IS_LINUX

_SAMPLE_SECONDS = 1.0
# A large process can take this long to end after Linux's out-of-memory killer has chosen it.
_OOM_KILL_SECONDS = 10.0
# A process that has closed its descriptors on its way out ends within this time.
_EXIT_SECONDS = 2.0
_MAX_PS_INTERVAL = 10.0
# These are indexes into `process.stat_fields`.
_FLAGS, _RESIDENT_PAGES, _EXIT_STATUS = 6, 21, 49
# These are Linux's constants PF_EXITING, PIDFD_GET_INFO and PIDFD_INFO_EXIT.
_EXITING = 4
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 8


class ProcessWatch:
    """Follows one process: whether it is alive, how much memory it uses, and how it ended."""

    def __init__(self, pid: int, identity: str) -> None:
        self._pid = pid
        # Checking a portable identity needs psutil, which a session's recorder cannot import.
        self._identity = identity if process.pid_space() else ""
        if sys.platform == "win32":
            from .windows import ProcessHandle

            self._handle = ProcessHandle(pid)
        self.memory_mb: int | None = None
        self.pidfd = _open_pidfd(pid)  # A pidfd becomes readable as soon as its process ends.
        if self.pidfd is not None and self._identity and process.is_running(identity) is False:
            os.close(self.pidfd)  # The process has ended, and the pid may be another's by now.
            self.pidfd = None
        self._oom_file = _find_oom_counter(pid)
        self._oom_kills = self._count_oom_kills()
        self._oom_seen: float | None = None
        self._last_sample = self._next_ps = 0.0
        self._ps_interval = 0.01

    @property
    def is_exact(self) -> bool:
        """Whether an end is seen at once. If not, a zombie may seem to be alive."""
        return bool(process.pid_space())

    def is_alive(self, *, suspect_exit: bool = False) -> bool:
        """Whether the process has not ended.

        Pass `suspect_exit` when there is reason to think that it has. Outside Linux, `ps` is then
        run to find out whether it is a zombie.
        """
        if self.pidfd is not None:
            return not wait(0, [self.pidfd])
        if self._identity:
            return process.is_running(self._identity) is not False
        return process.exists(self._pid) and not (
            suspect_exit and self._has_ended_by_occasional_ps()
        )

    def is_alive_and_not_exiting(self) -> bool:
        """Whether the process is certainly alive, and is not in the middle of exiting."""
        if not self.is_exact:
            return sys.platform != "win32" and all(map(self._is_alive_after, (0.01, 0.1, 0.5)))
        fields = process.stat_fields(self._pid)
        return bool(fields) and not int(fields[_FLAGS]) & _EXITING and self.is_alive()

    def sample(self) -> None:
        """Note the process's memory use and any out-of-memory kill, at most once a second."""
        if time.monotonic() - self._last_sample < _SAMPLE_SECONDS:
            return
        self._last_sample = time.monotonic()
        fields = process.stat_fields(self._pid)
        if fields and (pages := int(fields[_RESIDENT_PAGES])):
            self.memory_mb = round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
        # A program that has only just started shows no memory yet, so sample it again soon.
        if fields and not self.memory_mb:
            self._last_sample = 0.0
        self._look_for_oom_kill()

    def saw_oom_kill(self) -> bool:
        """Whether the process's cgroup has just had an out-of-memory kill."""
        self._look_for_oom_kill()
        return self._oom_seen is not None and time.monotonic() - self._oom_seen < _OOM_KILL_SECONDS

    def exit_code(self) -> int | None:
        """The exit code, negative for a signal. None where the system tells only the parent."""
        if sys.platform == "win32":
            return self._handle.exit_code(_EXIT_SECONDS)
        fields = process.stat_fields(self._pid)
        is_same = fields and self._identity.endswith(f"/{fields[process.START_TIME]}")
        if is_same and fields[0] == "Z":
            return os.waitstatus_to_exitcode(int(fields[_EXIT_STATUS]))
        return self._exit_code_after_reaping()

    def _has_ended_by_occasional_ps(self) -> bool:
        """Ask `ps`, at growing intervals, since a process may be suspect for long after an exec."""
        if sys.platform == "win32" or time.monotonic() < self._next_ps:
            return False
        self._ps_interval = min(2 * self._ps_interval, _MAX_PS_INTERVAL)
        self._next_ps = time.monotonic() + self._ps_interval
        return _has_ended_by_ps(self._pid)

    def _is_alive_after(self, pause: float) -> bool:
        """Check after a pause, since a process that is exiting may not be marked so at once."""
        time.sleep(pause)
        return process.exists(self._pid) and not _has_ended_by_ps(self._pid)

    def _exit_code_after_reaping(self) -> int | None:
        """The code of a process that its parent has collected. It needs Linux 6.15."""
        if self.pidfd is None:
            return None
        import fcntl

        try:
            info = fcntl.ioctl(self.pidfd, _PIDFD_GET_INFO, struct.pack("Q56x", _PIDFD_INFO_EXIT))
        except OSError:
            return None
        filled_fields, status = struct.unpack("Q52xi", info)
        return os.waitstatus_to_exitcode(status) if filled_fields & _PIDFD_INFO_EXIT else None

    def _look_for_oom_kill(self) -> None:
        kills = self._count_oom_kills()
        if kills > self._oom_kills:
            self._oom_kills, self._oom_seen = kills, time.monotonic()

    def _count_oom_kills(self) -> int:
        match = re.search(r"^oom_kill (\d+)", process.read_system_file(self._oom_file), re.M)
        return int(match[1]) if match else 0


def _has_ended_by_ps(pid: int) -> bool:
    import subprocess

    with contextlib.suppress(OSError):
        ps = subprocess.run(["/bin/ps", "-o", "stat=", "-p", str(pid)], capture_output=True)
        return re.search(b"[ZE]", ps.stdout) is not None  # Z is a zombie, and E is exiting.
    return False


def _open_pidfd(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid) if IS_LINUX else None
    except (AttributeError, OSError):
        return None


def _find_oom_counter(pid: int) -> str:
    """The file that counts out-of-memory kills in the process's cgroup (v1 or v2), or ""."""
    candidates = []
    for line in process.read_system_file(f"/proc/{pid}/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        # A container may see its own group as the root, whatever name it has outside.
        for folder in (group, ""):
            if "memory" in controllers.split(","):
                candidates.append(f"/sys/fs/cgroup/memory{folder}/memory.oom_control")
            elif not controllers:
                candidates.append(f"/sys/fs/cgroup{folder}/memory.events")
    return next(filter(os.path.exists, candidates), "")
