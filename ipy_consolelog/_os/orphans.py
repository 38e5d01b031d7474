"""Keeps our detached processes from a program that adopts orphans: a subreaper, or PID 1.

Such a program may wait until it has no child left, and ours would outlast it. Linux only.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from . import process
from .interruptions import ignoring
from .system import IS_LINUX

_SET_SUBREAPER, _GET_SUBREAPER = 36, 37
# Each gives the options of a call that would take any child, and None for other calls.
_WAITS: dict[str, Callable[..., int | None]] = {
    "wait": lambda: 0,
    "wait3": lambda options: options,
    "wait4": lambda pid, options: options if pid == -1 else None,
    "waitpid": lambda pid, options: options if pid == -1 else None,
    "waitid": lambda idtype, _, options: options if idtype == os.P_ALL else None,
}
_groups: set[int] = set()  # Each holds one adopted process of ours.
_has_wrapped_waits = False


@contextlib.contextmanager
def passed_over() -> Iterator[None]:
    """For a moment, let orphans go past a subreaper. Nothing can do that for PID 1."""
    was_subreaper = False
    if IS_LINUX:
        with contextlib.suppress(ImportError, AttributeError):
            import ctypes

            prctl, flag = ctypes.CDLL(None).prctl, ctypes.c_int()
            prctl(_GET_SUBREAPER, ctypes.byref(flag))
            was_subreaper = bool(flag.value)
    try:
        if was_subreaper:
            prctl(_SET_SUBREAPER, ctypes.c_ulong(0))
        yield
    finally:
        if was_subreaper:
            prctl(_SET_SUBREAPER, ctypes.c_ulong(1))


def hide_if_adopted(group: int) -> None:
    """Have `os.wait` and its kin overlook this group. That lasts, since it may outlive a log."""
    global _has_wrapped_waits
    if not IS_LINUX or not _has_child_in(group):
        return
    _groups.add(group)
    if not _has_wrapped_waits:
        _has_wrapped_waits = True
        for name, options_of in _WAITS.items():
            setattr(os, name, _overlooking_ours(getattr(os, name), options_of))


def _overlooking_ours(
    wait: Callable[..., Any], options_of: Callable[..., int | None]
) -> Callable[..., Any]:
    @wraps(wait)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        with ignoring(TypeError):  # The real function will say what is wrong.
            if (options := options_of(*args, **kwargs)) is not None:
                _await_programs_child(options)
        return wait(*args, **kwargs)

    wrapped.__module__ = "os"  # So that it is still pickled by name.
    return wrapped


def _await_programs_child(options: int) -> None:
    """Wait as the call would, but collect only processes of ours."""
    while ours := set(filter(_has_child_in, list(_groups))):
        if _count_children() == len(ours):
            raise ChildProcessError(errno.ECHILD, os.strerror(errno.ECHILD))
        child = _waitid(os.P_ALL, 0, options | os.WEXITED | os.WNOWAIT)
        with ignoring(ProcessLookupError, ChildProcessError):  # Another thread has collected it.
            if child is None or os.getpgid(child.si_pid) not in ours:
                return
            _waitid(os.P_PID, child.si_pid, options & ~os.WNOWAIT | os.WEXITED | os.WNOHANG)


def _has_child_in(group: int) -> bool:
    with ignoring(ChildProcessError):
        _waitid(os.P_PGID, group, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return True
    _groups.discard(group)
    return False


def _count_children() -> int | None:
    with ignoring(OSError):
        own = os.readlink("/proc/self")  # Not `getpid`, if /proc is an outer namespace's.
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return sum(process.stat_fields(pid)[1:2] == [own] for pid in pids)
    return None


if IS_LINUX:
    from posix import waitid as _waitid
