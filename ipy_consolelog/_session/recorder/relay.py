"""Passes what a session writes to descriptor 1 or 2 on to where that descriptor led before.

A slow reader makes the program wait, and a reader that has gone breaks the program's pipe, just as
they would without a recorder.
"""

import os
import select
import time

from ..._os.devices import enlarge_pipe, reopen_without_blocking
from ..._os.fds import wait

ATTEND_SECONDS = 0.3
_READ_BYTES = 1 << 16
_DUMP_READ_BYTES = 1 << 18
_READS_IN_A_TURN = 4
# After a read this large, more data is probably on its way. The relay waits this long for it, since
# a round of the recorder's loop would slow the transfer.
_BULK_BYTES, _BULK_SECONDS = 1 << 15, 0.001
_MAX_PENDING_BYTES = 1 << 16
# A dump is binary data beyond this size. Waking for each full pipe is then most of the relay's
# cost.
_DUMP_BYTES = 16 << 20
_MAX_DRAIN_BYTES = 1 << 20
# A kernel reads its own descriptors in a thread, which cannot run while C code holds the GIL.
_KERNEL_STUCK_SECONDS = 0.1
_MAX_KERNEL_BACKLOG_BYTES = 16 << 20


class Relay:
    """Copies a captured descriptor's bytes from `source` to `sink`, keeping a copy for the log."""

    is_terminal = False

    def __init__(self, kind: str, source: int, sink: int, *, into_kernel: bool = False) -> None:
        """With `into_kernel`, a sink that stalls never makes the program wait.

        The relay then buffers a limited backlog for the sink, and beyond that only logs the bytes.
        """
        self.kind = kind
        self.source = source
        self.sink = sink
        self.pending = bytearray()  # These bytes have been read, and the sink has yet to take them.
        self.passed_on = 0  # The number of bytes that the sink has taken.
        self.source_ended = False
        self.sink_broken = False
        self._into_kernel = into_kernel
        self._read_bytes = _READ_BYTES
        self._captured: list[bytes] = []
        self._progressed_at = time.monotonic()
        self._private_sink = reopen_without_blocking(sink)
        os.set_blocking(source, False)

    @property
    def wants_input(self) -> bool:
        has_space = len(self.pending) < _MAX_PENDING_BYTES
        return not self.source_ended and (has_space or self._is_stuck(_KERNEL_STUCK_SECONDS))

    @property
    def is_worth_waiting_for(self) -> bool:
        """Whether a barrier should wait for this relay's pending bytes."""
        return not self.sink_broken and not self._is_stuck(1.0)

    @property
    def is_done(self) -> bool:
        return self.sink_broken or (self.source_ended and not self.pending)

    def pump(self) -> None:
        """Read and pass on bytes while the sink takes them, up to the limit of one turn."""
        self.forward()
        limit = _READS_IN_A_TURN * self._read_bytes
        data = b""
        while limit > 0 and self.wants_input:
            is_bulk, data = len(data) >= _BULK_BYTES, self._read()
            if not data and is_bulk and wait(_BULK_SECONDS, [self.source]):
                data = self._read()
            if not data:
                return
            limit -= len(data)
            self._enqueue(data)
            self.forward()
            if is_bulk and self.pending and wait(_BULK_SECONDS, write=[self.sink]):
                self.forward()

    def drain(self) -> None:
        """Read all that has been written so far. The limit is for a child that never stops."""
        limit = _MAX_DRAIN_BYTES
        while limit > 0 and (data := self._read()):
            limit -= len(data)
            self._enqueue(data)
        self.forward()

    def expect_bulk(self) -> None:
        """Enlarge both pipes and the reads, if much data has passed through already."""
        if self.passed_on > _DUMP_BYTES and self._read_bytes == _READ_BYTES:
            self._read_bytes = _DUMP_READ_BYTES
            for fd in (self.source, self.sink):
                enlarge_pipe(fd, _MAX_DRAIN_BYTES)
            # Once glibc has freed a block this large, it reuses the memory of smaller ones. Mapping
            # new memory for each read would be a third of the relay's work.
            bytes(_DUMP_BYTES)

    def take_captured(self) -> list[bytes]:
        """Remove and return the bytes that have been read and not yet logged."""
        pieces, self._captured = self._captured, []
        return pieces

    def _enqueue(self, data: bytes) -> None:
        # Small reads are cheaper to log together, but joining large ones costs fresh memory.
        if self._captured and len(self._captured[-1]) < _BULK_BYTES:
            self._captured[-1] += data
        else:
            self._captured.append(data)
        if not self.pending:
            self._progressed_at = time.monotonic()
        if len(self.pending) < _MAX_KERNEL_BACKLOG_BYTES or not self._into_kernel:
            self.pending += data

    def forward(self) -> None:
        """Write as many pending bytes as the sink takes without blocking."""
        try:
            while self.pending and not self.sink_broken:
                if self._private_sink is not None:
                    written = os.write(self._private_sink, self.pending)
                elif wait(0, write=[self.sink]):
                    written = os.write(self.sink, self.pending[: select.PIPE_BUF])
                else:
                    return
                del self.pending[:written]
                self.passed_on += written
                self._progressed_at = time.monotonic()
        except BlockingIOError:
            pass
        except OSError:
            self.sink_broken = True

    @property
    def attention_interval(self) -> float | None:
        """The most seconds that may pass before `attend` is next called, or None for no limit."""
        return ATTEND_SECONDS if self.pending else None

    def attend(self) -> None:
        """Do periodic work, of which a pipe has none. A barrier's reply also follows a call."""

    def handle_interrupt(self) -> None:
        """Handle an interrupt of the program's write, once all that it wrote has been read."""

    def close(self) -> None:
        for fd in (self.source, self.sink, self._private_sink):
            if fd is not None:
                os.close(fd)

    def _is_stuck(self, seconds: float) -> bool:
        return self._into_kernel and time.monotonic() - self._progressed_at > seconds

    def _read(self) -> bytes:
        try:
            data = os.read(self.source, self._read_bytes)
        except BlockingIOError:
            return b""
        except OSError:  # A pty reports its last writer's close as EIO.
            data = b""
        self.source_ended = not data
        return data
