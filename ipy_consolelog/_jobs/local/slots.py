"""This host's queue of local jobs: which of them hold a slot, and which wait for one.

The queue is a file of tickets, in the order of their arrival. There is no daemon: each runner locks
the file, changes it and lets go. These rules hold:

- A ticket lasts as long as one of its processes. Nobody gives a slot back, so a kill cannot leak
  one, and a job that outlives its runner keeps its slot.
- A job takes the lowest free slot, once fewer jobs than its own limit hold one and no earlier job
  waits. A job with no limit takes one at once.
- The record of a waiting job is written only under the queue's lock, by whoever has the lock.
"""

import contextlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any
from zlib import crc32

from ..._os import hibernation, process
from ..._os.locks import locked
from ..._os.process_tree import left_in_session
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.files import read_whole, write_whole
from ..._store.runs import liveness, records
from ..._store.runs.records import Status

_QUEUE_FILE = "queue"
# Other hosts take a job for lost after two minutes without a heartbeat.
_HEARTBEAT_SECONDS = 30.0
_RECORDER_EXIT_SECONDS = 3.0  # Any job holds its slot for a moment after its end.
_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600.0


@dataclass
class Ticket:
    """One job in the queue. Processes are named by their identities."""

    id: str
    tag: str  # The job's random tag. Unlike its id, this is never used again.
    limit: int  # The job's `max_local_jobs`, or 0 for no limit.
    submitter: str = ""  # The tag of the job that submitted this one, if a job did.
    slot: int | None = None  # This is None while the job waits.
    # The job's runner and its guard. The names are those of the same fields in a record.
    recorder_pid: int = 0
    recorder: str = ""
    guard: str = ""
    others: list[str] = field(default_factory=list)  # Further processes that keep the ticket.
    session: int | None = None  # The job's POSIX session, whose members also keep it.
    fifo: str = ""  # A waiting job holds this, so that the job behind it can hibernate.
    message: str = ""  # The message that was last saved in a waiting job's record.
    saved: float = 0.0  # When that was.
    # For each process of this job that waits for a queued job, the id of that job.
    awaited: dict[str, str] = field(default_factory=dict)

    def is_alive(self) -> bool:
        """Whether any of the job's processes still runs. This may update `others`."""
        if any(map(process.is_running_here, (self.recorder, self.guard, *self.others))):
            return True
        # The members are kept, so that the next check need not search every process.
        self.others = list(map(process.identify, left_in_session(self.session, self.tag)))
        return bool(self.others)


_TICKET_FIELDS = [each.name for each in fields(Ticket)]


class SlotQueue:
    """The tickets that are alive, as `open_queue` has read them."""

    def __init__(self, tickets: list[Ticket]) -> None:
        self.tickets = tickets

    @property
    def holders(self) -> list[Ticket]:
        return [each for each in self.tickets if each.slot is not None]

    @property
    def waiting(self) -> list[Ticket]:
        return [each for each in self.tickets if each.slot is None]

    def enter(self, ticket: Ticket) -> Ticket:
        """The queue's own copy of the ticket, which is added at the end if there is none."""
        for each in self.tickets:
            if each.tag == ticket.tag:
                return each
        self.tickets.append(ticket)
        return ticket

    def offer_slot(self, ticket: Ticket) -> None:
        """Give a waiting ticket a slot, if its turn has come."""
        if ticket.slot is None:
            taken = {each.slot for each in self.holders}
            if not ticket.limit or (ticket is self.waiting[0] and len(taken) < ticket.limit):
                ticket.slot = next(slot for slot in itertools.count() if slot not in taken)

    def is_deadlocked(self) -> bool:
        """Whether no job can ever start, because those in its way wait for queued jobs."""
        queued = {each.id for each in self.waiting}
        blocked = sum(
            any(job in queued and process.is_running_here(by) for by, job in each.awaited.items())
            for each in self.holders
        )
        return bool(queued) and blocked >= self.waiting[0].limit

    def save_waiting_records(self) -> None:
        """Keep the place and the heartbeat of each waiting job current."""
        for place, ticket in enumerate(self.waiting, 1):
            message = f"Waiting for a slot, number {place} in the queue."
            if place == 1:
                message += "".join(map(_remark_on_leftovers, self.holders))
                message += self._remark_on_submitters()
            if message != ticket.message or abs(time.time() - ticket.saved) > _HEARTBEAT_SECONDS:
                with contextlib.suppress(OSError, ConsoleLogError):
                    _save_record(ticket, message)

    def _remark_on_submitters(self) -> str:
        """A job that polls for the jobs that it has submitted may be keeping them from starting."""
        submitters = {each.submitter for each in self.waiting}
        if self.holders and all(each.tag in submitters for each in self.holders):
            return " Every slot is held by a job that has submitted a waiting one."
        return ""


def folder_of_this_host() -> str:
    """The folder of this host's queue. Hosts that share a state folder each have their own.

    A container counts as a host, and on Linux and macOS so does each boot.
    """
    name = f"{crc32(os.fsencode(process.host_key())):08x}"
    return os.path.join(paths.backend_folder("local"), name)


@contextlib.contextmanager
def open_queue(folder: str) -> Iterator[SlotQueue]:
    """Lock and read the queue, and store whatever the block changes. Raises OSError."""
    if not os.path.isdir(folder):
        paths.make_private_folder(folder)
        _delete_abandoned_queues()
    with locked(os.path.join(folder, "lock")):
        stored, tickets = _read_tickets(folder)
        fifos = {each.fifo for each in tickets}
        queue = SlotQueue([each for each in tickets if each.is_alive()])
        yield queue
        queue.save_waiting_records()
        if (changed := json.dumps([vars(each) for each in queue.tickets]).encode()) != stored:
            write_whole(os.path.join(folder, _QUEUE_FILE), changed)
        for unused in fifos - {each.fifo for each in queue.tickets}:
            hibernation.delete_fifo(unused)


def _delete_abandoned_queues() -> None:
    """Delete the queues that earlier boots and containers have left.

    Such a queue looks just like another host's. So it goes only if it has not changed for a week,
    and none of its jobs has a heartbeat.
    """
    with os.scandir(paths.backend_folder("local")) as folders:
        for folder in folders:
            with contextlib.suppress(OSError, ConsoleLogError):
                if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    jobs = (liveness.load(each.id) for each in _read_tickets(folder.path)[1])
                    if all(job is None or job.finished for job in jobs):
                        shutil.rmtree(folder)


def _read_tickets(folder: str) -> tuple[bytes, list[Ticket]]:
    """The queue's file, and all the tickets in it. A missing or damaged file counts as empty."""
    try:
        stored = read_whole(os.path.join(folder, _QUEUE_FILE))
        return stored, [*map(_ticket_from, json.loads(stored))]
    except (FileNotFoundError, ValueError, TypeError):  # Waiting jobs will enter again.
        return b"", []


def _ticket_from(stored: dict[str, Any]) -> Ticket:
    """Unknown keys are left out, since a later release may share the queue with this one."""
    return Ticket(**{name: stored[name] for name in _TICKET_FIELDS if name in stored})


def _save_record(ticket: Ticket, message: str) -> None:
    record, now = records.load_stored(ticket.id), time.time()
    if record and record.status is Status.PENDING:
        record = record.replace(message=message, heartbeat=now, guard=ticket.guard)
        records.save(record.replace(recorder=ticket.recorder, recorder_pid=ticket.recorder_pid))
    ticket.message, ticket.saved = message, now


def _remark_on_leftovers(holder: Ticket) -> str:
    """A sentence about a slot that no running job accounts for. Otherwise empty."""
    with contextlib.suppress(ConsoleLogError):
        record = liveness.load(holder.id)
        ended = record and record.finished and (record.ended or record.heartbeat)
        if ended and time.time() - ended > _RECORDER_EXIT_SECONDS:
            return f" Job {holder.id} has left a process in slot {holder.slot}: stop that job."
    return ""
