"""The one loop that keeps a job's log and record in step with its backend."""

import time

from ..._journal.journal import Journal
from ..._journal.last_error import LastError
from ..._journal.options import LogOptions
from ..._journal.origin import OriginNotes
from ..._store import paths
from ..._store.status import Record, Status
from .. import folder
from ..requests import IS_BEHIND
from . import takeover
from .protocol import Backend, Ending, Lost, Marker, Output, Progress

_STOP_POLL_SECONDS = 0.2


class Recording:
    def __init__(
        self,
        backend: Backend,
        record: Record,
        options: LogOptions,
        secrets: set[str],
        offsets: dict[str, int],
    ) -> None:
        """`offsets` are the bytes of each stream that an earlier runner has already written."""
        self._backend = backend
        self._record = record
        self._offsets = {"out": 0, "err": 0} | offsets
        self._line_starts = dict(self._offsets)  # Of each stream's unfinished line.
        self._secrets = set(secrets)
        self._gap = ""
        self._last_error = LastError()
        self._is_stopping = False
        self._next_look = 0.0
        self._shown: object = None
        is_new = record.status is not Status.LOST
        state = backend.state()
        progress = state if isinstance(state, Progress) else Progress(Status.RUNNING)
        record.status, record.message, record.ended = progress.status, "", None
        start_fields = {"job": record.name[:200]}
        if "address" in backend.notes:
            start_fields["address"] = backend.notes["address"]
        self._journal = Journal(record, options, secrets, start_fields=start_fields)
        # A runner that takes over knows less of the job than the first one did.
        self._origin = OriginNotes(self._journal, backend.origin) if is_new else None
        if any(offsets.values()):
            self._journal.marker("resumed", reason="Lines printed meanwhile bear this time.")
        self._show(progress)
        self._journal.wait_for_record(timeout=10)

    def run(self) -> None:
        try:
            while isinstance(state := self._backend.state(), Progress):
                self._show(state)
                self._step()
        except Lost as error:
            self._give_up(str(error))
        except Exception as error:
            self._give_up(f"Its recorder failed ({type(error).__name__}).")
        else:
            self._finish(state)
            while self._backend.lingers():  # These lines follow `end`.
                self._step()
            folder.remove(self._record.id, paths.JOB_STOP_REQUEST)
        if self._origin:
            self._origin.wait()
        self._journal.close()
        takeover.unlock(self._record.id)

    def _step(self) -> None:
        if not self._is_stopping and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _STOP_POLL_SECONDS / 2
            if folder.holds(self._record.id, paths.JOB_STOP_REQUEST):
                self._is_stopping = True
                self._backend.stop()
        if self._origin:
            self._origin.tick()
        timeout = min(self._journal.tick(), _STOP_POLL_SECONDS)
        self._note_checkpoint()
        for item in self._backend.read(timeout, self._offsets):
            self._note_checkpoint()  # A job that never pauses is at rest only just here.
            self._learn_secrets()
            match item:
                case Output(stream, b""):
                    self._journal.close_source(stream)
                case Output(stream, data):
                    self._journal.feed(stream, stream, data)
                    self._last_error.feed(stream, data)
                    if whole_lines := data.rfind(b"\n") + 1:
                        self._line_starts[stream] = self._offsets[stream] + whole_lines
                    self._offsets[stream] += len(data)
                case Marker("gap", reason):
                    self._finish_lines()
                    self._journal.note_loss(reason)
                    self._gap = reason
                case Marker(keyword, reason):
                    self._finish_lines()
                    self._journal.marker(keyword, reason=reason)

    def _finish_lines(self) -> None:
        self._journal.close_sources()
        self._line_starts = dict(self._offsets)

    def _learn_secrets(self) -> None:
        """A token may rotate while the job runs."""
        if new := self._backend.secrets - self._secrets:
            self._secrets |= new
            self._journal.masker.add(new)

    def _note_checkpoint(self) -> None:
        if self._backend.can_resume and (place := self._journal.resting_place()):
            checkpoint = {"place": place, "offsets": dict(self._line_starts)}
            if checkpoint != self._record.backend.get(takeover.CHECKPOINT):
                notes = self._record.backend | {takeover.CHECKPOINT: checkpoint}
                self._journal.update_soon(backend=notes)

    def _show(self, progress: Progress) -> None:
        is_stopping = self._is_stopping and progress.status is Status.RUNNING
        usual = "Stopping." if is_stopping else progress.message
        message = progress.trouble or self._journal.disk_message or usual
        notes = self._backend.notes | {IS_BEHIND: progress.is_behind}
        if (progress.status, message, notes) != self._shown:
            self._shown = (progress.status, message, notes)
            if self._record.backend.get(IS_BEHIND) and not progress.is_behind:
                self._journal.settle()  # Whoever has waited for this reads the log at once.
            notes = self._record.backend | notes
            self._journal.update(status=progress.status, message=message, backend=notes)

    def _finish(self, ending: Ending) -> None:
        if self._origin:
            self._origin.wait_briefly()
        fields = {"status": ending.status.value, "exit_code": ending.exit_code}
        message, death = ending.message, None
        if ending.cause:
            death, memory = fields | {"reason": ending.cause}, ""
            if ending.memory_mb:
                death["memory_mb"], memory = (
                    ending.memory_mb,
                    f", last seen using {ending.memory_mb:,} MB",
                )
            message = f"It died{memory}: {ending.cause}. {message}"
        if ending.exit_code == 1:  # Python's, after an exception.
            self._journal.note_error(self._last_error.find())
        if self._gap:
            message += f" Its log may be incomplete. {self._gap}"
            message += takeover.mention_copy(self._record)
        else:
            takeover.drop_earlier_copy(self._record)
        times = {}
        if ending.ended:  # Lines that were copied later bear the time of their copying.
            last_output, ended = self._record.last_output, max(ending.ended, self._record.created)
            times = {"ended": ended, "last_output": last_output and min(last_output, ended)}
        self._journal.finish(
            ending.status,
            "died" if death else "end",
            death or fields,
            exit_code=ending.exit_code,
            message=message.strip(),
            death=death,
            backend=self._record.backend | self._backend.notes,
            **times,
        )
        folder.remove(self._record.id, paths.JOB_LOCK)  # No runner will want it again.

    def _give_up(self, reason: str) -> None:
        """An unfinished line is written as it stands, and again in full if copying resumes."""
        advice = "; asking for the job again reconnects" if self._backend.can_resume else ""
        copy = takeover.mention_copy(self._record)
        self._journal.finish(
            Status.LOST,
            "end",
            {"status": Status.LOST.value, "reason": reason},
            message=f"{reason} The outcome is unknown{advice}.{copy}",
            backend=self._record.backend | self._backend.notes | takeover.noted(self._line_starts),
        )
