"""Finds and ends all of a job's processes.

Parentage alone misses daemons and orphans, so the search also goes by a random tag in the job's
environment, and by session. psutil checks a process's start time before it signals, so a reused
pid is safe.
"""

import contextlib
import os
import signal
import sys
import time

import psutil

TAG_VARIABLE = "IPY_CONSOLELOG_JOB_TAG"
_POLL_SECONDS = 0.05
# A process that waits on a dead disk outlasts even SIGKILL.
_KILL_SECONDS = 10.0


def ask_tree_to_end(tag: str, roots: set[psutil.Process]) -> set[psutil.Process]:
    """Send SIGTERM to the job's processes, and return them."""
    members = _find(tag, roots)
    for member in sorted(members, key=_depth):
        with contextlib.suppress(psutil.Error):
            member.terminate()
            if sys.platform != "win32":
                member.send_signal(signal.SIGCONT)  # A paused process handles no signal.
    return members


def force_tree_to_end(tag: str, members: set[psutil.Process], grace_seconds: float) -> int:
    """Kill those that are left after that long, and any new ones. Returns how many survived."""
    force_at = time.monotonic() + grace_seconds
    while members and time.monotonic() < force_at:
        time.sleep(_POLL_SECONDS)
        if not any(map(_is_alive, members)):
            members = _find(tag, members)
    while (members := _find(tag, members)) and time.monotonic() < force_at + _KILL_SECONDS:
        for member in sorted(members, key=_depth):
            with contextlib.suppress(psutil.Error):
                member.kill()
        time.sleep(_POLL_SECONDS)
    return len(members)


def _depth(member: psutil.Process) -> int:
    """Parents are ended first, since a shell that outlived its command would run the next."""
    try:
        return len(member.parents())
    except psutil.Error:
        return 0


def _find(tag: str, known: set[psutil.Process]) -> set[psutil.Process]:
    members = set(filter(_is_alive, known))
    kin: dict[psutil.Process, tuple[int, int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            candidate = psutil.Process(pid)
            if pid != os.getpid() and _is_alive(candidate):
                kin[candidate] = candidate.ppid(), _session(pid)
                if candidate.environ().get(TAG_VARIABLE) == tag:
                    members.add(candidate)
    while True:
        parents = {member.pid: _start_time(member) for member in members}
        sessions = {kin[member][1] for member in members if member in kin}
        found = {
            candidate
            for candidate, (parent, session) in kin.items()
            # Windows keeps a dead parent's pid, which a younger process may since have taken.
            if session in sessions or parents.get(parent, float("inf")) <= _start_time(candidate)
        }
        if found <= members:
            return members
        members |= found


def _session(pid: int) -> int:
    """The job leads a session of its own, so nothing outside it shares one with a member."""
    if sys.platform == "win32":
        return pid
    return os.getsid(pid)


def _start_time(member: psutil.Process) -> float:
    try:
        return member.create_time()
    except psutil.Error:
        return 0.0


def _is_alive(member: psutil.Process) -> bool:
    try:
        return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
