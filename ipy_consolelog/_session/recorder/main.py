"""The entry point and the loop of a session's recorder.

Each round waits for the channel, the relays or the session's end, and gives what it has read to the
open logs. A guard restarts the recorder by this module's name, so that name must not change.
"""

import contextlib
import io
import mmap
import os
import sys
import time

from ..._journal import messages
from ..._os import signals
from ..._os.devices import pipe_size
from ..._os.fds import wait
from ..._os.watch import ProcessWatch
from ..._store.runs import liveness
from .. import events
from ..binary import BinaryFilter
from ..events import Envelope, Leaving, Setup
from ..framing import FrameReader
from .connections import Connections
from .crash_report import find_signal
from .ending import Evidence, conclude
from .open_logs import OpenLogs
from .relay import ATTEND_SECONDS, Relay
from .transcript import Transcript

_READ_BYTES = 1 << 20
_FLOOD_ROUNDS = 50  # A flood is this many rounds in a row that each read some text.
# A nap must be short, since a terminal's buffer is small, and since a cell's end waits for it.
_NAP_SECONDS = 0.004
# While a relay is busy, a nap is taken only if fewer bytes than this came recently. At a faster
# pace, its pipe would fill during the nap. The channel's pipe is much larger.
_NAP_BELOW_BYTES = 3 << 14
_FAULT_SECONDS = 2.0  # A crash report explains the session's end only if it is this recent.
_EXIT_SECONDS = 0.1  # How long to wait for the session to exit once one of its pipes has ended.
_PROMPT_SECONDS = 1.0  # How often to check the terminal while IPython is at its prompt.
# After a pause this long, the binary filter decides with the bytes that it has.
_PAUSE_SECONDS = 0.05


def main() -> None:
    signals.ignore_termination_signals()
    liveness.become_recorder()
    setup = messages.decode(os.environ.pop(events.SETUP_VARIABLE), Setup)
    SessionRecorder(setup, is_successor=sys.argv[1:] == ["again"]).run()


class SessionRecorder:
    """The recorder's loop. It reads all that a session sends or writes, and notices its end."""

    def __init__(self, setup: Setup, *, is_successor: bool) -> None:
        self._session = setup.log
        self._kernel_reads_descriptors = setup.kernel_reads_descriptors
        self._connections = Connections(setup, is_successor=is_successor)
        # The server may still be passing on a kernel's last messages after that kernel has ended.
        # So the log of a kernel that it records ends with the channel, and not with the process.
        self._ends_with_channel = setup.log.is_recorded_by_server
        self._channel: int | None = 0
        self._channel_bytes = pipe_size(0)
        self._pipe = io.FileIO(0, closefd=False)
        # One buffer is reused, since allocating it costs more than a read. An anonymous map takes
        # memory only as far as it is used.
        self._buffer = memoryview(mmap.mmap(-1, _READ_BYTES))
        self._frames = FrameReader()
        self._watch = ProcessWatch(setup.log.pid, setup.log.process)
        self._logs = OpenLogs(setup.log, self._connections, is_successor=is_successor)
        self._has_ended = all(each.journal.record.ended for each in self._logs.transcripts)
        self._label: str | None = None  # The kind of descriptor 1's text, from the last `Label`.
        self._last_cell_event: object = None
        # The text of these writers is being appended to an Output widget, and is not printed.
        self._appending_writers: set[tuple[int, int]] = set()
        self._leaving = Leaving(how=None)
        self._status_file: int | None = None
        self._busy_rounds = 0
        self._recent_bytes = self._counted_at = 0.0
        self._binary_filters = {
            name: BinaryFilter(setup.log.encoding) for name in self._connections.relays
        }
        self._relayed_at = 0.0
        self._has_unsettled_output = False
        self._fault: tuple[str, float] | None = None  # The last crash report's signal and time.
        self._output_tail = b""  # A crash report's heading may be split between two reads.
        self._attended_at = 0.0
        if is_successor and not self._has_ended:
            self._logs.warn(
                "recorder", "the recorder was killed and has been restarted. The log marks the gap."
            )
        # Its memory is sampled first, since the session may die as soon as it gets the reply.
        self._watch.sample()
        self._connections.reply(events.Reply())

    def run(self) -> None:
        """Loop until the session has ended, and no child of it can write any more."""
        timeout = 0.0
        while not self._has_ended or self._channel is not None or self._connections.relays:
            exit_fd = None if self._has_ended or self._ends_with_channel else self._watch.pidfd
            ready = self._connections.wait(timeout, [self._channel, exit_fd])
            # Descriptors are read first and logged last, so that whatever the session sent before
            # it wrote to them, such as a cell's start, is logged before their text.
            self._connections.pump(ready)
            text_bytes = self._read_channel()
            relayed_bytes = self._log_relayed()
            since_attended = time.monotonic() - self._attended_at
            if exit_fd in ready or since_attended >= min(self._attention_interval, ATTEND_SECONDS):
                self._check_terminal_disk_and_session()
            if self._connections.has_finished_relay:
                self._await_exit()
                self._connections.close_finished_relays()
            self._connections.answer_barriers()
            timeout = self._tick()
            self._nap_in_a_flood(text_bytes, relayed_bytes)
        self._logs.close()

    def _nap_in_a_flood(self, text_bytes: int, relayed_bytes: int) -> None:
        """Sleep briefly during a flood, so that the next read gets many writes at once.

        Waking the recorder for every write would cost the program more than the write itself does.
        """
        # There is no nap outside a flood, since a delay lets text that bypasses the relay overtake
        # it.
        self._busy_rounds = self._busy_rounds + 1 if text_bytes or relayed_bytes else 0
        earlier, self._counted_at = self._counted_at, time.monotonic()
        self._recent_bytes *= 0.5 ** ((self._counted_at - earlier) / _NAP_SECONDS)
        self._recent_bytes += text_bytes + relayed_bytes
        if self._busy_rounds <= _FLOOD_ROUNDS or self._connections.has_pending_output:
            return
        if not relayed_bytes and text_bytes < self._channel_bytes // 4:
            time.sleep(_NAP_SECONDS)
        elif self._recent_bytes < min(_NAP_BELOW_BYTES, self._channel_bytes // 2):
            wait(_NAP_SECONDS, [] if text_bytes or self._channel is None else [self._channel])

    def _tick(self) -> float:
        """Do the logs' timed work. Returns how many seconds the loop may wait."""
        timeouts = [self._attention_interval]
        timeouts += (_PAUSE_SECONDS for each in self._binary_filters.values() if each.undecided)
        return min(self._logs.tick(), *timeouts)

    @property
    def _attention_interval(self) -> float:
        interval = self._connections.attention_interval
        if interval == ATTEND_SECONDS and self._is_at_prompt:
            interval = _PROMPT_SECONDS
        return min(interval, ATTEND_SECONDS) if self._watch.pidfd is None else interval

    @property
    def _is_at_prompt(self) -> bool:
        """Whether terminal IPython is at its prompt, where the pty's size need not be kept current.

        The prompt asks the real terminal for its size, and the start of a cell updates the pty's.
        """
        is_in_a_cell = any(each.journal.record.cell for each in self._logs.transcripts)
        return self._session.runner == "terminal" and not is_in_a_cell

    def _read_channel(self) -> int:
        """Handle what the channel has. Returns the bytes read if a flood may follow, or 0."""
        if self._channel is None or not wait(0, [self._channel]):
            return 0
        try:
            data = self._buffer[: self._pipe.readinto(self._buffer) or 0].tobytes()
        except OSError:
            data = b""
        if not data:
            self._lose_channel()
        envelopes = self._frames.feed(data)
        for envelope in envelopes:
            self._receive(envelope)
        last = envelopes[-1].event if envelopes else None
        return len(data) if isinstance(last, events.Text | events.WidgetChanged) else 0

    def _lose_channel(self) -> None:
        """The channel has ended: the session is exiting, has called `exec`, or has closed it."""
        self._channel = None
        if self._has_ended or self._leaving.how == "exec":
            return
        if self._ends_with_channel:
            self._leaving = self._leaving if self._leaving.how else Leaving(how="unheard")
            self._end()
        elif self._leaving.how or not self._watch.is_alive_and_not_exiting():
            if not self._watch.is_exact:
                self._end()
        else:
            self._leaving = Leaving(how="hung up")
            if not self._connections.relays:
                gap = events.Gap(reason="the program closed the recorder's descriptors")
                self._receive(Envelope(pid=self._session.pid, thread=0, event=gap))

    def _receive(self, envelope: Envelope) -> None:
        """Handle one envelope. A barrier first has all descriptor output so far logged."""
        event, barrier = envelope.event, envelope.barrier
        if barrier:
            self._connections.drain()
            self._log_relayed(is_complete=True)
        self._has_unsettled_output |= isinstance(event, events.Text | events.Redraw)
        # What a cell has shown must be on disk when the cell ends. If it has shown nothing, the
        # session need not wait for the disk.
        ends_cell = isinstance(event, events.CellEnd)
        settle = envelope.settle or (ends_cell and self._has_unsettled_output)
        if barrier and not settle:
            self._connections.add_barrier(barrier)
        if event:
            self._handle(event, (envelope.pid, envelope.thread))
        if barrier and settle:
            self._has_unsettled_output = False
            self._logs.each(lambda transcript: transcript.journal.flush_lines())
            self._logs.check_disks()
            self._connections.add_barrier(barrier)

    def _handle(self, event: events.Event, writer: tuple[int, int]) -> None:
        match event:
            case events.Label():
                self._label = event.kind
                # A program that crashes in full screen never leaves it, and its traceback matters.
                if event.kind in ("err", "exc"):
                    self._logs.each(Transcript.leave_full_screen)
            case events.CellStart() | events.CellEnd():
                # A hook that was interrupted cannot tell whether its event arrived, and sends it
                # again. If that interrupt has failed the cell, the new outcome is logged too.
                state = event.state if isinstance(event, events.CellEnd) else "running"
                if (cell_event := (state, event.id, event.n)) != self._last_cell_event:
                    self._last_cell_event = cell_event
                    self._record_event(event, writer)
            case events.Interrupted():
                for relay in self._connections.relays.values():
                    relay.handle_interrupt()
            case Leaving():
                if self._leaving.how != "shutdown":
                    # The session is still alive, so any crash report so far was a child's.
                    self._leaving, self._fault = event, None
                if isinstance(event, events.LeavingWithStatusFile):
                    with contextlib.suppress(OSError):
                        self._status_file = os.open(event.path, os.O_RDONLY)
                if event.how == "reaped":
                    self._end()
            case events.Secrets():
                self._logs.add_secrets(event.values)
            case events.NewLog():
                self._logs.open(event)
            case events.NewOptions():
                self._logs.change_options(event.log_id, event.options)
            case events.StopLogs():
                self._logs.stop(event.ids)
                if not self._logs.transcripts:
                    self._has_ended = True
                    self._connections.close_notices()
            case _:
                self._record_event(event, writer)

    def _record_event(
        self, event: events.Content | events.OutputEvent, writer: tuple[int, int]
    ) -> None:
        """Give an event to the kept outputs, or to every open log."""
        is_own, outputs = writer[0] == self._session.pid, self._logs.outputs
        if isinstance(event, events.OutputEvent):
            self._logs.keep_output(event, is_own=is_own)
            return
        self._logs.each(lambda transcript: transcript.apply(event, writer))
        if isinstance(event, events.Text):
            is_printed = event.kind in ("out", "err") and writer not in self._appending_writers
            if outputs and is_own and is_printed:
                outputs.note_printed(event.kind, event.data)
        elif isinstance(event, events.Area) and event.widget.endswith(events.LIST_AREA_SUFFIX):
            self._appending_writers.discard(writer)
            if event.is_entered:
                self._appending_writers.add(writer)
        elif outputs and isinstance(event, events.Gap):
            outputs.add_gap(f"Some output may be missing here: {event.reason}.")

    def _log_relayed(self, *, is_complete: bool = False) -> int:
        """Log what the relays have read, and any crash report. Returns the bytes they read.

        With `is_complete`, the binary filters do not wait for more bytes.
        """
        relays = self._connections.relays.items()
        size = sum(self._log_relay(name, relay, is_complete=is_complete) for name, relay in relays)
        if report := self._connections.take_crash_report():
            self._log_captured("faults", "exc", report, is_terminal=False)
        return size

    def _log_relay(self, name: str, relay: Relay, *, is_complete: bool) -> int:
        pieces, binary = relay.take_captured(), self._binary_filters[name]
        texts = [text for piece in pieces for text in binary.split(piece, more_follows=True)]
        if pieces:
            self._relayed_at = time.monotonic()
            if not texts:
                relay.expect_bulk()
        is_paused = time.monotonic() - self._relayed_at >= _PAUSE_SECONDS
        if binary.undecided and (is_complete or is_paused or relay.is_done):
            texts += binary.split(b"", more_follows=False)
        for text in texts:
            if text is None:
                self._record_event(events.BinaryData(), (self._session.pid, 0))
            else:
                self._log_captured(name, relay.kind, text, is_terminal=relay.is_terminal)
        return sum(map(len, pieces))

    def _log_captured(self, name: str, kind: str, data: bytes, *, is_terminal: bool) -> None:
        """Log text from a descriptor, and look in it for the heading of a crash report."""
        self._has_unsettled_output |= bool(data.strip())
        if fault := find_signal(self._output_tail + data):
            self._fault = (fault, time.monotonic())
        self._output_tail = (self._output_tail + data[-60:])[-60:]
        is_in_notebook = self._kernel_reads_descriptors and name in ("out", "err")
        if self._logs.outputs and (is_in_notebook or kind == "exc"):
            self._logs.outputs.note_printed(kind, data)
        if self._label is not None and name == "out":
            kind = self._label
        if kind:
            self._logs.each(lambda each: each.relayed(name, kind, data, terminal=is_terminal))

    def _check_terminal_disk_and_session(self) -> None:
        """Check the terminal's modes and size, the disk, and whether the session is alive."""
        self._attended_at = time.monotonic()
        self._connections.attend()
        self._logs.check_disks()
        if not self._has_ended:
            # A session that has exited may stay a zombie, since its parent may not collect it until
            # the recorder has closed its stderr.
            if self._watch.is_alive(suspect_exit=self._channel is None or bool(self._leaving.how)):
                self._watch.sample()
            elif not self._ends_with_channel:
                self._end()

    def _await_exit(self) -> None:
        """Give the session a moment to exit, before a relay that has finished is closed.

        Whoever reads the session's pipe should find the log complete when that pipe ends.
        """
        exit_fd = self._watch.pidfd
        deadline = time.monotonic() + (0 if self._connections.has_broken_relay else _EXIT_SECONDS)
        while not self._has_ended and time.monotonic() < deadline:
            wait(_EXIT_SECONDS / 4, [fd for fd in (exit_fd, self._channel) if fd is not None])
            self._read_channel()
            self._check_terminal_disk_and_session()

    def _announced_code(self) -> int | None:
        """The exit code that the session gave for itself, once it has ended."""
        if self._status_file is not None and (status := os.read(self._status_file, 1)):
            return status[0]
        return self._leaving.code

    def _end(self) -> None:
        """Read the session's last output, decide how it ended, and end its logs."""
        if self._has_ended:
            return
        self._has_ended = True
        exit_code = None if self._ends_with_channel else self._watch.exit_code()
        self._connections.drain()
        # Under `run`, the last barrier must be answered only after the log has ended, so it is left
        # unread here.
        if self._leaving.how != "reaped":
            self._read_channel()
        self._log_relayed(is_complete=True)
        recent = self._fault and time.monotonic() - self._fault[1] < _FAULT_SECONDS
        transcripts, is_command = self._logs.transcripts, self._session.runner == "command"
        evidence = Evidence(
            runner=self._session.runner,
            leaving=self._leaving.how,
            announced_code=self._announced_code(),
            error=self._leaving.error,
            exit_code=exit_code,
            fault=self._fault[0] if self._fault and recent else None,
            oom_kill=self._watch.saw_oom_kill(),
            memory_mb=(self._leaving if is_command else self._watch).memory_mb,
            cell=transcripts[0].journal.record.cell if transcripts else None,
            now=time.time(),
        )
        self._logs.end(conclude(evidence))
        self._connections.close_notices()
        self._label = None
