"""Tracks a job's state.

The state comes from the controller, else from the accounting database, else from the job's files.
"""

import math
import time

from ..runner.protocol import JobEnding, JobLost
from . import commands, files, states
from .accounting import accounted_rows
from .commands import REVOKED, CommandFailed, JobRow
from .job_state import JobState
from .output_copier import OutputCopier
from .queue import QueueAnswer, SharedQueue
from .self_report import SelfReport, read_report

# How long a job that Slurm does not list may print nothing before it is LOST. The three limits are
# for a cluster without accounting, one with accounting, and a controller that is down.
_FORGOTTEN_SECONDS = 5.0
_UNACCOUNTED_SECONDS = 60.0  # The accounting database may lag behind the controller.
_UNREACHABLE_SECONDS = 1800.0  # Jobs run on while a controller is restarted.
_ACCOUNT_SECONDS = 15.0  # The least time between two questions to the database.
_FIRST_ANSWER_SECONDS = 6.0
_WAIT_SECONDS = 0.05
# A job that runs stays listed for MinJobAge after its end, which is 300 s by default.
JUST_LISTED_SECONDS = 60.0


class StateWatcher:
    """Keeps `row` up to date, and decides when the job has ended and how."""

    def __init__(self, job: JobState, listed_at: float) -> None:
        """`listed_at` is when Slurm listed the row that `job` has."""
        self.row = job.row
        self.why_unlisted = ""  # Why Slurm does not list the job. Empty while it does.
        # The rows of its tasks, if the job has turned out to be an array.
        self.array_rows: list[JobRow] = []
        # For each shared output file, the id of another job that writes to it.
        self.other_writers: dict[str, str] = {}
        self._job = job
        self._cluster = job.cluster
        self._queue = SharedQueue(job.row.uid, job.cluster)
        self._last_listed = listed_at
        self._report: SelfReport | None = None
        self._last_answer_asked = time.time()
        # A recent row spares the wait for the shared queue, unless the job's file is shared. Only
        # an answer about all of the owner's jobs tells whether another job wrote to that file.
        self._is_current = (
            self._last_answer_asked - listed_at < _FIRST_ANSWER_SECONDS
            and not _shared_paths(job.row)
        )
        self._is_confirmed = False  # Whether two answers in a row have given the same state.
        self._unlisted_limit = 0.0
        self._unlisted_since = 0.0
        self._next_account = 0.0

    @property
    def trouble(self) -> str:
        return (
            self.why_unlisted
            and f"{self.why_unlisted} The job's state is unknown, but its output is still copied."
        )

    @property
    def may_be_over(self) -> bool:
        """Whether the job may prove to have ended within seconds.

        Someone who has just attached should then wait, instead of being told that the job runs.
        """
        is_forgotten = bool(self.why_unlisted) and self._unlisted_limit == _FORGOTTEN_SECONDS
        return not self._is_current or is_forgotten or states.is_final(self.row)

    def expect_change(self) -> None:
        self._queue.expect_change()

    def wait_for_answer(self) -> None:
        """Wait for an answer from Slurm, unless the row is recent.

        The wait is short, so that the output is still copied while the controller is down.
        """
        deadline = time.monotonic() + _FIRST_ANSWER_SECONDS
        while not (self._is_current or self._read_new_answer()) and time.monotonic() < deadline:
            time.sleep(_WAIT_SECONDS)
        self._read_report()

    def update(self) -> None:
        self._read_new_answer()
        self._read_report()
        # If the output file of a pending job has changed, the job has probably started.
        if states.is_waiting(self.row) and self.row.restarts == "0":
            changed = files.last_change(files.paths(self.row).values())
            if changed >= (commands.seconds(self.row.submitted) or time.time()):
                self.expect_change()

    def is_unchanged(self, since: float) -> bool:
        """Whether Slurm still does not list the job, and its files have not changed since then."""
        changed = files.last_change(states.files_so_far(self.row).values())
        reported = self._report.written if self._report else 0
        is_silent = bool(self.why_unlisted) or not self._is_current
        return is_silent and not states.is_final(self.row) and max(changed, reported) <= since

    def ending(self, copier: OutputCopier) -> JobEnding | None:
        """How the job ended, or None if it has not. Raises `JobLost` if that cannot be known.

        Call this only once `copier` has been drained since the last `update`.
        """
        row = self.row
        if states.is_final(row):
            is_sure = (
                self._is_confirmed or self.why_unlisted or row.state not in states.MAY_BE_REQUEUED
            )
            return states.ending(row) if is_sure else None
        if not self.why_unlisted:
            return None
        unlisted_for = time.monotonic() - self._unlisted_since
        may_answer_soon = (
            self._unlisted_limit == _UNREACHABLE_SECONDS and unlisted_for < _UNACCOUNTED_SECONDS
        )
        from_files = not may_answer_soon and states.ending_in_files(
            row, self._report, *copier.last_text()
        )
        if from_files:
            return from_files
        if min(unlisted_for, time.monotonic() - copier.last_growth) > self._unlisted_limit:
            raise JobLost(self.why_unlisted)
        return None

    def _read_new_answer(self) -> bool:
        """Update the row from the shared queue. Returns False if that has no new answer."""
        answer = self._queue.poll()
        if answer.asked <= self._last_answer_asked <= time.time():
            return False
        self._last_answer_asked, self._is_current = answer.asked, True
        if answer.error:
            self._note_unlisted(f"Slurm does not answer: {answer.error}", _UNREACHABLE_SECONDS)
            return True
        rows = [row for row in answer.rows_of(self.row.id) if row.continues(self.row)]
        if not rows:
            self._explain_absence(answer)
        elif rows[0].id != self.row.id:
            self.array_rows = rows
        elif rows[0].state == REVOKED:
            self._follow_to_sibling()
        else:
            self._last_listed = answer.asked
            self._accept_row(rows[0])
        self._note_other_writers(answer)
        return True

    def _explain_absence(self, answer: QueueAnswer) -> None:
        was_just_listed = answer.asked - self._last_listed < JUST_LISTED_SECONDS
        self._read_report()
        if was_just_listed and states.has_left_queue_unstarted(self.row, self._report):
            self._accept_row(self.row._replace(state="CANCELLED", ended=str(int(answer.asked))))
        else:
            self._ask_accounting()

    def _follow_to_sibling(self) -> None:
        """Another cluster of the federation has the job, and this answer lacks its copy."""
        self.row = self.row._replace(state=REVOKED)
        if self._cluster:  # Only a question that names no cluster goes to all of the federation.
            self._cluster, self._queue = "", SharedQueue(self.row.uid, "")
        else:
            self._ask_accounting()
            self._note_unlisted("Another cluster of the federation has taken it.", math.inf)

    def _note_other_writers(self, answer: QueueAnswer) -> None:
        row = self.row
        if not states.has_run(row) or not (shared_paths := _shared_paths(row)):
            return
        started = commands.seconds(row.started) or answer.asked
        is_one_file_for_all_tasks = files.is_shared(row, "out", by_tasks=True)
        for other in answer.rows.values():
            if other.id == row.id or other.is_batch == "0" or not states.has_run(other):
                continue
            if (
                other.array_id == row.array_id and is_one_file_for_all_tasks
            ):  # `OutputCopier` marks that gap itself.
                continue
            # Slurm counts whole seconds, so jobs that meet in one second may have overlapped.
            if states.is_final(other) and (commands.seconds(other.ended) or 0) < started:
                continue
            for path in shared_paths.intersection(files.paths(other).values()):
                self.other_writers.setdefault(path, other.id)

    def _accept_row(self, row: JobRow) -> None:
        old = self.row
        if not states.has_run(row):  # A requeued job's files are still those of its last attempt.
            row = row._replace(host=old.host, sluid=old.sluid)
        elif row.restarts == old.restarts:
            # The self-report may have given the SLUID.
            row = row._replace(sluid=row.sluid or old.sluid)
        self._is_confirmed = row.state == old.state
        if not self._is_confirmed:
            self.expect_change()
        self.row, self.why_unlisted = row, ""

    def _ask_accounting(self) -> None:
        if time.monotonic() < self._next_account:
            return
        self._next_account = time.monotonic() + _ACCOUNT_SECONDS
        forgotten = f"Slurm no longer knows job {self.row.id}."
        try:
            rows = accounted_rows(self.row.id, self._cluster)
        except CommandFailed:
            self._note_unlisted(forgotten, _FORGOTTEN_SECONDS)
            return
        self._note_unlisted(forgotten, _UNACCOUNTED_SECONDS)
        old = self.row
        rows = [row for row in rows if (row.uid, row.folder) == (old.uid, old.folder)]
        if rows and rows[0].id != old.id:
            self.array_rows = rows
        elif rows and states.is_final(row := rows[0]):
            self.row = old._replace(
                state=row.state,
                status=row.status,
                started=row.started,
                ended=row.ended,
                number=row.number,
                nodes=row.nodes,
                restarts=max(old.restarts, row.restarts, key=int),
                host=row.host or old.host,
                sluid=row.sluid or old.sluid,
            )

    def _note_unlisted(self, why: str, limit: float) -> None:
        if not self.why_unlisted:
            self._unlisted_since = time.monotonic()
        self.why_unlisted, self._unlisted_limit = why, limit

    def _read_report(self) -> None:
        """Update the row from the self-report, which shows a start before Slurm does."""
        row = self.row
        report = read_report(self._job.report, row.task)
        if report != self._report:
            self._report = report
            self.expect_change()
        if report and _tells_of_new_start(report, row):
            state = row.state if states.is_final(row) else "RUNNING"
            where = {"number": report.number, "host": report.host, "nodes": report.host}
            started = str(int(report.written)) if report.exit_code is None else ""
            restarts = str(report.restarts)
            where["sluid"] = report.sluid
            self.row = row._replace(state=state, restarts=restarts, started=started, **where)
        elif report:
            self.row = row._replace(host=row.host or report.host, sluid=row.sluid or report.sluid)


def _tells_of_new_start(report: SelfReport, row: JobRow) -> bool:
    """Whether the self-report is from an attempt that the row does not yet show as started."""
    restarts = int(row.restarts)
    return report.restarts > restarts or (report.restarts == restarts and states.is_waiting(row))


def _shared_paths(row: JobRow) -> set[str]:
    """The job's files whose names another job could have too. `%b` repeats every ten tasks."""
    return {
        path
        for stream, path in files.paths(row).items()
        if files.is_shared(row, stream) or "b" in files.symbols(row, stream)
    }
