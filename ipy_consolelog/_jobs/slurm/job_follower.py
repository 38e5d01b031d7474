"""Follows one job or task: its state comes from the shared queue, and its output from its files."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from ..runner.protocol import Ending, Lost, Marker, Output, Progress
from . import states
from .cancelling import Canceller
from .commands import Row
from .known import Known
from .mirror import Mirror
from .watch import Watch

_POLL_SECONDS = 0.1
_PENDING_POLL_SECONDS = 0.2


class IsAnArray(Lost):
    """The controller did not answer when the job was submitted, and now it lists tasks."""

    def __init__(self, rows: list[Row]) -> None:
        super().__init__("It has turned out to be an array, whose tasks are not yet recorded.")
        self.rows = rows


class JobFollower:
    """The `state`, `read` and `stop` of a backend, for a job that is not a whole array."""

    def __init__(self, job: Known, heard: float, *, is_behind: bool) -> None:
        """`heard` is when Slurm said what `job` holds."""
        self._job = job
        self._watch = Watch(job, heard)
        self._mirror = Mirror(job)
        self._canceller = Canceller(job.row.id, job.cluster, self._watch.expect_news)
        self._is_behind = is_behind
        self._next_read: float | None = None
        self._told_writers: set[str] = set()
        self._ending: Ending | None = None

    def notes(self) -> dict[str, Any]:
        mirror = self._mirror
        return self._job._replace(
            row=self._watch.row,
            files=mirror.places,
            marked=mirror.marked,
            run=mirror.run,
            is_stop_refused=self._canceller.is_refused,
        ).notes()

    def check_for_news(self, since: float) -> None:
        """A runner gave up on the job then. Raises `Lost` if this one would do no better."""
        self._watch.wait_for_answer()
        if self._watch.has_no_news(since):
            raise Lost(self._watch.silence or "Slurm does not answer.")

    def state(self) -> Progress | Ending:
        if self._ending:
            return self._ending
        progress = states.progress(self._watch.row)
        if self._is_behind:
            progress = progress._replace(message="The job's log is still being copied.")
        trouble = self._canceller.trouble or self._watch.trouble or self._mirror.trouble
        return progress._replace(trouble=trouble, is_behind=self._is_behind)

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterator[Output | Marker]:
        watch, mirror = self._watch, self._mirror
        if self._next_read is None:
            watch.wait_for_answer()
            yield from mirror.begin(watch.row, offsets, had_run=states.reruns(self._job.row))
        elif mirror.is_drained and (wait := self._next_read - time.monotonic()) > 0:
            time.sleep(min(timeout, wait))
            if timeout < wait:
                return
        interval = _PENDING_POLL_SECONDS if states.is_waiting(watch.row) else _POLL_SECONDS
        self._next_read = time.monotonic() + interval
        watch.update()
        if watch.array_rows:
            raise IsAnArray(watch.array_rows)
        for item in mirror.read(watch.row, offsets):
            if isinstance(item, Output) and b"*** JOB " in item.data:
                watch.expect_news()
            yield item
        if mirror.is_drained:
            yield from self._tell_of_other_writers()
            self._ending = watch.ending(mirror)
            if self._ending:
                self._canceller.has_job_ended = True
                yield from mirror.finish(watch.row)
            elif not watch.may_be_over:
                self._is_behind = False

    def pause(self) -> None:
        """Keep hearing from Slurm, which may forget the job's outcome before we read again."""
        if self._next_read is not None:
            self._watch.update()

    def stop(self) -> None:
        self._canceller.start()

    def _tell_of_other_writers(self) -> Iterator[Marker]:
        for path, other in self._watch.other_writers.items():
            if path not in self._told_writers:
                self._told_writers.add(path)
                yield Marker(
                    "gap",
                    f"slurm:{other} also writes to {path}, so their lines may be mixed, or have "
                    "overwritten one another. Put %j in the file's name.",
                )
