"""Our warnings. They go straight to stderr: `logging` and `warnings` belong to the user."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import ParamSpec

from .._os.conventions import abbreviate_home
from .._os.interruptions import ignoring, reraise_if_from_handler
from .shell import find_shell, is_kernel

_P = ParamSpec("_P")

_held: dict[object, list[str]] = {}  # The newest holder gets the warnings.
_has_reported_bug = False


def warn(message: str) -> None:
    if holders := list(_held.values()):
        holders[-1].append(message)
        return
    with ignoring(Exception):  # Stderr may be None, closed or broken.
        if is_kernel(find_shell()):
            message = abbreviate_home(message)
        sys.stderr.write(printable(f"ipy_consolelog: {message}\n", sys.stderr))
        sys.stderr.flush()


def warn_in_server_log(message: str) -> None:
    """Warn through the kernel's own logger, which writes to its server's terminal."""
    with ignoring(Exception):
        find_shell().kernel.log.warning("ipy_consolelog: %s", message)


def printable(text: str, stream: object) -> str:
    """The text with whatever the stream cannot encode spelled as escapes."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


@contextlib.contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Collect warnings, for a kernel that has no cell to show them in yet."""
    holder = object()
    try:
        yield _held.setdefault(holder, [])
    finally:
        del _held[holder]


def never_raises(function: Callable[_P, object]) -> Callable[_P, None]:
    """For our code that the user's program calls: a bug in it is one warning, not an error."""

    @wraps(function)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> None:
        global _has_reported_bug
        try:
            function(*args, **kwargs)
        except Exception as error:
            reraise_if_from_handler(error)
            if not _has_reported_bug:
                _has_reported_bug = True
                warn(f"some output could not be logged ({error!r}). Please report this bug.")

    return guarded
