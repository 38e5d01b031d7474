"""Watches a process from outside, and gathers what the system knows of its end."""

import contextlib
import os
import re
import struct
import sys
import time

from . import process
from .system import IS_LINUX
from .waiting import wait

_SAMPLE_SECONDS = 1.0
# A large process can take this long to go once the kernel has chosen to kill it.
_OOM_KILL_SECONDS = 10.0
_EXIT_SECONDS = 2.0  # From closing its descriptors until it has ended, at most.
_LONGEST_PS_PAUSE = 10.0
_FLAGS, _RESIDENT_PAGES, _EXIT_STATUS = 6, 21, 49
_EXITING = 4
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 8


class ProcessWatch:
    def __init__(self, pid: int, identity: str) -> None:
        self._pid = pid
        self._identity = identity if process.pid_space() else ""  # Others need psutil.
        if sys.platform == "win32":
            from .windows import ProcessHandle

            self._handle = ProcessHandle(pid)
        self.memory_mb: int | None = None
        self.pidfd = _open_pidfd(pid)  # Readable as soon as the process ends.
        if self.pidfd is not None and self._identity and process.is_running(identity) is False:
            os.close(self.pidfd)  # It has ended already, and the pid may be another's by now.
            self.pidfd = None
        self._oom_file = _find_oom_counter(pid)
        self._oom_kills = self._count_oom_kills()
        self._oom_seen: float | None = None
        self._sampled = self._next_ps = 0.0
        self._ps_pause = 0.01

    @property
    def is_exact(self) -> bool:
        """Otherwise a process that has ended may seem alive until its parent collects it."""
        return bool(process.pid_space())

    def is_alive(self, *, is_in_doubt: bool = False) -> bool:
        """With `is_in_doubt`, it is worth some cost to find a process that nobody has collected."""
        if self.pidfd is not None:
            return not wait(0, [self.pidfd])
        if self._identity:
            return process.is_running(self._identity) is not False
        return process.exists(self._pid) and not (is_in_doubt and self._is_found_ended())

    def is_staying(self) -> bool:
        """Whether it is known to be alive, and not on its way out."""
        if not self.is_exact:
            return sys.platform != "win32" and all(map(self._is_there_after, (0.01, 0.1, 0.5)))
        fields = process.stat_fields(self._pid)
        return bool(fields) and not int(fields[_FLAGS]) & _EXITING and self.is_alive()

    def sample(self) -> None:
        if time.monotonic() - self._sampled < _SAMPLE_SECONDS:
            return
        self._sampled = time.monotonic()
        fields = process.stat_fields(self._pid)
        if fields and (pages := int(fields[_RESIDENT_PAGES])):
            self.memory_mb = round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
        if fields and not self.memory_mb:  # A program that has only just begun holds nothing yet.
            self._sampled = 0.0
        self._look_for_oom_kill()

    def saw_oom_kill(self) -> bool:
        """Whether the kernel has just killed something in the process's cgroup for its memory."""
        self._look_for_oom_kill()
        return self._oom_seen is not None and time.monotonic() - self._oom_seen < _OOM_KILL_SECONDS

    def exit_code(self) -> int | None:
        """Negative for a signal. We are not the parent, so only some systems will say."""
        if sys.platform == "win32":
            return self._handle.exit_code(_EXIT_SECONDS)
        fields = process.stat_fields(self._pid)
        is_same = fields and self._identity.endswith(f"/{fields[process.START_TIME]}")
        if is_same and fields[0] == "Z":
            return os.waitstatus_to_exitcode(int(fields[_EXIT_STATUS]))
        return self._exit_code_after_reaping()

    def _is_found_ended(self) -> bool:
        """Asked less and less often, since the doubt may last: after an exec, say."""
        if sys.platform == "win32" or time.monotonic() < self._next_ps:
            return False
        self._ps_pause = min(2 * self._ps_pause, _LONGEST_PS_PAUSE)
        self._next_ps = time.monotonic() + self._ps_pause
        return _has_ended_by_ps(self._pid)

    def _is_there_after(self, pause: float) -> bool:
        """A process that is on its way out may not be marked so at once."""
        time.sleep(pause)
        return process.exists(self._pid) and not _has_ended_by_ps(self._pid)

    def _exit_code_after_reaping(self) -> int | None:
        """Linux keeps it with the pidfd from version 6.15."""
        if self.pidfd is None:
            return None
        import fcntl

        try:
            info = fcntl.ioctl(self.pidfd, _PIDFD_GET_INFO, struct.pack("Q56x", _PIDFD_INFO_EXIT))
        except OSError:
            return None
        known, status = struct.unpack("Q52xi", info)
        return os.waitstatus_to_exitcode(status) if known & _PIDFD_INFO_EXIT else None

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
        asked = subprocess.run(["/bin/ps", "-o", "stat=", "-p", str(pid)], capture_output=True)
        return re.search(b"[ZE]", asked.stdout) is not None  # A zombie, or exiting.
    return False


def _open_pidfd(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid) if IS_LINUX else None
    except (AttributeError, OSError):
        return None


def _find_oom_counter(pid: int) -> str:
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
