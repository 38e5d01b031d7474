"""Follows one job or task: its state comes from the shared queue, and its output from its files."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from ..runner.protocol import JobEnding, JobLost, JobProgress, Marker, OutputChunk
from . import states
from .cancelling import Canceller
from .commands import JobRow
from .job_state import JobState
from .output_copier import OutputCopier
from .state_watcher import StateWatcher

_POLL_SECONDS = 0.1
_PENDING_POLL_SECONDS = 0.2


class IsAnArray(JobLost):
    """A job that was followed as a single job has turned out to be an array.

    That happens if the controller did not list the job just after its submission.
    """

    def __init__(self, rows: list[JobRow]) -> None:
        super().__init__("It has turned out to be an array, whose tasks are not yet recorded.")
        self.rows = rows


class JobFollower:
    """Follows a single job or task. `SlurmBackend` passes `state`, `read` and `stop` to this."""

    def __init__(self, job: JobState, listed_at: float, *, is_behind: bool) -> None:
        """`listed_at` is when Slurm listed the row that `job` has."""
        self._job = job
        self._watcher = StateWatcher(job, listed_at)
        self._copier = OutputCopier(job)
        self._canceller = Canceller(job.row.id, job.cluster, self._watcher.expect_change)
        self._is_behind = is_behind
        self._next_read: float | None = None
        self._reported_writers: set[str] = set()
        self._ending: JobEnding | None = None

    def notes(self) -> dict[str, Any]:
        copier = self._copier
        return self._job._replace(
            row=self._watcher.row,
            files=copier.places,
            marked=copier.marked_requeues,
            run=copier.attempt,
            is_stop_refused=self._canceller.is_refused,
        ).notes()

    def check_for_change(self, since: float) -> None:
        """Raise `JobLost` if nothing has changed since the last runner gave up on the job."""
        self._watcher.wait_for_answer()
        if self._watcher.is_unchanged(since):
            raise JobLost(self._watcher.why_unlisted or "Slurm does not answer.")

    def state(self) -> JobProgress | JobEnding:
        if self._ending:
            return self._ending
        progress = states.progress(self._watcher.row)
        if self._is_behind:
            progress = progress._replace(message="The job's log is still being copied.")
        trouble = self._canceller.trouble or self._watcher.trouble or self._copier.trouble
        return progress._replace(trouble=trouble, is_behind=self._is_behind)

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterator[OutputChunk | Marker]:
        watcher, copier = self._watcher, self._copier
        if self._next_read is None:
            watcher.wait_for_answer()
            yield from copier.begin(watcher.row, offsets, reruns_seen=states.reruns(self._job.row))
        elif copier.is_drained and (wait := self._next_read - time.monotonic()) > 0:
            time.sleep(min(timeout, wait))
            if timeout < wait:
                return
        interval = _PENDING_POLL_SECONDS if states.is_waiting(watcher.row) else _POLL_SECONDS
        self._next_read = time.monotonic() + interval
        watcher.update()
        if watcher.array_rows:
            raise IsAnArray(watcher.array_rows)
        for item in copier.read(watcher.row, offsets):
            # Slurm writes such a notice into the output when it ends or requeues a job.
            if isinstance(item, OutputChunk) and b"*** JOB " in item.data:
                watcher.expect_change()
            yield item
        if copier.is_drained:
            yield from self._mark_other_writers()
            self._ending = watcher.ending(copier)
            if self._ending:
                self._canceller.has_job_ended = True
                yield from copier.finish(watcher.row)
            elif not watcher.may_be_over:
                self._is_behind = False

    def pause(self) -> None:
        """Keep track of the job's state, since Slurm may forget it before the next `read`."""
        if self._next_read is not None:
            self._watcher.update()

    def stop(self) -> None:
        self._canceller.start()

    def _mark_other_writers(self) -> Iterator[Marker]:
        for path, other in self._watcher.other_writers.items():
            if path not in self._reported_writers:
                self._reported_writers.add(path)
                yield Marker(
                    "gap",
                    f"slurm:{other} also writes to {path}, so their lines may be mixed, or have "
                    "overwritten one another. Put %j in the file's name.",
                )
