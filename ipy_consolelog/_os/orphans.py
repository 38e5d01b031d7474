"""Hides our detached processes from a program that adopts orphans: a subreaper, or PID 1.

Such a program may wait until it has no child left. It would wait for ever if it had adopted its own
recorder, which in turn waits for the program to end. Linux only.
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
# Each function takes the arguments of the `os` function of that name. It returns the call's options
# if the call would accept any child, and otherwise None.
_WAITS: dict[str, Callable[..., int | None]] = {
    "wait": lambda: 0,
    "wait3": lambda options: options,
    "wait4": lambda pid, options: options if pid == -1 else None,
    "waitpid": lambda pid, options: options if pid == -1 else None,
    "waitid": lambda idtype, _, options: options if idtype == os.P_ALL else None,
}
# These are process groups, each with one process of this package that the program has adopted.
_adopted_groups: set[int] = set()
_has_wrapped_waits = False


@contextlib.contextmanager
def adoption_suspended() -> Iterator[None]:
    """Within this block, a subreaper adopts no orphans. Nothing can stop PID 1 from adopting."""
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
    """If this process has adopted the group, make `os.wait` and the like ignore the group.

    The patch is never undone, since the adopted process may outlive a recording.
    """
    global _has_wrapped_waits
    if not IS_LINUX or not _has_child_in(group):
        return
    _adopted_groups.add(group)
    if not _has_wrapped_waits:
        _has_wrapped_waits = True
        for name, options_of in _WAITS.items():
            setattr(os, name, _ignoring_adopted(getattr(os, name), options_of))


def _ignoring_adopted(
    wait: Callable[..., Any], options_of: Callable[..., int | None]
) -> Callable[..., Any]:
    """Wrap one of `os`'s wait functions, so that it sees only the program's own children."""

    @wraps(wait)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        with ignoring(TypeError):  # The real function will say what is wrong.
            if (options := options_of(*args, **kwargs)) is not None:
                _wait_for_own_child_of_program(options)
        return wait(*args, **kwargs)

    wrapped.__module__ = "os"  # The function must still be pickled by its name in `os`.
    return wrapped


def _wait_for_own_child_of_program(options: int) -> None:
    """Wait as the program's call would, collecting any adopted process that ends meanwhile.

    A child of the program's own is left for the real call to collect. Raises ChildProcessError, as
    that call would, if only adopted processes remain.
    """
    while adopted := set(filter(_has_child_in, list(_adopted_groups))):
        if _count_children() == len(adopted):
            raise ChildProcessError(errno.ECHILD, os.strerror(errno.ECHILD))
        child = _waitid(os.P_ALL, 0, options | os.WEXITED | os.WNOWAIT)
        # Another thread may have collected the child.
        with ignoring(ProcessLookupError, ChildProcessError):
            if child is None or os.getpgid(child.si_pid) not in adopted:
                return
            _waitid(os.P_PID, child.si_pid, options & ~os.WNOWAIT | os.WEXITED | os.WNOHANG)


def _has_child_in(group: int) -> bool:
    """Whether this process has a child in the group. If not, the group is forgotten."""
    with ignoring(ChildProcessError):
        _waitid(os.P_PGID, group, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return True
    _adopted_groups.discard(group)
    return False


def _count_children() -> int | None:
    with ignoring(OSError):
        # This differs from `os.getpid()` if /proc belongs to an outer pid namespace.
        own = os.readlink("/proc/self")
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return sum(process.stat_fields(pid)[1:2] == [own] for pid in pids)
    return None


if IS_LINUX:
    from posix import waitid as _waitid
