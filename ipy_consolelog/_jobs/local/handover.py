"""What a local job's recorder leaves for the one that its guard starts if it is killed.

As for a session, the descriptors and a note wait in a `DescriptorStore`, and so never on a disk.
"""

import contextlib
import os
from typing import Any

from ..._journal import messages
from ..._journal.mask import Masker
from ..._journal.mask_command import mask_command
from ..._journal.options import LogOptions
from ..._os import fds, guard, process
from ..._os.daemons import python_command
from ..._os.fd_store import DescriptorStore
from ..requests import Submission
from .options import LocalOptions

_SUCCESSOR = f"{__package__}.successor"


class JobNote(messages.Message):
    """All that a new recorder needs, apart from the job's descriptors."""

    record: dict[str, Any]  # The record as it was when the job started, or began to wait.
    options: LocalOptions
    log_options: LogOptions
    secrets: list[str]
    was_stopped: bool = False  # A recorder has begun to stop the job while it still ran.
    queued: Submission | None = None  # What to run, until a job that has to wait has been started.
    queue_folder: str = ""

    def fits_in_a_store(self) -> bool:
        return DescriptorStore.has_room_for(messages.encode(self))


class JobHandover:
    """One recorder's access to the store. The first recorder's also owns the guard."""

    def __init__(self, store: DescriptorStore, job_fds: dict[str, int], note: JobNote) -> None:
        self.fds, self.note = job_fds, note
        self._store = store
        self._guard: guard.StandbyGuard | None = None

    @classmethod
    def create(cls, job_fds: dict[str, int], note: JobNote) -> "JobHandover":
        """Fill a store, and start a guard that stands by for as long as this process lives."""
        with contextlib.ExitStack() as on_failure:
            store_ends = on_failure.enter_context(contextlib.closing(fds.OwnedDescriptors()))
            store = DescriptorStore.create(store_ends, job_fds)
            store.replace(job_fds, messages.encode(note))
            handover = cls(store, job_fds, note)
            ends = (store.inlet, store.outlet)
            handover._guard = guard.StandbyGuard.start(_successor(*ends), dict(os.environ), *ends)
            on_failure.pop_all()
        return handover

    @classmethod
    def take_over(cls, inlet: int, outlet: int, *own_guard: int) -> "JobHandover":
        """Open the store whose two descriptors have been passed to this process.

        A first runner that wakes from hibernation also gets its guard's pid and descriptor.
        """
        store = DescriptorStore(inlet, outlet)
        job_fds, note = store.open()
        handover = cls(store, job_fds, messages.decode(note, JobNote))
        if own_guard:
            handover._guard = guard.StandbyGuard.find_after_exec(*own_guard)
        return handover

    def prepare_to_hibernate(self) -> list[str]:
        """Let the store and the guard survive an `exec`. Returns the command that resumes them."""
        arguments = [self._store.inlet, self._store.outlet]
        for fd in arguments:
            os.set_inheritable(fd, True)
        if self._guard:
            os.set_inheritable(self._guard.stdin, True)
            arguments += [self._guard.pid, self._guard.stdin]
        return _successor(*arguments)

    @property
    def guard_identity(self) -> str:
        """This is empty if the guard has been killed."""
        pid = self._guard.pid if self._guard else guard.pid_of_own_guard()
        return process.identify(pid) if pid else ""

    def replace(self, job_fds: dict[str, int], note: JobNote) -> None:
        """Store other descriptors and another note. Raises OSError."""
        self._store.replace(job_fds, messages.encode(note))
        self.fds, self.note = job_fds, note

    def note_stop(self) -> None:
        """Store that the job is being stopped, so that a new recorder carries on with that."""
        with contextlib.suppress(OSError):
            self.replace(self.fds, messages.replace(self.note, was_stopped=True))

    def close(self) -> None:
        if self._guard:
            self._guard.dismiss()


def _successor(*arguments: int) -> list[str]:
    return [*python_command(_SUCCESSOR, stdlib_only=False), *map(str, arguments)]


def secrets_in_command(words: list[str]) -> list[str]:
    """The secrets among a command's words.

    The record has only the masked command, so a new recorder cannot find them for itself.
    """
    masker = Masker()
    mask_command(words, masker)
    return masker.secrets
