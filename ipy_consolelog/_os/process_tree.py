"""Finds all the processes of a local job, to name them or to end them.

Following parents alone would miss daemons and orphans. So the search also goes by a random tag in
the job's environment, and by POSIX session. psutil checks a process's start time before it sends a
signal, so a reused pid is safe.
"""

import contextlib
import os
import signal
import sys
import time

import psutil

TAG_VARIABLE = "IPY_CONSOLELOG_JOB_TAG"
_POLL_SECONDS = 0.05
# Give up killing after this long, since a process that waits on a dead disk survives SIGKILL.
_KILL_SECONDS = 10.0


def ask_tree_to_end(tag: str, roots: set[psutil.Process]) -> set[psutil.Process]:
    """Send SIGTERM to the job's processes, and return them."""
    members = _find_members(tag, roots)
    for member in sorted(members, key=_depth):
        with contextlib.suppress(psutil.Error):
            member.terminate()
            if sys.platform != "win32":
                member.send_signal(signal.SIGCONT)  # A paused process handles no signal.
    return members


def force_tree_to_end(tag: str, members: set[psutil.Process], grace_seconds: float) -> int:
    """Wait `grace_seconds` for the job's processes to end, then kill the rest and any new ones.

    Returns how many survived.
    """
    force_at = time.monotonic() + grace_seconds
    while members and time.monotonic() < force_at:
        time.sleep(_POLL_SECONDS)
        if not any(map(_is_alive, members)):
            members = _find_members(tag, members)
    while (members := _find_members(tag, members)) and time.monotonic() < force_at + _KILL_SECONDS:
        for member in sorted(members, key=_depth):
            with contextlib.suppress(psutil.Error):
                member.kill()
        time.sleep(_POLL_SECONDS)
    return len(members)


def name_descendants(pid: int, without: int | None) -> dict[int, str]:
    """By pid, the name of each live process below this one, except `without` and those above it."""
    names = {}
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
        left_out = [each for each in descendants if each.pid == without]
        left_out += left_out[0].parents() if left_out else []
        for each in filter(_is_alive, descendants):
            with contextlib.suppress(psutil.Error):
                if each not in left_out:
                    names[each.pid] = each.name()
    return names


def left_in_session(session: int | None, tag: str) -> list[int]:
    """The pids of the live processes in a job's POSIX session, once the job has ended.

    The session's id is a pid, which a stranger may have been given since. So the session counts
    only if a member has the job's tag, which is also how `ask_tree_to_end` would find it.
    """
    members, has_tag = [], False
    for pid in psutil.pids() if session and sys.platform != "win32" else ():
        with contextlib.suppress(psutil.Error, OSError):
            if _posix_session(pid) == session and _is_alive(member := psutil.Process(pid)):
                members.append(pid)
                has_tag = has_tag or member.environ().get(TAG_VARIABLE) == tag
    return members if has_tag else []


def _depth(member: psutil.Process) -> int:
    """The sort key that ends parents first, so that no shell goes on to its next command."""
    try:
        return len(member.parents())
    except psutil.Error:
        return 0


def _find_members(tag: str, seeds: set[psutil.Process]) -> set[psutil.Process]:
    """The living `seeds` and tagged processes, with all their descendants and session members."""
    members = set(filter(_is_alive, seeds))
    parent_and_session: dict[psutil.Process, tuple[int, int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            candidate = psutil.Process(pid)
            if pid != os.getpid() and _is_alive(candidate):
                parent_and_session[candidate] = candidate.ppid(), _posix_session(pid)
                if candidate.environ().get(TAG_VARIABLE) == tag:
                    members.add(candidate)
    while True:
        parents = {member.pid: _start_time(member) for member in members}
        sessions = {
            parent_and_session[member][1] for member in members if member in parent_and_session
        }
        found = {
            candidate
            for candidate, (parent, session) in parent_and_session.items()
            # Windows keeps a dead parent's pid, which a younger process may since have taken.
            if session in sessions or parents.get(parent, float("inf")) <= _start_time(candidate)
        }
        if found <= members:
            return members
        members |= found


def _posix_session(pid: int) -> int:
    """A process's session id. The job leads its own session, so only its processes share that."""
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
