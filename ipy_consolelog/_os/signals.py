"""Signal handlers, ours and those that the program or its libraries already have."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable

from .system import IS_LINUX


def outlast_shutdown() -> None:
    """Slurm and systemd signal every process at once, and the last words come after that."""
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        with contextlib.suppress(OSError):
            os.setsid()


def on_notification(listener: Callable[[], None]) -> None:
    """Call `listener` when another process calls `notify`. Not for the user's own process."""
    if sys.platform != "win32":
        signal.signal(signal.SIGURG, lambda *_: listener())


def notify(pid: int) -> None:
    """SIGURG is ignored by default, so it cannot harm a process that is not listening yet."""
    if sys.platform != "win32":
        os.kill(pid, signal.SIGURG)


def native_handler(name: str) -> int | None:
    """Its address: 0 for none, None if unknown. `getsignal` misses those that C code installs."""
    try:
        import ctypes

        get = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
        return int(get(getattr(signal, name)))
    except (ImportError, AttributeError):
        return None


def notify_when_closed(pipe: int, listener: Callable[[], None]) -> Callable[[], None]:
    """Have SIGURG call `listener` when the last writer goes. Returns a function that undoes it.

    That signal is ignored by default, so a late one is harmless. Nothing is set up outside Linux,
    off the main thread, or where the program has a use of its own for the signal.
    """
    if not IS_LINUX or native_handler("SIGURG"):
        return lambda: None
    import fcntl

    def handle(*_: object) -> None:
        listener()

    def undo() -> None:
        # Python still reports our handler after C code has put its own in place.
        if signal.getsignal(signal.SIGURG) is handle and native_handler("SIGURG") == installed:
            with contextlib.suppress(ValueError):  # Not the main thread: it stays, and is inert.
                signal.signal(signal.SIGURG, signal.SIG_DFL)

    with contextlib.suppress(ValueError, OSError):
        signal.signal(signal.SIGURG, handle)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    installed = native_handler("SIGURG")
    return undo
