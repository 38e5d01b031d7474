"""Lets one of our processes wait for another as a shell, which needs a hundredth of its memory.

The process that is waited for holds a FIFO open. The one that waits replaces itself with a shell
that reads the FIFO. When the holder lets go or dies, the read ends, and the shell replaces itself
with a command. The pid stays the same throughout, and nothing polls.

Windows has neither FIFOs nor `exec`, so there these functions do nothing.
"""

import contextlib
import os
import sys

NOTIFIED = "notified"  # This is added to the command if SIGTERM or `signals.notify` woke it.
_SCRIPT = f"""trap '' HUP INT QUIT; trap 'exec "$@" {NOTIFIED}' TERM URG; read _; exec "$@" """


def hold_fifo(earlier: str) -> str:
    """Hold a FIFO as stdout, which stays open during hibernation. Returns its path, or "".

    The `earlier` FIFO is kept if this process still holds it. A new one is made in the temporary
    folder, since a shared disk may not allow FIFOs and a backup may block on them.
    """
    if sys.platform != "win32":
        import tempfile

        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(1), os.stat(earlier)):
                return earlier
        with contextlib.suppress(OSError):
            path = os.path.join(tempfile.gettempdir(), f"consolelog-{os.urandom(12).hex()}")
            os.mkfifo(path, 0o600)
            _replace_stdout(path)
            return path
    return ""


def delete_fifo(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def release_fifo() -> None:
    """Wake whoever waits on the FIFO that this process holds."""
    if sys.platform != "win32":
        _replace_stdout(os.devnull)


def hibernate(fifo: str, command: list[str]) -> None:
    """Run `command` in place of this process, once nobody holds the FIFO.

    This returns only if it cannot wait that way, as when nobody holds the FIFO now.
    """
    if sys.platform != "win32":
        with contextlib.suppress(OSError), open(fifo, "rb", 0, opener=_open_at_once) as reader:
            if reader.read(1) is None:  # Without a holder, the read would give the end of the file.
                os.set_blocking(reader.fileno(), True)
                os.dup2(reader.fileno(), 0)
                os.execv("/bin/sh", ["/bin/sh", "-c", _SCRIPT, "consolelog-waiting", *command])


def _open_at_once(path: str, flags: int) -> int:
    assert sys.platform != "win32"
    return os.open(path, flags | os.O_NONBLOCK)


def _replace_stdout(path: str) -> None:
    fd = os.open(path, os.O_RDWR)
    os.dup2(fd, 1)
    os.close(fd)
