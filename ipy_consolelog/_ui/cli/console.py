"""Where a command runs. The commands are the same in a shell and in IPython, but for this."""

import errno
import os
import re
import shutil
import sys
from typing import TextIO

from ..._config.notices import printable
from ..._os import process
from ..._os.waiting import wait
from ..._store.queries import listing
from ..._store.queries.log import Log

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_NEEDS_SHELL = re.compile(r"[^\w@%+:,./-]")


def one_line(text: str) -> str:
    """Text from elsewhere, such as a command or a cluster's message, made safe for a terminal."""
    return _CONTROL.sub(" ", text).strip()


class Console:
    """A command in a shell. Log text goes to `out`, and our own messages to stderr."""

    program = "jupyter consolelog"  # As we name it in advice.
    has_live_view = False
    cell: str | None = None
    request: str | None = None  # The kernel's request that is running this command.
    submitted: object = None  # The job that this command started.

    def __init__(self, out: TextIO) -> None:
        self.out = out

    def write(self, text: str) -> None:
        _write(self.out, text)

    def say(self, message: str) -> None:
        _write(sys.stderr, one_line(message) + "\n")

    def width(self) -> int | None:
        """The columns of a person's screen. None where a program reads, which wants all."""
        is_seen = self.has_live_view or (self.out is not None and self.out.isatty())
        return shutil.get_terminal_size((110, 24)).columns if is_seen else None

    def descriptor(self) -> int | None:
        try:
            return None if self.has_live_view else self.out.fileno()
        except (AttributeError, OSError, ValueError):
            return None

    def raise_if_pipe_closed(self) -> None:
        """Notice that `| head` has left, even while there is nothing to write."""
        if (descriptor := self.descriptor()) is not None and wait(0, hang_up=[descriptor]):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))

    def session_log(self) -> Log | None:
        """The log of the recorded session that has started us, as with `!jupyter consolelog`."""
        for record in listing.newest_first(listing.Filters(running=True)):
            if record.type == "session" and process.is_us_or_above(record.process):
                return Log(record.path, record.id)
        return None

    def would_feed_on(self, log: Log) -> bool:
        """Whether what we print of this log may be recorded in it again, without end."""
        record = log._record()
        return bool(record and not record.finished and process.is_us_or_above(record.process))

    def job_command(self, words: tuple[str, ...]) -> str | list[str]:
        """Several words are run as they are. One quoted command line is left to the shell."""
        if len(words) == 1 and _NEEDS_SHELL.search(words[0]) and not os.path.isfile(words[0]):
            return words[0]
        return list(words)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:  # The descriptor was closed before we started.
        return
    try:
        stream.write(text)
    except UnicodeEncodeError:
        stream.write(printable(text, stream))
    stream.flush()
