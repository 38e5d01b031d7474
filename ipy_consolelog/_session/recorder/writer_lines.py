"""Keeps threads and forked children from breaking into one another's lines.

The journal folds each buffer of text on a screen of its own. Each process has one buffer for each
kind of text. Its threads share that buffer, because they may redraw the same progress bars. A
thread that would break into another thread's plain line gets its own buffer until its line is
finished.
"""

import re

from ..._journal.journal import Journal
from ..._os.process import exists

WriterId = tuple[int, int]  # The ids of a process and of one of its threads.

_REDRAWS = re.compile(rb"\r(?!\n)|\x1b\[\d*[AK]")


class WriterLines:
    """Chooses the journal's buffer for each write, by the process and thread that made it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # By process and kind: the thread whose plain line is unfinished in the shared buffer.
        self._line_owners: dict[tuple[int, str], int] = {}

    def write(self, writer: WriterId, kind: str, data: bytes) -> None:
        pid, thread = writer
        if kind == "exc":  # An unfinished line is logged before the traceback that cut it short.
            self.finish_line(writer, "out")
            self.finish_line(writer, "err")
        shared, own = (pid, kind), (pid, kind, thread)
        is_taken = self._line_owners.get(shared, thread) != thread and self.is_mid_line(pid, kind)
        if own in self._journal.buffers or (is_taken and not _REDRAWS.search(data)):
            self._journal.feed(own, kind, data)
            if not self._journal.buffers[own].screen.is_mid_line:
                self._journal.close_buffer(own)
            return
        self._journal.feed(shared, kind, data)
        if data.endswith(b"\n") or _REDRAWS.search(data, data.rfind(b"\n") + 1):
            self._line_owners.pop(shared, None)
        else:
            self._line_owners[shared] = thread

    def is_mid_line(self, pid: int, kind: str) -> bool:
        buffer = self._journal.buffers.get((pid, kind))
        return buffer is not None and buffer.screen.is_mid_line

    def finish_line(self, writer: WriterId, kind: str) -> None:
        """Log the unfinished line of this kind, unless another thread is writing it."""
        pid, thread = writer
        self._journal.close_buffer((pid, kind, thread))
        if self._line_owners.get((pid, kind), thread) == thread:
            self._journal.close_buffer((pid, kind))

    def finish_lines(self, writer: WriterId) -> None:
        """Log each unfinished line, unless another thread or process is still writing it."""
        self.finish_lines_of_ended_processes()
        for key in list(self._journal.buffers):
            match key:
                case (int(pid), str(kind)):
                    owner = (pid, self._line_owners.get((pid, kind), writer[1]))
                case (int(pid), str(), int(thread)):
                    owner = (pid, thread)
                case _:
                    owner = writer
            if owner == writer:
                self._journal.close_buffer(key)

    def finish_lines_of_ended_processes(self) -> None:
        buffers = self._journal.buffers
        for key in list(buffers):
            if isinstance(key, tuple) and isinstance(key[0], int) and not exists(key[0]):
                self._journal.close_buffer(key)
        self._line_owners = {key: each for key, each in self._line_owners.items() if key in buffers}
