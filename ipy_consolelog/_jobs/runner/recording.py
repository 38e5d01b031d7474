"""The one loop that keeps a job's log and record in step with its backend."""

import contextlib
import math

from ..._journal.disk import DISK_WAIT_SECONDS, LAST_WRITE_SECONDS
from ..._journal.journal import Journal
from ..._journal.kernel_copier import KernelCopier
from ..._journal.last_error import LastError, may_follow_an_exception
from ..._journal.options import LogOptions
from ..._journal.origin import OriginNotes
from ..._notifications.notifier import Notifier
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.line_format import FINISHED
from ..._store.runs.records import Record, Status
from .. import job_files
from ..notes import IS_BEHIND
from . import takeover
from .protocol import Backend, JobEnding, JobLost, JobProgress, Marker, OutputChunk
from .stop_request import LocalStopRequest, StopRequest

_STOP_POLL_SECONDS = 0.2
_PAUSE_SECONDS = 0.02
# A cluster keeps its job's output and the job does not wait for the runner, so a runner that only
# copies can wait far longer for the disk.
_COPY_DISK_WAIT_SECONDS = 24 * 3600.0
_RECALLED_LINES = 500  # How much of an earlier runner's log is searched for a traceback.


class JobRecording:
    """Copies one job's output into its log, and its state into its record, until it has ended."""

    def __init__(
        self,
        backend: Backend,
        record: Record,
        options: LogOptions,
        secrets: set[str],
        offsets: dict[str, int],
        *,
        is_restarted: bool = False,
    ) -> None:
        """`offsets` are the bytes of each stream that an earlier runner has already written.

        `is_restarted` means that a guard started this recorder, which appends to the log as it is.
        """
        self._backend = backend
        self._record = record
        self._offsets = {"out": 0, "err": 0} | offsets
        # The offset at which each stream's unfinished line starts.
        self._line_starts = dict(self._offsets)
        self._secrets = set(secrets)
        self._last_gap_reason = ""
        self._last_error = LastError()
        self._is_stopping = False
        self._stop_request = (StopRequest if backend.can_resume else LocalStopRequest)(record.id)
        self._max_disk_wait = _COPY_DISK_WAIT_SECONDS if backend.can_resume else DISK_WAIT_SECONDS
        self._stored_progress: object = None
        is_new = record.status is not Status.LOST and not is_restarted
        # If the job has already ended, only its background children are left. Their lines follow
        # the `end` marker that the log has.
        self._has_logged_end = is_restarted and record.finished
        state = backend.state()
        progress = state if isinstance(state, JobProgress) else JobProgress(Status.RUNNING)
        if not self._has_logged_end:
            record.status, record.message, record.ended = progress.status, "", None
            record.is_draining = False
        record.can_notify = options.can_notify
        start_fields = {"job": record.name[:200]}
        if "address" in backend.notes:
            start_fields["address"] = backend.notes["address"]
        if is_restarted or any(offsets.values()):
            self._recall_last_lines()
        self._journal = Journal(
            record,
            options,
            secrets,
            resume=is_restarted,
            start_fields=start_fields,
            max_disk_wait=self._max_disk_wait,
        )
        self._notifier = Notifier(self._journal)
        self._kernels = KernelCopier(self._journal, is_restarted=is_restarted)
        # A runner that takes over knows less about the job's origin, so it leaves that as recorded.
        self._origin = OriginNotes(self._journal, backend.origin) if is_new else None
        if any(offsets.values()):
            self._journal.marker(
                "resumed",
                reason="Lines that were printed while no recorder ran have this timestamp.",
            )
        if not self._has_logged_end:
            self._store_progress(progress)
        self._journal.wait_for_record(timeout=10)

    def run(self) -> None:
        has_ended = self._has_logged_end or self._record_until_the_end()
        self._notifier.tick()
        if has_ended:
            # Lines from background children follow the `end` marker.
            while self._backend.lingers():
                self._step()
            self._kernels.catch_up()
            job_files.remove(self._record.id, paths.JOB_STOP_REQUEST)
        if self._origin:
            self._origin.wait()
        self._journal.close(max(self._max_disk_wait, LAST_WRITE_SECONDS))
        self._backend.close()
        takeover.unlock(self._record.id)

    def _record_until_the_end(self) -> bool:
        """Returns False if the runner had to give up before the job's end was known."""
        try:
            while isinstance(state := self._backend.state(), JobProgress):
                self._store_progress(state)
                self._step()
        except JobLost as error:
            self._give_up(str(error))
            return False
        except Exception as error:
            self._give_up(f"Its recorder failed ({type(error).__name__}).")
            return False
        self._finish(state)
        return True

    def _step(self) -> None:
        if not self._is_stopping and self._stop_request.is_made():
            self._is_stopping = True
            self._backend.stop()
        if self._origin:
            self._origin.tick()
        until_kernels = math.inf if self._must_wait_for_the_disk() else self._kernels.tick()
        timeout = min(self._journal.tick(), until_kernels, _STOP_POLL_SECONDS)
        self._store_checkpoint()
        if self._must_wait_for_the_disk():
            self._backend.pause(
                _STOP_POLL_SECONDS if self._journal.disk.trouble else _PAUSE_SECONDS
            )
        else:
            self._copy_output(timeout)

    def _must_wait_for_the_disk(self) -> bool:
        """Whether to stop reading, so that the disk can catch up.

        Unread output stays on the cluster, or fills a local job's pipes and so blocks the job.
        """
        # A job that is being stopped must be able to print in order to clean up. Once it has
        # exited, its outcome is reported only when the last of its output has been read.
        extra_backlogs = self._backend.was_asked_to_exit + self._backend.has_exited
        return self._journal.disk.should_pause(extra_backlogs)

    def _copy_output(self, timeout: float) -> None:
        for item in self._backend.read(timeout, self._offsets):
            # For a job that prints without a pause, this is the only moment when the log matches
            # the offsets.
            self._store_checkpoint()
            self._learn_secrets()
            match item:
                case OutputChunk(stream, b""):
                    self._journal.close_buffer(stream)
                case OutputChunk(stream, data):
                    self._journal.feed(stream, stream, data)
                    self._last_error.feed(stream, data)
                    if whole_lines := data.rfind(b"\n") + 1:
                        self._line_starts[stream] = self._offsets[stream] + whole_lines
                    self._offsets[stream] += len(data)
                case Marker("gap", reason):
                    self._finish_lines()
                    self._journal.note_loss(reason)
                    self._last_gap_reason = reason
                case Marker(keyword, reason):
                    self._finish_lines()
                    self._journal.marker(keyword, reason=reason)

    def _recall_last_lines(self) -> None:
        """The traceback that explains the job's failure may have been logged by the last runner."""
        # This import is slow, and is needed only after a takeover.
        from ..._store.logs.reader import Reader

        with contextlib.suppress(ConsoleLogError):
            for entry in Reader(self._record.path).read_before(None, _RECALLED_LINES).entries:
                if entry.mark == FINISHED:
                    self._last_error.feed(entry.kind, f"{entry.text}\n".encode())

    def _finish_lines(self) -> None:
        self._journal.close_buffers()
        self._kernels.release_lines()
        self._line_starts = dict(self._offsets)

    def _learn_secrets(self) -> None:
        """Mask any secrets that the backend has found since, such as a token that was rotated."""
        if new := self._backend.secrets - self._secrets:
            self._secrets |= new
            self._journal.masker.add(new)

    def _store_checkpoint(self) -> None:
        """Store a place in the log with its offsets, from which a later runner can resume."""
        if not self._backend.can_resume:
            if self._record.kernels and self._journal.flushed_position():
                self._kernels.store_cursors()
        elif not self._kernels.is_holding_lines and (place := self._journal.flushed_position()):
            self._kernels.store_cursors()
            checkpoint = {"place": place, "offsets": dict(self._line_starts)}
            if checkpoint != self._record.backend.get(takeover.CHECKPOINT):
                notes = self._record.backend | {takeover.CHECKPOINT: checkpoint}
                self._journal.update_soon(backend=notes)

    def _store_progress(self, progress: JobProgress) -> None:
        is_stopping = self._is_stopping and progress.status is Status.RUNNING
        usual = "Stopping." if is_stopping else progress.message
        message = progress.trouble or self._journal.disk_message or usual
        notes = self._backend.notes | {IS_BEHIND: progress.is_behind}
        if (progress.status, message, notes) != self._stored_progress:
            self._stored_progress = (progress.status, message, notes)
            if self._record.backend.get(IS_BEHIND) and not progress.is_behind:
                # Whoever waits for the copy reads the log at once, so write the log first.
                self._kernels.flush_lines()
            notes = self._record.backend | notes
            self._journal.update(status=progress.status, message=message, backend=notes)

    def _finish(self, ending: JobEnding) -> None:
        if self._origin:
            self._origin.wait_briefly()
        self._kernels.catch_up()
        fields = {"status": ending.status.value, "exit_code": ending.exit_code}
        # Some clusters give no exit code.
        code = 1 if ending.exit_code is None else ending.exit_code
        message, death = ending.message, None
        if ending.cause:
            death = fields | {"reason": ending.cause}
            memory = ""
            if ending.memory_mb:
                death["memory_mb"] = ending.memory_mb
                memory = f", last seen using {ending.memory_mb:,} MB"
            message = f"It died{memory}: {ending.cause}. {message}"
        if ending.status is Status.FAILED and not ending.cause and may_follow_an_exception(code):
            self._journal.note_error(self._kernels.explain(self._last_error.find()))
        if self._last_gap_reason:
            message += f" Its log may be incomplete. {self._last_gap_reason}"
            message += takeover.mention_earlier_copy(self._record)
        else:
            takeover.drop_earlier_copy(self._record)
        times = {}
        # Lines that were copied after the job's end have the time of their copying.
        if ending.ended:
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
        # No other runner will need the lock of a job that has ended.
        job_files.remove(self._record.id, paths.JOB_LOCK)

    def _give_up(self, reason: str) -> None:
        """Mark the job as `LOST`.

        An unfinished line is written as it stands, and again in full if copying resumes.
        """
        advice = "; asking for the job again reconnects" if self._backend.can_resume else ""
        copy = takeover.mention_earlier_copy(self._record)
        self._journal.close_buffers()
        self._kernels.release_lines()
        self._kernels.store_cursors()
        self._journal.finish(
            Status.LOST,
            "end",
            {"status": Status.LOST.value, "reason": reason},
            message=f"{reason} The outcome is unknown{advice}.{copy}",
            backend=self._record.backend
            | self._backend.notes
            | takeover.offsets_as_notes(self._line_starts),
        )
