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
from .options import LocalOptions

_SUCCESSOR = f"{__package__}.successor"


class JobNote(messages.Message):
    """All that a new recorder needs, apart from the job's descriptors."""

    record: dict[str, Any]  # The record as it was when the job started.
    options: LocalOptions
    log_options: LogOptions
    secrets: list[str]
    was_stopped: bool = False  # A recorder has begun to stop the job while it still ran.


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
            handover, ends = cls(store, job_fds, note), (store.inlet, store.outlet)
            command = [*python_command(_SUCCESSOR, stdlib_only=False), *map(str, ends)]
            handover._guard = guard.StandbyGuard(command, dict(os.environ), *ends)
            on_failure.pop_all()
        return handover

    @classmethod
    def take_over(cls, inlet: int, outlet: int) -> "JobHandover":
        """Open the store whose two descriptors the guard has passed to this process."""
        store = DescriptorStore(inlet, outlet)
        job_fds, note = store.open()
        return cls(store, job_fds, messages.decode(note, JobNote))

    @property
    def guard_identity(self) -> str:
        return process.identify(self._guard.pid if self._guard else os.getppid())

    def note_stop(self) -> None:
        """Store that the job is being stopped, so that a new recorder carries on with that."""
        self.note = messages.replace(self.note, was_stopped=True)
        with contextlib.suppress(OSError):
            self._store.replace(self.fds, messages.encode(self.note))

    def close(self) -> None:
        if self._guard:
            self._guard.dismiss()


def secrets_in_command(words: list[str]) -> list[str]:
    """The secrets among a command's words.

    The record has only the masked command, so a new recorder cannot find them for itself.
    """
    masker = Masker()
    mask_command(words, masker)
    return masker.secrets
