"""Installs this package's signal handlers, without disturbing those that the program has."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable

from .system import IS_LINUX


def ignore_termination_signals() -> None:
    """Ignore the signals that end a program, and leave the program's POSIX session.

    Slurm and systemd signal every process at once, and a recorder must still be there for what the
    program prints after that.
    """
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        with contextlib.suppress(OSError):
            os.setsid()


def on_notification(listener: Callable[[], None]) -> None:
    """Call `listener` when another process calls `notify`. Never use this in the user's process."""
    if sys.platform != "win32":
        signal.signal(signal.SIGURG, lambda *_: listener())


def on_termination(listener: Callable[[], None]) -> None:
    """Call `listener` on SIGTERM, instead of ending. Never use this in the user's process."""
    if sys.platform != "win32":
        signal.signal(signal.SIGTERM, lambda *_: listener())


def notify(pid: int) -> None:
    """Wake a process with SIGURG, which is ignored by default and so is safe to send too early."""
    if sys.platform != "win32":
        os.kill(pid, signal.SIGURG)


def native_handler(name: str) -> int | None:
    """The address of the named signal's C handler: 0 if it has none, and None if we cannot tell.

    `signal.getsignal` misses the handlers that C code installs.
    """
    try:
        import ctypes

        get = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
        return int(get(getattr(signal, name)))
    except (ImportError, AttributeError):
        return None


def notify_when_closed(pipe: int, listener: Callable[[], None]) -> Callable[[], None]:
    """Call `listener` when the pipe's last writer closes it. Returns a function that undoes this.

    Linux reports the close by SIGURG, which is ignored by default, so a late one is harmless.
    Nothing is set up outside Linux, off the main thread, or if the program handles SIGURG itself.
    """
    if not IS_LINUX or native_handler("SIGURG"):
        return lambda: None
    import fcntl

    def handle(*_: object) -> None:
        listener()

    def undo() -> None:
        # Python still reports our handler after C code has put its own in place.
        if signal.getsignal(signal.SIGURG) is handle and native_handler("SIGURG") == installed:
            # Off the main thread the handler cannot be removed. It stays, and does no harm.
            with contextlib.suppress(ValueError):
                signal.signal(signal.SIGURG, signal.SIG_DFL)

    with contextlib.suppress(ValueError, OSError):
        signal.signal(signal.SIGURG, handle)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    installed = native_handler("SIGURG")
    return undo
