"""Tells the recorder that the process is ending on purpose and, if possible, with what code.

The recorder is not the process's parent, and only recent versions of Linux give it the exit code.
"""

import atexit
import os
import sys
import threading
from contextlib import ExitStack, suppress
from types import FrameType

from ...._config.notices import never_raises
from ...._os.exit_status import write_status_at_exit
from ...events import INTERRUPTED, Leaving, LeavingWithStatusFile
from ..transport.channel import Channel
from .error_summary import summarize_error
from .stdlib import call_before


class ExitHooks:
    """The hooks that hear a process exit, or replace itself with another program."""

    def __init__(self, undo: ExitStack, channel: Channel, *, in_script: bool) -> None:
        self._channel = channel
        self._in_script = in_script
        # This is checked now, since a shell that the script opens later also sets `sys.ps1`.
        is_interactive = hasattr(sys, "ps1") or sys.flags.inspect
        self._script_frame = _outermost_frame() if in_script and not is_interactive else None
        self._requested_code: int | None = None
        announce_exit = never_raises(self._announce_exit)
        atexit.register(announce_exit)
        undo.callback(atexit.unregister, announce_exit)
        if in_script:
            call_before(undo, sys, "exit", self._note_code)
        else:
            call_before(undo, os, "_exit", self._before_abrupt_exit)
        for name in ("execv", "execve"):
            call_before(undo, os, name, self._before_exec, self._after_failed_exec)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():
            from multiprocessing.util import Finalize

            # The children that `multiprocessing` forks end with `os._exit`, and run only these
            # finalizers.
            undo.callback(Finalize(None, announce_exit, exitpriority=-100).cancel)

    def _note_code(self, code: object = None, /, *_: object, **__: object) -> None:
        """Note the code given to `sys.exit`. The program may yet catch the `SystemExit`."""
        self._requested_code = code % 256 if isinstance(code, int) else int(code is not None)

    def _before_abrupt_exit(self, *_: object, **__: object) -> None:
        if _is_parent_poller(threading.current_thread()):
            self._channel.event(Leaving(how="orphaned"))

    def _before_exec(self, *_: object, **__: object) -> None:
        self._channel.barrier(Leaving(how="exec"), settle=True)

    def _after_failed_exec(self) -> None:
        self._channel.barrier(Leaving(how=None))

    def _announce_exit(self) -> None:
        """The exit handler. Patches stay, since later handlers and finalizers may still print."""
        error = self._uncaught_error()
        code = 1 if error else self._exit_code()
        if error and isinstance(sys.last_value, KeyboardInterrupt):
            code = INTERRUPTED
        leaving = Leaving(how="exit", code=code, error=error)
        self._script_frame = None
        with ExitStack() as cleanup:
            if code is None and self._in_script and (path := _make_status_file(cleanup)):
                leaving = LeavingWithStatusFile(how="exit", path=path)
            self._channel.barrier(leaving, settle=True)
        self._channel.show_notices()

    def _uncaught_error(self) -> str | None:
        """A summary of the exception that ended a script, if one did."""
        uncaught = getattr(sys, "last_traceback", None)
        if uncaught and uncaught.tb_frame is self._script_frame:
            return summarize_error(sys.last_value)  # type: ignore[arg-type]
        return None

    def _exit_code(self) -> int | None:
        """The exit code, judged by the script's last instruction. None if it is unknown."""
        import opcode

        frame = self._script_frame
        if frame is None:
            return self._requested_code
        last_instruction = opcode.opname[frame.f_code.co_code[frame.f_lasti]]
        if last_instruction.startswith("RETURN"):
            return 0
        # After `raise SystemExit`, the code of an earlier `sys.exit` that was caught is stale.
        return None if last_instruction == "RAISE_VARARGS" else self._requested_code


def _make_status_file(cleanup: ExitStack) -> str | None:
    """A file that will get the exit code. The recorder must open it before `cleanup` deletes it."""
    import tempfile

    with suppress(OSError):
        fd, path = tempfile.mkstemp(prefix="consolelog-exit-")
        cleanup.callback(os.unlink, path)
        os.close(fd)
        if write_status_at_exit(path):
            return path
    return None


def _is_parent_poller(thread: threading.Thread) -> bool:
    """Whether this is ipykernel's thread that ends the kernel once its server has gone."""
    return type(thread).__module__ == "ipykernel.parentpoller"


def _outermost_frame() -> FrameType | None:
    """The script's top-level frame. At exit, it shows whether the script ran to its last line."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame and frame.f_back:
        frame = frame.f_back
    is_the_script = frame and frame.f_globals.get("__name__") in ("__main__", "runpy")
    return frame if is_the_script else None  # `sitecustomize` runs before the script begins.
