"""Keeps a kernel's or shell's activity, and its latest batch of cells, in the record.

A batch is the cells that run one after another, as after Run All. A kernel cannot see its own
queue, so a batch has ended once no cell has run for `BATCH_PAUSE_SECONDS`.

Readers get these facts through `_store/runs/activity.py`.
"""

from __future__ import annotations

import math
import time

from ..._journal.journal import Journal
from ..._store.runs.records import BATCH_PAUSE_SECONDS
from ..events import CellEnd, CellStart

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The latest requests are enough to find the kernel's place among those that pages have sent.
_MAX_REQUESTS = 4


class ActivityTracker:
    """The writer of a record's `activity` and `batch`.

    Both are replaced and never changed in place, because copies of the record share them.
    """

    def __init__(self, journal: Journal, *, resume: bool) -> None:
        self._journal = journal
        self._record = record = journal.record
        self._idle_since = time.monotonic()
        if record.activity is None:
            # An earlier release's recorder did not store when its last cell ended.
            since = record.cell["started"] if record.cell else None if resume else record.created
            journal.update(activity={"state": "busy" if record.cell else "idle", "since": since})

    def cell_started(self, start: CellStart) -> None:
        batch = self._open_batch() or {
            "started": time.time(),
            "ended": None,
            "cells": 0,
            "failed_cells": 0,
            "outcome": None,
            "error_type": None,
            "requests": [],
        }
        requests = [*batch["requests"], start.request] if start.request else batch["requests"]
        changes = {"cells": batch["cells"] + 1, "requests": requests[-_MAX_REQUESTS:]}
        self._journal.update_soon(batch=batch | changes | {"outcome": None})

    def cell_ended(self, end: CellEnd) -> None:
        if batch := self._open_batch():
            batch = batch | {"outcome": end.state}
            if end.state != "ok":
                batch |= {"failed_cells": batch["failed_cells"] + 1, "error_type": end.error}
            self._journal.update_soon(batch=batch)

    def set_state(self, state: str) -> None:
        """Note that the session is "busy", "idle" or waiting for "input", if that is new."""
        if state != self._state:
            self._idle_since = time.monotonic()
            self._journal.update_soon(activity={"state": state, "since": time.time()})

    def tick(self) -> float:
        """End the batch once the pause is long enough. Returns how long the caller may sleep."""
        if self._state != "idle" or not self._open_batch():
            return math.inf
        remaining = self._idle_since + BATCH_PAUSE_SECONDS - time.monotonic()
        if remaining > 0:
            return remaining
        self.end_batch()
        return math.inf

    def end_batch(self) -> None:
        """End the batch now. If a cell is still running, it has been cut short."""
        if batch := self._open_batch():
            if self._state == "idle" and self._record.activity:
                changes = {"ended": self._record.activity["since"]}
            else:
                changes = {"ended": time.time(), "outcome": "cut short"}
            self._journal.update_soon(batch=batch | changes)

    @property
    def _state(self) -> str | None:
        return self._record.activity["state"] if self._record.activity else None

    def _open_batch(self) -> dict[str, Any] | None:
        batch = self._record.batch
        return batch if batch and batch["ended"] is None else None
