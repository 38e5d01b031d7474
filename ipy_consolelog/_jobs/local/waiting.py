"""One job's place in the queue: how its runner waits for a slot, and then keeps it.

Only the first waiting job stays awake. It watches the jobs that hold slots, and passes on requests
to stop the others. Each of those hibernates until the job before it has left the queue. Where a
runner cannot hibernate, it polls the record of that job.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

from ..._os import hibernation, process, signals
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness
from ..._store.runs.records import Status
from .. import job_files
from .slots import SlotQueue, Ticket, open_queue

_SLOT_POLL_SECONDS = 0.05
_SLOW_POLL_SECONDS = 0.25
# The first job reads the queue this often, or less often if that would take over 1% of its time.
_FIRST_LOOK_SECONDS = 0.5
_LOOK_SECONDS_FOR_EACH_JOB = 0.01
_LATER_LOOK_SECONDS = 60.0
# A job needs a Python process to record its stop, so only this many are woken at a time.
_MAX_WOKEN = 8


class QueuePlace:
    """A runner's access to the ticket of its own job."""

    def __init__(self, folder: str, ticket: Ticket) -> None:
        self.folder, self.ticket = folder, ticket
        self._is_notified = False

    @contextlib.contextmanager
    def open(self) -> Iterator[SlotQueue]:
        """Like `open_queue`. In the block, `ticket` is in the queue and names this process."""
        with open_queue(self.folder) as queue:
            ticket = self.ticket = queue.enter(self.ticket)
            if ticket.recorder_pid != os.getpid():
                ticket.recorder_pid, ticket.recorder = os.getpid(), process.identify_across_exec()
                ticket.saved = 0.0
            yield queue

    def share_slot_with(self, *pids: int, session: int | None = None) -> None:
        """Keep the slot for as long as any of these processes, or a member of the session, runs."""
        with contextlib.suppress(OSError), self.open() as queue:
            if self.ticket.slot is None:  # The queue has lost the job, which must not wait again.
                self.ticket.limit = 0
                queue.offer_slot(self.ticket)
            self.ticket.others += map(process.identify, pids)
            self.ticket.session = session

    def wait(self, wake_command: list[str] | None) -> bool:
        """Wait for a slot. Returns False if the job is to be stopped instead.

        With a `wake_command`, this process may hibernate, and that command then takes its place.
        """
        signals.on_notification(self.note_stop_request)
        # Otherwise the queue would delay a shutdown, and start its next job in the middle of it.
        signals.on_termination(self.note_stop_request)
        fifo = ""
        while not self._is_stop_requested():
            try:
                with self.open() as queue:
                    queue.offer_slot(self.ticket)
                    if self.ticket.slot is None:
                        fifo = hibernation.hold_fifo(fifo or self.ticket.fifo)
                    self.ticket.fifo = fifo if self.ticket.slot is None else ""
            except OSError:  # The disk may be full. No job starts until its slot has been stored.
                self.ticket.slot = None
                time.sleep(_FIRST_LOOK_SECONDS)
                continue
            if self.ticket.slot is not None:
                break
            if jobs_ahead := queue.waiting[: queue.waiting.index(self.ticket)]:
                self._wait_behind(jobs_ahead[-1], wake_command)
            else:
                self._wait_as_first(queue)
        if is_stopped := self._is_stop_requested():
            with contextlib.suppress(OSError), self.open() as queue:
                queue.tickets.remove(self.ticket)
        hibernation.release_fifo()
        return not is_stopped

    def note_stop_request(self) -> None:
        """Take a signal for a request to stop, which is how one arrives when the disk is full."""
        self._is_notified = True

    def _is_stop_requested(self) -> bool:
        return self._is_notified or _has_stop_file(self.ticket)

    def _wait_as_first(self, queue: SlotQueue) -> None:
        """Wake the waiting jobs that are to be stopped, and then watch for a slot to come free."""
        holders, behind = queue.holders, queue.waiting[1:]
        to_stop = list(filter(_has_stop_file, behind))
        for ticket in to_stop[:_MAX_WOKEN]:
            if process.is_running_here(ticket.recorder):
                with contextlib.suppress(OSError):
                    signals.notify(ticket.recorder_pid)
        pause = max(_FIRST_LOOK_SECONDS, 0 if to_stop else _LOOK_SECONDS_FOR_EACH_JOB * len(behind))
        self._poll(lambda: all(each.is_alive() for each in holders), _SLOT_POLL_SECONDS, pause)

    def _wait_behind(self, ahead: Ticket, wake_command: list[str] | None) -> None:
        """Wait for the job `ahead` to leave the queue."""

        def is_unchanged() -> bool:
            if wake_command:  # This call returns only if the process cannot hibernate.
                hibernation.hibernate(ahead.fifo, wake_command)
            return _is_waiting(ahead)

        self._poll(is_unchanged, _SLOW_POLL_SECONDS, _LATER_LOOK_SECONDS)

    def _poll(self, is_unchanged: Callable[[], bool], interval: float, timeout: float) -> None:
        """Return when something has changed, the job is to be stopped, or the time is up."""
        deadline = time.monotonic() + timeout
        if not is_unchanged():  # This pause keeps a queue that seems to change from being spun on.
            time.sleep(_SLOT_POLL_SECONDS)
        while not self._is_stop_requested() and time.monotonic() < deadline and is_unchanged():
            time.sleep(interval)


def _has_stop_file(ticket: Ticket) -> bool:
    return job_files.exists(ticket.id, paths.JOB_STOP_REQUEST)


def _is_waiting(ticket: Ticket) -> bool:
    with contextlib.suppress(ConsoleLogError):
        record = liveness.load(ticket.id)
        return record is not None and record.status is Status.PENDING and record.began is None
    return False
