"""Turns a session's events, and the text from its descriptors, into one log."""

import contextlib
import math
import os
import re
import time

from ..._journal import messages
from ..._journal.journal import Journal
from ..._journal.options import LogOptions
from ..._notifications.notifier import Notifier
from ..._os import process
from ..._os.system import CAN_GUARD
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import records
from ..._store.runs.records import Record, Status
from ..events import (
    Area,
    BinaryData,
    CellEnd,
    CellStart,
    Clear,
    Content,
    EmbeddedShell,
    Gap,
    HelperEnd,
    InputWait,
    Invoked,
    NewLog,
    RecordWanted,
    Redraw,
    Submitted,
    Text,
    Typed,
)
from .activity_tracker import ActivityTracker
from .displays import Displays
from .ending import STOPPED, SessionEnding
from .full_screen import PlainTail
from .notify_rule import store_notify_rule
from .writer_lines import WriterId, WriterLines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..._journal.kernel_copier import KernelCopier
    from ..._journal.origin import OriginNotes

# A kernel writes these warnings to stderr when a front end reconnects. No notebook shows them.
_COMM_WARNINGS = re.compile(rb"^No such comm(?:: [-0-9a-f]{32,36}| target registered: \S+)\n", re.M)
_SWEEP_SECONDS = 1.0
# No command starts a kernel sooner than this, so a shorter one is spared the search for kernels.
_KERNEL_START_SECONDS = 0.2


class Transcript:
    """One log of a session. It decides which lines and markers the log's `Journal` is given."""

    def __init__(self, log: NewLog, secrets: list[str], *, resume: bool = False) -> None:
        """With `resume`, carry on with a log that a killed recorder was writing."""
        self.log = log
        record = None
        if resume:
            with contextlib.suppress(ConsoleLogError):  # A damaged record is written afresh.
                record = records.load_stored(log.id)
        record = record or Record(
            id=log.id,
            runner=log.runner,
            name=log.name,
            path=log.path,
            status=Status.RUNNING,
            pid=log.pid,
            process=log.process,
            guard=process.identify(os.getppid()) if CAN_GUARD else "",
            kernel_id=log.kernel_id,
            kernel_name=log.kernel_name,
            is_recorded_by_server=log.is_recorded_by_server,
            keeps_outputs=log.options.record_outputs,
            job=log.job,
            client=log.client,
        )
        self.journal = Journal(
            record, log.options, secrets, resume=resume, start_fields=log.start_fields
        )
        self._notifier = Notifier(self.journal)
        if not resume:
            store_notify_rule(self.journal, log)
        # By id: each running cell, in the form of the record's `cell`.
        self._cells = {record.cell["id"]: record.cell} if record.cell else {}
        # For each open terminal shell, this has the number of cells that are running while it is at
        # its prompt. An embedded shell may be inside a cell of another.
        self._cells_at_prompt = [0] if log.runner == "terminal" else []
        self._waiting_writer: WriterId | None = None  # The thread that waits for input.
        self._activity = None
        if log.runner in ("kernel", "terminal"):
            self._activity = ActivityTracker(self.journal, resume=resume)
        self._writers = WriterLines(self.journal)
        self._displays = Displays(self.journal, self._writers)
        self._plain_tails: dict[str, PlainTail] = {}
        self._swept_at = time.monotonic()
        self._unwritten_end: tuple[str, dict[str, object]] | None = None
        self._last_error = None
        # The last traceback is looked for in the text, since a script reports only an exception
        # that it has not caught, and a command reports none.
        if log.runner in ("command", "script"):
            from ..._journal.last_error import LastError

            self._last_error = LastError()
        self.origin: OriginNotes | None = None
        self._kernels: KernelCopier | None = None
        self._is_resumed = resume
        self._route = "streams"

    def apply(self, event: Content, writer: WriterId) -> None:
        """Log an event from the channel."""
        match event:
            case Text():
                # A kernel sends nothing when a cell catches an interrupt of `input()` and goes on.
                if writer == self._waiting_writer and self.log.runner == "kernel":
                    self._note_activity()
                self._write(writer, event.kind, event.data)
            case Typed():
                self._write(
                    writer, "out", f"{self._as_source(event.text)}\n".encode(errors="replace")
                )
            case EmbeddedShell():
                inner = [len(self._cells)]
                self._cells_at_prompt = (
                    self._cells_at_prompt + inner if event.is_open else self._cells_at_prompt[:-1]
                )
                self._note_activity()
            case InputWait():
                self._note_activity(writer if event.is_waiting else None)
                self._notifier.note_script_prompt(is_waiting=event.is_waiting)
            case CellStart():
                self._start_cell(event)
            case CellEnd():
                self._end_cell(event, writer)
            case HelperEnd():
                self._finish_drawing(writer)
            case Invoked():
                if event.log_id == self.log.id:
                    self._note_origin(event)
            case RecordWanted():
                if self.origin:
                    self.origin.wait_briefly()
                self.journal.update()
                self.journal.wait_for_record(2.0)
            case Submitted():
                self.journal.marker("submitted", job=event.job, name=event.name)
            case Gap():
                self.journal.note_loss(event.reason, lost_writes=event.lost_writes)
            case BinaryData():
                self.journal.marker("gap", reason="binary data")
            case Redraw():
                self._displays.redraw(event.key, event.text, final=event.final)
            case Area():
                move = self._displays.enter if event.is_entered else self._displays.leave
                move(writer, event.widget)
            case Clear():
                self._displays.clear(writer, wait=event.wait)
            case _:
                messages.unhandled(event)

    def join_cells_of(self, other: "Transcript") -> None:
        """Note that the cells which are running in another log of this session run here too."""
        for cell in other._cells.values():
            self._start_cell(CellStart(n=cell["n"], id=cell["id"], source="", is_under_way=True))

    def change_options(self, options: LogOptions) -> None:
        self.log = messages.replace(self.log, options=options)
        self.journal.change_options(options)
        self.journal.update_soon(keeps_outputs=options.record_outputs)
        store_notify_rule(self.journal, self.log)

    def leave_full_screen(self) -> None:
        for buffer in self.journal.buffers.values():
            buffer.screen.full_screen = False

    def relayed(self, name: str, kind: str, data: bytes, *, terminal: bool) -> None:
        """Log bytes from the descriptor that is called `name`."""
        self._note_route("descriptors")
        screen = self.journal.buffer(name, terminal=terminal, encoding=self.log.encoding).screen
        if not self._is_prompt_spacing(data) or screen.is_mid_line:
            self.journal.feed(name, kind, data)
        if self._last_error:
            self._last_error.feed(name, data)
        if screen.full_screen:
            self._plain_tails.setdefault(name, PlainTail()).add(data, time.monotonic())
        else:
            self._plain_tails.pop(name, None)

    def tick(self) -> float:
        """Do any work that is due. Returns how many seconds the caller may sleep."""
        self._recover_from_full_screen(time.monotonic())
        if time.monotonic() - self._swept_at >= _SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            self._displays.sweep()
            self._writers.finish_lines_of_ended_processes()
        seconds = min(
            self._activity.tick() if self._activity else math.inf,
            self._copy_kernels(),
            self.journal.tick(),
            self.origin.tick() if self.origin else math.inf,
        )
        self._notifier.tick()
        return seconds

    def end(self, ending: SessionEnding) -> None:
        """Write the last marker, and put the outcome in the record."""
        # A program that stops the recording is waiting for this call, so git is not waited for
        # then.
        if self.origin and ending is not STOPPED:
            self.origin.wait_briefly()
        self._recover_from_full_screen(math.inf)
        self.journal.close_buffers()
        self._displays.forget_frames()
        if self._activity:
            self._activity.end_batch()
        if kernels := self._kernel_copier():
            kernels.catch_up()
        if ending.error:
            self.journal.note_error(ending.error)
        elif self._last_error and ending.keyword != "died":
            from ..._journal.last_error import may_follow_an_exception

            if may_follow_an_exception(ending.exit_code):
                error = self._last_error.find()
                self.journal.note_error(kernels.explain(error) if kernels else error)
        died = ending.keyword == "died"
        fields = ending.fields if died else {"status": ending.status, **ending.fields}
        outcome = {
            "message": ending.message,
            "exit_code": ending.exit_code,
            "death": fields if died else None,
        }
        has_run = self.log.runner == "command" and ending is not STOPPED
        # A script that has printed nothing still needs a log if it died, or if it will notify.
        has_news = self.log.runner == "script" and (died or self._notifier.has_run_long())
        if self.journal.is_blank and not has_run and not has_news:
            # A session that did nothing gets no file. The marker is kept, in case a child of the
            # session prints later.
            self._unwritten_end = (ending.keyword, fields)
            self.journal.update(status=ending.status, ended=time.time(), **outcome)
        else:
            self.journal.finish(ending.status, ending.keyword, fields, **outcome)
        self._notifier.tick()

    def close(self, *, timeout: float) -> None:
        self.journal.close_buffers()
        if self._kernels:
            self._kernels.catch_up()
        if self._unwritten_end and not self.journal.is_blank:
            self.journal.marker(self._unwritten_end[0], **self._unwritten_end[1])
        self._unwritten_end = None
        if self.origin and not self.journal.is_blank:
            self.origin.wait()
        self.journal.close(timeout)
        if self.journal.is_blank:
            self.journal.wait_for_record(1.0)
            # There is no log file, so the run is not listed either.
            with contextlib.suppress(OSError):
                os.unlink(paths.record_path(self.journal.record.id))

    def _kernel_copier(self) -> "KernelCopier | None":
        """What copies the lines of the kernels that a command under `run` starts."""
        age = time.time() - self.journal.record.created
        if not self._kernels and self.log.runner == "command" and age > _KERNEL_START_SECONDS:
            from ..._journal.kernel_copier import KernelCopier

            self._kernels = KernelCopier(self.journal, is_restarted=self._is_resumed)
        return self._kernels

    def _copy_kernels(self) -> float:
        if not (kernels := self._kernel_copier()):
            return math.inf
        if self.journal.record.kernels and self.journal.flushed_position():
            kernels.store_cursors()
        return kernels.tick()

    def _note_route(self, route: str) -> None:
        """Mark which lines of a job's kernel came by its descriptors, and so reach the job too."""
        if self.log.job and route != self._route:
            self._route = route
            self.journal.marker("route", via=route)

    def _note_origin(self, run: Invoked) -> None:
        from ..._journal.origin import Origin, OriginNotes

        origin = Origin(run.command, run.cwd, run.python, os.environ)
        self.origin = OriginNotes(self.journal, origin)

    def _recover_from_full_screen(self, now: float) -> None:
        """Log the plain lines that have followed a full-screen program which was killed."""
        for name, tail in list(self._plain_tails.items()):
            buffer = self.journal.buffers.get(name)
            if buffer and buffer.screen.full_screen and (data := tail.take(now)):
                buffer.screen.full_screen = False
                self.journal.feed(name, name, data)

    def _is_prompt_spacing(self, data: bytes) -> bool:
        """Whether this is the blank line that terminal IPython prints before its prompt."""
        return data == b"\n" and self._cells_at_prompt[-1:] == [len(self._cells)]

    def _write(self, writer: WriterId, kind: str, data: bytes) -> None:
        self._note_route("streams")
        if kind == "err":
            data = _COMM_WARNINGS.sub(b"", data)
        if self._last_error:
            self._last_error.feed(kind, data)
        if self._is_prompt_spacing(data) and not self._writers.is_mid_line(writer[0], kind):
            return
        if data and not self._displays.take(writer, kind, data):
            self._writers.write(writer, kind, data)

    def _as_source(self, text: str) -> str:
        """Mask what the user typed, and make its control characters harmless."""
        # A carriage return, escape or backspace in the source must not fold any of it away.
        text = re.sub(r"\r\n?", "\n", text).replace("\x1b", "␛").replace("\b", "␈")
        if self.log.options.mask_secrets:
            text = self.journal.masker.mask_source(text)
        return text

    def _start_cell(self, start: CellStart) -> None:
        from ..._store.runs.titles import first_line  # The recorder's start does not wait for it.

        cell = self._cells[start.id] = {"n": start.n, "id": start.id, "started": time.time()}
        if start.is_under_way:
            cell["joined"] = True
        else:
            self.journal.marker("cell", n=start.n, state="running", id=start.id)
        if start.source:
            source = self._as_source(start.source).encode(errors="replace")
            # The source is masked before it is cut, since half a secret would not be recognised.
            cell["first_line"] = first_line(source.decode())
            self.journal.feed("in", "in", source)
            self.journal.close_buffer("in")
        self.journal.forget_last_line()
        self.journal.update_soon(cell=cell, error=None)
        if self._activity:
            self._activity.cell_started(start)
        self._note_activity()

    def _note_activity(self, waiting_writer: WriterId | None = None) -> None:
        """Store whether the session is idle, busy or waiting for input, which a thread may be."""
        self._waiting_writer = waiting_writer
        if not self._activity:
            return
        is_at_embedded_prompt = self._cells_at_prompt[-1:] == [len(self._cells)]
        in_a_cell = "input" if waiting_writer or is_at_embedded_prompt else "busy"
        self._activity.set_state(in_a_cell if self._cells else "idle")

    def _finish_drawing(self, writer: WriterId) -> None:
        """After a request, finish the thread's unfinished lines and stop folding cleared areas."""
        if not self._cells:  # A cell that is still running, in a subshell, may still be drawing.
            self._writers.finish_lines(writer)
            self._displays.forget_frames()

    def _end_cell(self, end: CellEnd, writer: WriterId) -> None:
        cell = self._cells.pop(end.id, {})
        self._recover_from_full_screen(math.inf)
        self._finish_drawing(writer)
        seconds = f"{end.seconds:.3f}"
        if "joined" not in cell:
            self.journal.marker(
                "cell", n=end.n, state=end.state, id=end.id, seconds=seconds, error=end.error
            )
        self.journal.note_error(end.summary)
        self.journal.update_soon(cell=next(iter(self._cells.values()), None))
        if self._activity:
            self._activity.cell_ended(end)
        self._note_activity()
