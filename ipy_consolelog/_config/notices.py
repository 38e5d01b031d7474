"""This package's warnings. They go straight to stderr: `logging` and `warnings` are the user's."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import ParamSpec

from .._os.conventions import abbreviate_home
from .._os.interruptions import ignoring, reraise_if_from_handler
from .shell import find_shell, is_kernel

_P = ParamSpec("_P")

# These are the lists of the active `collect_warnings` blocks. The newest one gets each warning.
_collectors: dict[object, list[str]] = {}
_has_reported_bug = False


def warn(message: str) -> None:
    """Show a one-line warning, unless warnings are being collected. This never raises."""
    if collectors := list(_collectors.values()):
        collectors[-1].append(message)
        return
    with ignoring(Exception):  # Stderr may be None, closed or broken.
        if is_kernel(find_shell()):
            message = abbreviate_home(message)
        sys.stderr.write(printable(f"ipy_consolelog: {message}\n", sys.stderr))
        sys.stderr.flush()


def warn_in_server_log(message: str) -> None:
    """Warn through the kernel's own logger, which writes to its server's terminal."""
    if not is_kernel(find_shell()):  # This is the server itself.
        warn(message)
        return
    with ignoring(Exception):
        find_shell().kernel.log.warning("ipy_consolelog: %s", message)


def printable(text: str, stream: object) -> str:
    """The text with whatever the stream cannot encode spelled as escapes."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


@contextlib.contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather warnings in a list instead of showing them, as when a kernel has no cell yet."""
    key = object()
    try:
        yield _collectors.setdefault(key, [])
    finally:
        del _collectors[key]


def never_raises(function: Callable[_P, object]) -> Callable[_P, None]:
    """Decorate a function that the user's program calls, so that a bug in it raises nothing.

    Only the first such bug in a process is reported, as a warning.
    """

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
