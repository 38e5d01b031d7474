"""A command's surroundings: where it prints, and which session it runs in.

Every command imports this module, so what only some of them need is imported where it is used.
"""

from __future__ import annotations

import errno
import os
import re
import sys
from typing import TYPE_CHECKING, TextIO

from ..._config.notices import printable
from ..._os import process
from ..._os.conventions import join_command
from ..._os.fds import wait

if TYPE_CHECKING:
    from ..._store.queries.log import Log

INTERRUPTED = 130  # 128 + SIGINT, which is how a shell reports Ctrl-C.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_NEEDS_SHELL = re.compile(r"[^\w@%+:,./-]")


def one_line(text: str) -> str:
    """Replace control characters, so that a command or a cluster's message is safe to print."""
    return _CONTROL.sub(" ", text).strip()


class Console:
    """The surroundings of a command that is typed in a shell.

    The commands are the same in a shell and in IPython. All that differs is in this class and in
    its subclass `MagicConsole`.
    """

    program = "jupyter consolelog"  # What our messages tell the user to type.
    server_option = ""  # The `--server URL` that this command was given.
    has_live_view = False  # Whether a command can return a job or log for a notebook to display.
    is_magic = False
    is_whole_cell = False  # Whether the cell that runs this command does no work besides.
    cell: str | None = None  # The body of a `%%consolelog` cell.
    request: str | None = None  # The id of the kernel's request that is running this command.
    submitted: object = None  # The job that this command started.

    def __init__(self, out: TextIO) -> None:
        self.out = out

    def write(self, text: str) -> None:
        """Print a command's result, such as a log's text."""
        _write(self.out, text)

    def say(self, message: str) -> None:
        """Print a message on stderr, where it does not mix with the result."""
        _write(sys.stderr, one_line(message) + "\n")

    def command(self, name: str, *arguments: str) -> str:
        """Return what to type for another command about the same runs as this one."""
        parts = (self.program, name, self.server_option, join_command(list(arguments)))
        return " ".join(filter(None, parts))

    def width(self) -> int | None:
        """Return the screen's width, or None for a pipe or file, where nothing should be cut."""
        import shutil

        is_on_screen = self.has_live_view or (self.out is not None and self.out.isatty())
        return shutil.get_terminal_size((110, 24)).columns if is_on_screen else None

    def descriptor(self) -> int | None:
        """Return the file descriptor that results are written to, if there is one."""
        try:
            return None if self.has_live_view else self.out.fileno()
        except (AttributeError, OSError, ValueError):
            return None

    def raise_if_pipe_closed(self) -> None:
        """Raise BrokenPipeError once `| head` has exited, even if there is nothing to write."""
        if (descriptor := self.descriptor()) is not None and wait(0, hang_up=[descriptor]):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))

    def session_log(self) -> Log | None:
        """Return the log of the session that started this process, with `!` for example."""
        from ..._store.queries import listing
        from ..._store.queries.log import Log

        for record in listing.newest_first(
            listing.Filters(running=True, with_kernels_of_jobs=True)
        ):
            if record.type == "session" and process.is_self_or_ancestor(record.process):
                return Log(record.path, record.id)
        return None

    def is_recorded_in(self, log: Log) -> bool:
        """Whether this command's output may be recorded in `log`. Following it would never end."""
        record = log._record()
        return bool(record and not record.finished and process.is_self_or_ancestor(record.process))

    def job_command(self, words: tuple[str, ...]) -> str | list[str]:
        """Return the words as a list to run directly, or one quoted line as text for a shell."""
        if len(words) == 1 and _NEEDS_SHELL.search(words[0]) and not os.path.isfile(words[0]):
            return words[0]
        return list(words)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:  # Python gives None for a stream that was closed when it started.
        return
    try:
        stream.write(text)
    except UnicodeEncodeError:
        stream.write(printable(text, stream))
    stream.flush()
