"""Has faulthandler send a crash's Python stack to the recorder, if nothing else handles crashes."""

import faulthandler
import os
import sys
import weakref

from ...._os.fds import OwnedDescriptors
from ...._os.signals import native_handler

_SIGNALS = ("SIGSEGV", "SIGFPE", "SIGABRT", "SIGBUS", "SIGILL")
# Python 3.14 adds the C stack, whose thirty lines would bury the program's last output.
_NO_C_STACK = {"c_stack": False} if sys.version_info >= (3, 14) else {}


class _Destination:
    """The file object that faulthandler is given.

    faulthandler keeps a reference to it for as long as it would write there. So once this object
    has been collected, the program has disabled faulthandler or pointed it elsewhere.
    """

    def __init__(self, fd: int) -> None:
        self._fd = fd

    def fileno(self) -> int:
        return self._fd


class CrashStacks:
    """faulthandler, enabled with a pipe to the recorder as its file."""

    def __init__(self, fd: int) -> None:
        """Enable faulthandler, and take ownership of `fd`. Check `are_available` first."""
        destination = _Destination(fd)
        self._owned = OwnedDescriptors()
        self._fd = self._owned.add(fd)
        self._close = weakref.finalize(destination, self._owned.close)
        self._close.atexit = False
        faulthandler.enable(file=destination, all_threads=True, **_NO_C_STACK)
        self._handlers = _native_handlers()

    @staticmethod
    def are_available() -> bool:
        # A JVM or Julia handles SIGSEGV in normal running, and dies if another handler runs first.
        return not faulthandler.is_enabled() and _native_handlers() == [0] * len(_SIGNALS)

    def stop(self) -> None:
        if not self._close.alive:  # The user has taken faulthandler over, or turned it off.
            return
        if _native_handlers() == self._handlers:
            faulthandler.disable()
        elif self._fd in self._owned:
            # Disabling faulthandler would also remove the handler that a library has installed
            # since. So it stays enabled, and writes to the null device.
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), self._fd, inheritable=False)
            self._owned.add(self._fd)


def _native_handlers() -> list[int | None]:
    return [native_handler(name) for name in _SIGNALS]
