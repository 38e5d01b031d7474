"""A job on Slurm: its state comes from the shared queue, and its output from its files."""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Iterator, Mapping

from ..._journal.messages import replace
from ..._journal.origin import Origin
from ..._store.status import Record
from ..requests import DOUBT, TASKS, Submission
from ..runner.origin import origin_of
from ..runner.protocol import Backend, Ending, Lost, Marker, Output, Progress
from ..runner.start import run
from . import commands, names, script, states
from .commands import Refused, Row
from .known import Known
from .mirror import Mirror
from .options import SlurmOptions
from .watch import Watch

_POLL_SECONDS = 0.1
_PENDING_POLL_SECONDS = 0.2
_RETRY_SECONDS = 10.0


def main() -> None:
    run(SlurmOptions, SlurmBackend)


class SlurmBackend(Backend):
    name = "slurm"
    can_resume = True

    def __init__(self, job_id: str, options: SlurmOptions) -> None:
        self.notes = {}
        self._id = job_id
        self._options = options
        self._name = ""  # As it was submitted, if by this runner.
        self._tasks: list[Row] = []
        self._is_behind = False
        self._next_read: float | None = None
        self._stop_trouble = ""
        self._ending: Ending | None = None

    def prepare(self, submission: Submission) -> str:
        # A rank in these variables is the submitter's.
        self.origin = dataclasses.replace(origin_of(submission), environ={})
        self._name = submission.name
        return submission.name

    def start(self, submission: Submission) -> None:
        batch, cwd = script.make_batch(submission, self._options.words), submission.cwd or ""
        number, cluster = commands.submit(batch.words, batch.text, cwd, batch.env)
        self._submitted = time.time()
        with contextlib.suppress(Refused):  # The job stands, and the queue will tell of it.
            self._tasks = commands.rows_in(commands.list_queue(f"--jobs={number}", cluster), number)
        row = self._tasks[0] if self._tasks else Row(number, uid=str(os.getuid()), folder=cwd)
        self._follow(Known(row, cluster, script.report_path(self._id), batch.appends), time.time())
        self.notes[DOUBT] = batch.doubt
        if row.task:
            self.notes[TASKS] = names.name_tasks(self._tasks)
        for slurm_id in {number, row.id}:
            names.point(slurm_id, self._id)

    def attach(self, known: Record | None) -> str:
        if not (job := Known.of(known.backend if known else self._options.notes)):
            raise Lost("Its recorder died while submitting it. Look for it with `squeue --me`.")
        self._follow(job, 0 if known else self._options.notes["heard"])
        self._is_behind = True
        if known:
            if known.ended:  # A runner has given up on it, and so would we, unless there is news.
                self._watch.wait_for_answer()
                if self._watch.has_no_news(since=known.ended):
                    raise Lost(self._watch.silence or "Slurm does not answer.")
            return known.name
        names.point(job.row.id, self._id)
        self.started = commands.seconds(job.row.submitted)
        if not self._name:
            self.origin = Origin(cwd=job.row.folder, is_past=True)
        elif time.time() - self._options.notes["heard"] > _RETRY_SECONDS:
            self.origin = dataclasses.replace(self.origin, is_past=True)
        return self._name or job.row.name

    def companions(self) -> Iterator[tuple[str, Backend]]:
        alone = replace(self._options, others=[])
        for job_id in self._options.others:
            yield job_id, SlurmBackend(job_id, alone)
        for row in self._tasks[1:]:
            job_id, notes = names.task_id(self._id, row.task), self._job.sibling(row).notes()
            task = SlurmBackend(job_id, replace(alone, notes=notes | {"heard": self._submitted}))
            task.origin, task._name = self.origin, self._name
            yield job_id, task

    def state(self) -> Progress | Ending:
        if self._ending:
            return self._ending
        progress = states.progress(self._watch.row)
        if self._is_behind:
            progress = progress._replace(message="The job's log is still being copied.")
        trouble = self._stop_trouble or self._watch.trouble or self._mirror.trouble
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
        is_waiting = states.is_waiting(watch.row)
        self._next_read = time.monotonic() + (
            _PENDING_POLL_SECONDS if is_waiting else _POLL_SECONDS
        )
        watch.update()
        for item in mirror.read(watch.row, offsets):
            if isinstance(item, Output) and b"*** JOB " in item.data:
                watch.expect_news()
            yield item
        self._note()
        if mirror.is_drained:
            self._ending = watch.ending(mirror)
            if self._ending:
                yield from mirror.finish(watch.row)
            elif not watch.may_be_over:
                self._is_behind = False

    def stop(self) -> None:
        threading.Thread(target=self._cancel, daemon=True).start()

    def _follow(self, job: Known, heard: float) -> None:
        self._job, self._watch, self._mirror = job, Watch(job, heard), Mirror(job)
        self._note()

    def _note(self) -> None:
        mirror = self._mirror
        job = self._job._replace(row=self._watch.row, files=mirror.places, marked=mirror.marked)
        self.notes = self.notes | job.notes()

    def _cancel(self) -> None:
        while not self._ending:
            try:
                commands.cancel(self._watch.row.id, self._job.cluster)
            except Refused as error:
                self._stop_trouble = f"It could not be stopped: {error}"
                if "denied" in str(error):
                    self._job = self._job._replace(is_stop_refused=True)
                    return
                time.sleep(_RETRY_SECONDS)
            else:
                self._stop_trouble = ""
                self._watch.expect_news()
                return
