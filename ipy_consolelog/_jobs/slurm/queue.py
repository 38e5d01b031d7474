"""The answer of `squeue`, shared by all of this user's runners on this host.

A runner that finds the last answer too old asks again for everybody, and leaves the answer in a
file. Each question names one job owner, since the controller then sends only that owner's jobs. For
a list of owners or of jobs, it would send its whole table.
"""

import contextlib
import functools
import json
import os
import shutil
import threading
import time
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from ..._os import process
from ..._store import paths
from ..._store.files import read_whole, write_whole
from .. import locking
from . import commands, state_paths
from .commands import CommandFailed, JobRow

QUICKEST_SECONDS = 3.0
_SLOWEST_SECONDS = 30.0


class QueueAnswer(NamedTuple):
    """What `squeue` said of one owner's jobs, or why it failed."""

    asked: float = 0.0
    answered: float = 0.0
    error: str = ""
    listing: str = ""

    @property
    def age(self) -> float:
        return abs(time.time() - self.answered)  # The clock may have been set back.

    @property
    def rows(self) -> Mapping[str, JobRow]:
        """The rows of the listing, by their Slurm ids."""
        return _rows_by_id(self.listing)

    def rows_of(self, slurm_id: str) -> list[JobRow]:
        """That job's row, or those of that array's tasks."""
        if row := self.rows.get(slurm_id):
            return [row]
        return [row for row in self.rows.values() if row.array_id == slurm_id]


class SharedQueue:
    """One reader's view of the shared answer about an owner's jobs."""

    def __init__(self, owner: str, cluster: str) -> None:
        self._owner, self._cluster = owner, cluster
        where = (process.hostname(), cluster, os.environ.get("SLURM_CONF"), shutil.which("squeue"))
        key = zlib.crc32(ascii(where).encode())
        self._path = state_paths.shared_file(f"queue-{key:08x}-{owner}")
        self._answer = QueueAnswer()
        self._last_change = time.monotonic()
        self._asking: threading.Thread | None = None

    def expect_change(self) -> None:
        """Ask at the quickest rate again, because a job's state is likely to change soon."""
        self._last_change = time.monotonic()

    def poll(self) -> QueueAnswer:
        """The latest answer, without waiting.

        If the answer is old, a thread asks for a new one. The longer nothing changes, the rarer
        that is.
        """
        quiet = time.monotonic() - self._last_change
        interval = min(max(QUICKEST_SECONDS, quiet / 10), _SLOWEST_SECONDS)
        answer = self._load()
        if answer.age >= interval and not (self._asking and self._asking.is_alive()):
            self._asking = threading.Thread(target=self._ask, daemon=True)
            self._asking.start()
        return answer

    def recent(self, slurm_id: str) -> list[JobRow]:
        """That job's rows, if the last answer is too new to be worth asking again.

        Otherwise none.
        """
        answer = self._load()
        return answer.rows_of(slurm_id) if answer.age < QUICKEST_SECONDS else []

    def _ask(self) -> None:
        with contextlib.suppress(OSError):
            paths.make_private_folder(state_paths.shared_folder())
        if not locking.try_lock(lock := f"{self._path}.lock"):
            # Another runner is asking and may take long, so pause before trying the lock again.
            time.sleep(QUICKEST_SECONDS / 10)
            return
        try:
            if self._load().age >= QUICKEST_SECONDS:
                self._answer = self._new_answer()
                with contextlib.suppress(OSError):  # On a full disk, each runner asks for itself.
                    write_whole(self._path, json.dumps(self._answer).encode())
        finally:
            locking.unlock(lock)

    def _new_answer(self) -> QueueAnswer:
        asked = time.time()
        try:
            listing = commands.list_queue(f"--user={self._owner}", self._cluster)
        except CommandFailed as refusal:
            return QueueAnswer(asked, time.time(), error=str(refusal))
        return QueueAnswer(asked, time.time(), listing=listing)

    def _load(self) -> QueueAnswer:
        with contextlib.suppress(OSError, ValueError, TypeError):
            status = os.stat(self._path)
            shared = _read(self._path, (status.st_ino, status.st_mtime_ns))
            self._answer = min(shared, self._answer, key=lambda each: each.age)
        return self._answer


@functools.lru_cache(maxsize=4)  # The tasks of a large array all want the same long answer.
def _read(path: str, _version: object) -> QueueAnswer:
    return QueueAnswer(*json.loads(read_whole(path)))


@functools.lru_cache(maxsize=4)
def _rows_by_id(listing: str) -> Mapping[str, JobRow]:
    return {row.id: row for row in commands.rows_in(listing)}
