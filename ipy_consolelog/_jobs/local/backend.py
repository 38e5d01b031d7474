"""The runner's half of the local backend: starts a job, reads its two pipes and stops it."""

import contextlib
import errno
import math
import os
import subprocess
import threading
import time
from collections.abc import Mapping

import psutil

from ..._journal import messages
from ..._journal.mask import Masker
from ..._journal.options import LogOptions
from ..._os import process, programs
from ..._os.pipes import start_drainer
from ..._os.process_tree import TAG_VARIABLE, ask_tree_to_end, force_tree_to_end
from ..._os.system import CAN_GUARD
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import records
from ..._store.runs.completeness import LACKS_ONLY_EXIT_CODE
from ..._store.runs.records import Record, Status
from .. import job_files
from ..notes import BEGAN
from ..requests import Submission
from ..runner.origin import origin_of
from ..runner.protocol import Backend, JobEnding, JobProgress, OutputChunk, Runnable
from ..runner.start import run
from ..submission import SLOT_VARIABLE
from . import slots
from .handover import JobHandover, JobNote, secrets_in_command
from .job_process import ChildJob, DetachedJob, JobProcess
from .options import LocalOptions
from .output import JobOutput
from .queued_job import QueuedJob
from .waiting import QueuePlace

# A helper such as `tee` may hand over the job's last lines just after the job has exited.
_LAST_LINES_SECONDS = 0.2
_EXIT_POLL_SECONDS = 0.02
_KILLED = (-9, 128 + 9)  # SIGKILL's exit code, as Python and as a shell report it.


def main() -> None:
    run(LocalOptions, LocalBackend)


class LocalBackend(Backend):
    """Starts a job on this machine, or takes it over from a recorder that was killed."""

    name = "local"
    can_resume = False

    def __init__(self, job_id: str, options: LocalOptions) -> None:
        self._id = job_id
        self._options = options
        self._root_processes: set[psutil.Process] = set()
        # The job is stopped from a thread, so that its pipes are still read. A job that cannot
        # print cannot finish cleaning up.
        self._stopper = threading.Thread(target=self._end_tree)
        # This stays None for a lost job, which can only be stopped.
        self._output: JobOutput | None = None
        self._handover: JobHandover | None = None
        self._drainer: subprocess.Popen[bytes] | None = None
        self._was_stopped = False
        self._survivors = 0
        self._last_lines_deadline = math.inf

    def prepare(self, submission: Submission) -> str:
        self.notes = {"tag": os.urandom(16).hex(), "cwd": submission.cwd}
        self.origin = origin_of(submission)
        return submission.name

    def enqueue(
        self, submission: Submission, record: Record, log_options: LogOptions, secrets: set[str]
    ) -> Runnable | None:
        if submission.source is not None:
            # A real file gives tracebacks their lines, and lets multiprocessing import the program.
            source = submission.source.encode(errors="replace")
            job_files.write(self._id, paths.JOB_SOURCE, source)
        self._place = self._place_in(slots.folder_of_this_host())
        try:
            with self._place.open() as queue:
                queue.offer_slot(self._place.ticket)
                if self._place.ticket.slot is not None:
                    return None
                _check_program(submission)
                self.notes[BEGAN] = record.backend[BEGAN] = None
                record.can_notify = log_options.can_notify
                vars(record).update(self.origin.record_fields(log_options, Masker(secrets)))
                records.save(record)
                note = self._note(record, log_options, secrets, submission)
                if note.fits_in_a_store():
                    self._place.ticket.guard = self._hand_over({}, note)
        except OSError as error:
            if not self._options.max_jobs:  # A job with no limit can do without the queue.
                return None
            self.close()
            raise ConsoleLogError(
                f"Cannot use the queue for max_local_jobs in {self._place.folder} "
                f"({error.strerror or error}). Fix that, or set IPY_CONSOLELOG_HOME to a writable "
                "folder on a disk that has file locks."
            ) from None
        record.guard = self._place.ticket.guard
        wake = self._handover.prepare_to_hibernate() if self._handover else None
        return QueuedJob(self, self._place, submission, record, log_options, secrets, wake)

    def take_over_queued(self, record: Record, handover: JobHandover) -> QueuedJob:
        """Replaces `prepare` and `enqueue` in a runner that has woken, or has been restarted."""
        note = handover.note
        assert note.queued is not None
        self.notes = {name: record.backend[name] for name in ("tag", "cwd", BEGAN)}
        self.origin = origin_of(note.queued)
        self._handover, self._place = handover, self._place_in(note.queue_folder)
        self._place.ticket.guard = record.guard = handover.guard_identity
        secrets, wake = set(note.secrets), handover.prepare_to_hibernate()
        return QueuedJob(self, self._place, note.queued, record, note.log_options, secrets, wake)

    def start(self, submission: Submission) -> int:
        command, cwd = submission.command, self.notes["cwd"]
        if submission.source is not None:
            command = [*command, os.path.join(paths.job_folder(self._id), paths.JOB_SOURCE)]
        env = submission.env | {TAG_VARIABLE: self.notes["tag"]}
        if (slot := self._place.ticket.slot) is not None:
            env[SLOT_VARIABLE] = str(slot)
        job: JobProcess
        try:
            if CAN_GUARD:
                job = DetachedJob.start(command, cwd, env, self._prepare_for_a_kill)
            else:
                job = ChildJob(command, cwd, env)
                self._prepare_for_a_kill(job.fds, job.pid)
        except (OSError, ValueError) as error:
            if self._drainer:
                self._drainer.kill()
                self._drainer.wait()
            raise ConsoleLogError(programs.why_cannot_run(command, cwd, error)) from None
        self._place.share_slot_with(job.pid, session=job.pid)
        self._follow(job)
        return job.pid

    def guard_recorder(self, record: Record, log_options: LogOptions, secrets: set[str]) -> str:
        return self._hand_over(self._job.fds, self._note(record, log_options, secrets))

    def take_over(self, record: Record, handover: JobHandover) -> None:
        """Replaces `prepare` and `start` in a recorder that the guard has started."""
        assert record.pid is not None
        self.notes = {name: record.backend[name] for name in ("tag", "cwd")}
        self._handover = handover
        self._follow(DetachedJob(record.pid, record.process, handover.fds))
        self._was_stopped = handover.note.was_stopped
        if self._was_stopped:
            self.stop()

    def attach(self, record: Record | None) -> str:
        """Find a lost job in order to stop it. Its pipes closed with its recorder and guard."""
        assert record is not None
        if record.host != process.hostname():
            raise ConsoleLogError(
                f"Job {record.id} has lost its recorder. "
                f"If it still runs, stop it on {record.host}."
            )
        self.notes = record.backend
        self._find_root(record.pid, record.process)
        return record.name

    @property
    def has_exited(self) -> bool:  # type: ignore[override]
        return self._job.has_exited()

    def state(self) -> JobProgress | JobEnding:
        if not self._job.has_exited():
            self._job.watch.sample()
        elif not self.lingers() or time.monotonic() >= self._last_lines_deadline:
            return self._ending(self._job.exit_code)
        return JobProgress(Status.RUNNING)

    def read(self, timeout: float, offsets: Mapping[str, int]) -> list[OutputChunk]:
        assert self._output is not None
        if self._job.has_exited():
            if not self._stopper.is_alive():
                deadline = time.monotonic() + _LAST_LINES_SECONDS
                self._last_lines_deadline = min(self._last_lines_deadline, deadline)
            if time.monotonic() < self._last_lines_deadline:
                timeout = min(timeout, _EXIT_POLL_SECONDS)
        elif not self._output.is_open:
            self._job.has_exited(timeout)
            return []
        return self._output.read(timeout)

    def stop(self) -> None:
        if self._stopper.ident is not None:  # `take_over` has resumed the stop already.
            return
        if self._output and not self._job.has_exited():
            self._was_stopped = True
            if self._handover:
                self._handover.note_stop()
        self._stopper.start()

    def lingers(self) -> bool:
        """Background children may keep the pipes open long after the job has exited."""
        return bool(self._output and self._output.is_open) or self._stopper.is_alive()

    def close(self) -> None:
        if self._handover:
            self._handover.close()
        if not self._output:  # The job never started.
            return
        if "drainer" in self._job.fds:
            with contextlib.suppress(OSError):  # The drainer has been killed.
                os.write(self._job.fds["drainer"], b"\n")
        # A child process that this runner left behind could be adopted by the submitter, which does
        # not expect it.
        if self._drainer and not self.lingers():
            self._drainer.wait()
        self._job.close()

    def _place_in(self, folder: str) -> QueuePlace:
        limit, submitter = self._options.max_jobs, os.environ.get(TAG_VARIABLE, "")
        return QueuePlace(folder, slots.Ticket(self._id, self.notes["tag"], limit, submitter))

    def _prepare_for_a_kill(self, job_fds: dict[str, int], pid: int) -> None:
        """See that the job can print and keeps its slot, and is not started twice, if we die.

        `pid` is a process that lives as long as the job's command.
        """
        keepers = [pid]
        self._drainer = start_drainer(job_fds["out"], job_fds["err"])
        if self._drainer and self._drainer.stdin:
            # While the guard's store keeps this descriptor open, the drainer does not read the
            # job's pipes, and so leaves them to the next recorder.
            job_fds["drainer"] = self._drainer.stdin.fileno()
            keepers.append(self._drainer.pid)  # It lives until the job's pipes have closed.
        self._place.share_slot_with(*keepers)
        if self._handover:
            self._handover.replace(job_fds, self._handover.note)

    def _note(
        self,
        record: Record,
        log_options: LogOptions,
        secrets: set[str],
        queued: Submission | None = None,
    ) -> JobNote:
        if queued and queued.source:  # The source is in its file, and might not fit in a note.
            queued = messages.replace(queued, source="")
        return JobNote(
            record=vars(record),
            options=self._options,
            log_options=log_options,
            secrets=[*secrets, *secrets_in_command(self.origin.command or [])],
            queued=queued,
            queue_folder=self._place.folder,
        )

    def _hand_over(self, job_fds: dict[str, int], note: JobNote) -> str:
        """Store what the next recorder would need. Returns the guard's identity, or "" if none."""
        with contextlib.suppress(OSError):  # The job can do without a guard.
            if self._handover:
                self._handover.replace(job_fds, note)
            elif CAN_GUARD:
                self._handover = JobHandover.create(job_fds, note)
        return self._handover.guard_identity if self._handover else ""

    def _follow(self, job: JobProcess) -> None:
        self._job, self._output = job, JobOutput(job.fds["out"], job.fds["err"])
        self._find_root(job.pid, job.identity)

    def _find_root(self, pid: int | None, identity: str) -> None:
        with contextlib.suppress(psutil.Error):  # Windows forgets a process as soon as it ends.
            root = psutil.Process(pid)
            if process.is_running(identity):
                self._root_processes = {root}

    def _end_tree(self) -> None:
        members = ask_tree_to_end(self.notes["tag"], self._root_processes)
        self.was_asked_to_exit = True
        self._survivors = force_tree_to_end(self.notes["tag"], members, self._options.grace_seconds)

    def _ending(self, code: int | None) -> JobEnding:
        survivors_note = (
            f"{self._survivors} of its processes could not be ended." if self._survivors else ""
        )
        if self._was_stopped:
            return JobEnding(Status.STOPPED, code, survivors_note)
        if code is None:
            self.notes[LACKS_ONLY_EXIT_CODE] = True
            return JobEnding(
                Status.LOST, None, "It ended, but the system did not give its exit code."
            )
        watch, cause = self._job.watch, process.windows_crash_name(code) or ""
        if code < 0:
            cause = f"killed by {process.signal_name(-code)}"
        if code in _KILLED and watch.saw_oom_kill():
            cause = "out of memory"
        # Without a signal, the process that was watched is only the shell around the one that died.
        memory_mb = watch.memory_mb if code < 0 else None
        return JobEnding(
            Status.FAILED if code else Status.SUCCEEDED, code, survivors_note, cause, memory_mb
        )


def _check_program(submission: Submission) -> None:
    """Raise now for a mistyped program, rather than when the job's turn comes."""
    command, cwd = submission.command, submission.cwd or ""
    if isinstance(command, list) and not programs.find(command[0], cwd, submission.env.get("PATH")):
        is_there = os.sep in command[0] and os.path.exists(os.path.join(cwd, command[0]))
        code = errno.EACCES if is_there else errno.ENOENT
        error = OSError(code, os.strerror(code))
        raise ConsoleLogError(programs.why_cannot_run(command, cwd, error))
