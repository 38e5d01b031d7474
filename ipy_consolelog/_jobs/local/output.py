"""Reads a local job's two pipes so that a traceback follows whatever was printed before it.

The system tells which pipe was written to first, but nothing of the later writes. A recorder that
is slow to read may find a warning and a traceback together, with a print from between the two
waiting in the other pipe.
"""

from ..._journal.last_error import start_of_last_traceback
from ..._os.pipes import OutputPipes
from ..runner.protocol import OutputChunk


class JobOutput:
    """A local job's stdout and stderr, in the order in which they are to be logged."""

    def __init__(self, out: int, err: int) -> None:
        self._pipes = OutputPipes(out, err)
        self._last_read_had_stderr = False

    @property
    def is_open(self) -> bool:
        return bool(self._pipes.open)

    def read(self, timeout: float) -> list[OutputChunk]:
        chunks = self._pipes.read(timeout)
        err = dict(chunks).get("err", b"")
        # A selector leaves a pipe that was just read in its old place in the queue, so its order
        # says nothing about which pipe was written first.
        is_order_certain = not self._last_read_had_stderr
        self._last_read_had_stderr = bool(err)
        start = start_of_last_traceback(err)
        if start is None or (start == 0 and is_order_certain):
            return [OutputChunk(*chunk) for chunk in chunks]
        split = [(stream, err[:start] if stream == "err" else data) for stream, data in chunks]
        # An empty chunk would mean that stderr has ended.
        before = [chunk for chunk in split if chunk != ("err", b"")]
        # Stdout is read again after the traceback was, so this gets all that was printed before it.
        before += self._pipes.read_waiting("out")
        return [*(OutputChunk(*chunk) for chunk in before), OutputChunk("err", err[start:])]
