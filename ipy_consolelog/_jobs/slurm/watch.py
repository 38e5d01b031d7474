"""A job's state: from the controller, else the accounting database, else the job's own files."""

import time

from ..runner.protocol import Ending, Lost
from . import commands, files, states
from .commands import Refused, Row
from .known import Known
from .mirror import Mirror
from .queue import Queue
from .report import Report, read_report

# How long a job that Slurm doesn't speak of may print nothing before it is LOST.
_FORGOTTEN_SECONDS = 5.0
_UNACCOUNTED_SECONDS = 60.0  # The database may lag behind the controller.
_UNREACHABLE_SECONDS = 1800.0  # Jobs run on while a controller is restarted.
_ACCOUNT_SECONDS = 15.0
_FIRST_ANSWER_SECONDS = 6.0
_WAIT_SECONDS = 0.05


class Watch:
    def __init__(self, job: Known, heard: float) -> None:
        """`heard` is when Slurm said what `job` holds."""
        self.row = job.row
        self.silence = ""  # Why Slurm says nothing of it.
        self._job = job
        self._queue = Queue(job.row.uid, job.cluster)
        self._report: Report | None = None
        self._heard = time.time()
        self._is_current = self._heard - heard < _FIRST_ANSWER_SECONDS
        self._is_confirmed = False  # Two answers running have given its state.
        self._patience = 0.0
        self._silent_since = 0.0
        self._next_account = 0.0

    @property
    def trouble(self) -> str:
        return self.silence and f"{self.silence} Its state is unknown, but its files are read."

    @property
    def may_be_over(self) -> bool:
        """Whether a few seconds will settle it, so that a first look had better wait."""
        is_forgotten = bool(self.silence) and self._patience == _FORGOTTEN_SECONDS
        return not self._is_current or is_forgotten or states.is_final(self.row)

    def expect_news(self) -> None:
        self._queue.expect_news()

    def wait_for_answer(self) -> None:
        """Unless one is at hand. If the controller is down, the files must not wait for long."""
        deadline = time.monotonic() + _FIRST_ANSWER_SECONDS
        while not (self._is_current or self._hear()) and time.monotonic() < deadline:
            time.sleep(_WAIT_SECONDS)
        self._read_report()

    def update(self) -> None:
        self._hear()
        self._read_report()
        if states.is_waiting(self.row) and self.row.restarts == "0":
            changed = files.last_change(files.paths(self.row).values())
            if changed >= (commands.seconds(self.row.submitted) or time.time()):
                self.expect_news()

    def has_no_news(self, since: float) -> bool:
        changed = files.last_change(states.files_so_far(self.row).values())
        reported = self._report.written if self._report else 0
        is_silent = bool(self.silence) or not self._is_current
        return is_silent and not states.is_final(self.row) and max(changed, reported) <= since

    def ending(self, mirror: Mirror) -> Ending | None:
        """Ask only once `mirror` has been drained since the last `update`. Raises `Lost`."""
        row = self.row
        if states.is_final(row):
            is_sure = self._is_confirmed or self.silence or row.state not in states.MAY_BE_REQUEUED
            return states.ending(row) if is_sure else None
        if not self.silence:
            return None
        silent = time.monotonic() - self._silent_since
        may_answer_soon = self._patience == _UNREACHABLE_SECONDS and silent < _UNACCOUNTED_SECONDS
        told = not may_answer_soon and states.ending_in_files(
            row, self._report, *mirror.last_words()
        )
        if told:
            return told
        if min(silent, time.monotonic() - mirror.last_growth) > self._patience:
            raise Lost(self.silence)
        return None

    def _hear(self) -> bool:
        """False if there is no new answer."""
        answer = self._queue.poll()
        if answer.asked <= self._heard <= time.time():
            return False
        self._heard, self._is_current = answer.asked, True
        if answer.error:
            self._note_silence(f"Slurm does not answer: {answer.error}", _UNREACHABLE_SECONDS)
        elif not self._take(commands.rows_in(answer.listing, self.row.id)):
            self._ask_accounting()
        return True

    def _take(self, rows: list[Row]) -> bool:
        if not rows or not rows[0].continues(self.row):
            return False
        row, old = rows[0], self.row
        if not states.has_run(row):  # Its files are still those of its last run.
            row = row._replace(host=old.host)
        self._is_confirmed = row.state == old.state
        if not self._is_confirmed:
            self.expect_news()
        self.row, self.silence = row, ""
        return True

    def _ask_accounting(self) -> None:
        if time.monotonic() < self._next_account:
            return
        self._next_account = time.monotonic() + _ACCOUNT_SECONDS
        forgotten = f"Slurm no longer knows job {self.row.id}."
        try:
            rows = commands.accounted(self.row.id, self._job.cluster)
        except Refused:
            self._note_silence(forgotten, _FORGOTTEN_SECONDS)
            return
        self._note_silence(forgotten, _UNACCOUNTED_SECONDS)
        for row in filter(states.is_final, rows[:1]):
            if (row.uid, row.folder) == (self.row.uid, self.row.folder):
                told = ("state", "status", "started", "ended", "number", "nodes")
                self.row = self.row._replace(**{key: getattr(row, key) for key in told})

    def _note_silence(self, why: str, patience: float) -> None:
        if not self.silence:
            self._silent_since = time.monotonic()
        self.silence, self._patience = why, patience

    def _read_report(self) -> None:
        """It tells of a start at once, and of where the job runs."""
        row = self.row
        report = read_report(self._job.report, row.task)
        if report != self._report:
            self._report = report
            self.expect_news()
        if report and (report.restarts, 1) > (int(row.restarts), not states.is_waiting(row)):
            state = row.state if states.is_final(row) else "RUNNING"
            where = {"number": report.number, "host": report.host, "nodes": report.host}
            started = str(int(report.written)) if report.exit_code is None else ""
            restarts = str(report.restarts)
            self.row = row._replace(state=state, restarts=restarts, started=started, **where)
        elif report and not row.host:
            self.row = row._replace(host=report.host)
