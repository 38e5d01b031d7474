"""Reads what is new in the logs of the kernels that a job has started.

The reading is done on a thread, since the job's recorder must never wait on a failing disk.
"""

import contextlib
import os
import threading
import time
from collections.abc import Mapping, Set
from typing import TYPE_CHECKING, NamedTuple

from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.runs import liveness
from .._store.runs.records import Record

if TYPE_CHECKING:
    from .._store.logs.entries import EntryPage

_PAGE_LINES = 100_000


class KernelPage(NamedTuple):
    """One kernel's record, and the next lines of its log."""

    record: Record
    page: "EntryPage"


class KernelPoll:
    """One reading of a job's kernels, which starts at once. Use `pages` once it `is_done`."""

    def __init__(self, job_id: str, cursors: Mapping[str, str], skipped: Set[str]) -> None:
        """`cursors` says where to go on in each kernel's log. The `skipped` ones are not read."""
        self.began = time.time()
        self.pages: list[KernelPage] = []
        # The kernels' ids are set before their logs are read. A new one may have no record yet.
        self.found_ids: set[str] = set()
        self.unreadable_ids: set[str] = set()
        arguments = job_id, dict(cursors), set(skipped)
        self._thread = threading.Thread(target=self._read, args=arguments, daemon=True)
        self._thread.start()

    def is_done(self, timeout: float) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _read(self, job_id: str, cursors: dict[str, str], skipped: set[str]) -> None:
        ids: set[str] = set()
        with contextlib.suppress(OSError):
            ids.update(os.listdir(paths.kernels_folder(job_id)))
        self.found_ids = ids - skipped
        for kernel_id in self.found_ids:
            from .._store.logs.reader import Reader  # Most jobs never need this slow import.

            try:
                # The record is read first, so a log whose record says it has ended is read whole.
                if record := liveness.load(kernel_id):
                    page = Reader(record.path).read_after(cursors.get(kernel_id), _PAGE_LINES)
                    self.pages.append(KernelPage(record, page))
            except (ConsoleLogError, OSError):
                self.unreadable_ids.add(kernel_id)
        self.pages.sort(key=lambda each: each.record.created)
