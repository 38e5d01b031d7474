"""Finds the sessions that ran a notebook's file, for `restore`.

Sessions that ran at its path are preferred, then those with its cell ids, and then those with only
its sources. Restarts and later openings of one notebook count together, as one series.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .._store.errors import ConsoleLogError
from .._store.outputs import page_reports
from .._store.outputs.index import open_index, skim
from .._store.queries import listing
from .._store.runs import renames
from .._store.runs.records import Record
from .command import wait_for_last_outputs
from .ipynb import FileCell
from .remarks import name_session
from .unrecorded import was_unrecorded, why_no_session

_MAX_LISTED = 10
_VS_CODE_ID_PREFIX = "vscode-notebook-cell:"  # The rest of such a cell id has the notebook's path.


class _LinkToNotebook(IntEnum):
    """What ties a series of sessions to the notebook, the strongest last."""

    SOURCES = 0
    CELL_IDS = 1
    PATH = 2


@dataclass
class _SessionSeries:
    """The sessions that ran one notebook, which may or may not be the one that we look for."""

    evidence: _LinkToNotebook = _LinkToNotebook.SOURCES
    records: list[Record] = field(default_factory=list)  # The newest first.
    shared_sources: set[str] = field(default_factory=set)  # The notebook has these checksums.
    other_sources: set[str] = field(default_factory=set)  # The notebook lacks these.
    is_of_a_file: bool = False  # These ran the cells of a notebook that still exists.

    def fits_better_than(self, other: "_SessionSeries") -> bool:
        """A later series that shares fewer sources may be a run that was cut short."""
        more_shared = len(self.shared_sources) - len(other.shared_sources)
        fewer_others = len(other.other_sources) - len(self.other_sources)
        is_later = self.records[0].created > other.records[0].created
        if fewer_others > 0:
            return more_shared >= 0
        return fewer_others == 0 and more_shared > 0 and is_later


class SessionFinder:
    """A search of all recorded sessions for those of one notebook."""

    def __init__(self, path: str, cells: list[FileCell]) -> None:
        self._path = path
        self._real_path = os.path.realpath(path)
        self._cells = [each.cell for each in cells]
        # Each form of a cell's source stands for the first, so that the cell is counted once.
        self._hashes = {
            digest: cell.source_hashes[0] for cell in self._cells for digest in cell.source_hashes
        }
        self._ids_and_hashes = {
            (cell.id, digest) for cell in self._cells for digest in cell.source_hashes
        }
        self.notebook_state = page_reports.load(self._real_path)
        self._without_executions: list[Record] = []  # These ran at this path, and kept nothing.

    def choose(self, say: Callable[[str], None]) -> list[Record]:
        """The sessions of the one series that fits best, the newest first."""
        if not self._all_series:
            raise ConsoleLogError(self._why_no_series())
        chosen, *others = best = self._best_series()
        if others:
            for line in self._describe(best):
                say(line)
            raise ConsoleLogError(
                f"{len(best)} sessions fit this notebook. Name one with --from ID."
            )
        for line in self._why_nothing_is_kept(since=chosen.records[0].created):
            say(line)
        if was_unrecorded(self._path, since=chosen.records[0].created):
            say(why_no_session(self._path))
        if later := self._later_with_weaker_evidence(chosen):
            whose = "" if later.name == "kernel" else f" of {_name_now(later)}"
            say(f"The later session {name_session(later)}{whose} fits too. For that, use --from.")
        return chosen.records

    def fitting_records(self) -> list[Record]:
        return [record for series in self._all_series for record in series.records]

    def _why_no_series(self) -> str:
        here = listing.newest_first(listing.Filters(notebook=self._real_path))
        last_run = next((each.created for each in here), 0.0)
        none_ran = f"No recorded session ran the cells of {self._path}."
        if not was_unrecorded(self._path, since=last_run):
            if trouble := next(self._why_nothing_is_kept(since=0.0), None):
                return trouble
            if last_run:
                return f"{none_ran} Its kernel was recorded, but ran other code. `export` has that."
        other_way = "If `list` shows the session, name it with --from."
        return f"{none_ran} {why_no_session(self._path)} {other_way}"

    def _best_series(self) -> list[_SessionSeries]:
        evidence = max(each.evidence for each in self._all_series)
        rivals = [each for each in self._all_series if each.evidence == evidence]
        # Only the newest of each size can fit better than another, and a nightly job has thousands.
        newest_by_size = {
            (len(each.shared_sources), len(each.other_sources)): each for each in reversed(rivals)
        }
        return [
            each
            for each in rivals
            if not any(rival.fits_better_than(each) for rival in newest_by_size.values())
        ]

    def _describe(self, rivals: list[_SessionSeries]) -> Iterator[str]:
        for series in rivals[:_MAX_LISTED]:
            record, cells = series.records[0], f"{self._cells_run(series)} of {len(self._cells)}"
            yield f"{name_session(record)}: {cells} cells, {record.status}, {_name_now(record)}"
        if len(rivals) > _MAX_LISTED:
            yield f"and {len(rivals) - _MAX_LISTED} earlier ones"

    def _later_with_weaker_evidence(self, chosen: _SessionSeries) -> Record | None:
        for series in self._all_series:
            is_later = series.records[0].created > chosen.records[0].created
            # Another notebook that merely has some of the same code is no later run of this one.
            is_unrelated = series.evidence is _LinkToNotebook.SOURCES and series.is_of_a_file
            is_weaker = series.evidence < chosen.evidence and not is_unrelated
            if is_later and is_weaker and self._cells_run(series) > 1:
                return series.records[0]
        return None

    def _why_nothing_is_kept(self, since: float) -> Iterator[str]:
        """A line for each later session at this path that has no execution to give."""
        for record in self._without_executions:
            if record.created > since and (record.last_output or not since):
                try:
                    trouble = open_index(record).trouble
                except ConsoleLogError as error:
                    trouble = str(error)
                if trouble:
                    yield trouble

    @cached_property
    def _all_series(self) -> list[_SessionSeries]:
        """All that fit at all, the newest first."""
        by_notebook: dict[str, _SessionSeries] = {}
        half_of_the_notebook = len(set(self._hashes.values())) / 2
        for record in (each for each in listing.load_all() if each.runner == "kernel"):
            wait_for_last_outputs(record)
            ran = skim(record.id)
            if not ran and self._ran_at_this_path(record, _name_now(record)):
                self._without_executions.append(record)
            # A cell's earlier sources say nothing against the session.
            last_sources = set({cell or digest: digest for cell, digest in ran}.values())
            shared = {self._hashes[digest] for digest in last_sources & self._hashes.keys()}
            others = last_sources - self._hashes.keys()
            has_ids = not self._ids_and_hashes.isdisjoint(ran)
            # Unrelated notebooks have a few sources in common, and even a name, such as Untitled.
            if has_ids or len(shared) > min(len(others), half_of_the_notebook):
                notebook = _notebook_of(record, ran[-1][0])
                if self._ran_at_this_path(record, notebook):
                    key, evidence = "", _LinkToNotebook.PATH
                else:
                    key = notebook or record.kernel_id or record.id
                    evidence = _LinkToNotebook.CELL_IDS if has_ids else _LinkToNotebook.SOURCES
                series = by_notebook.setdefault(key, _SessionSeries())
                series.evidence = max(series.evidence, evidence)
                series.is_of_a_file = os.path.isabs(key) and os.path.isfile(key)
                series.records.append(record)
                series.shared_sources |= shared
                series.other_sources |= others
        return list(by_notebook.values())

    def _ran_at_this_path(self, record: Record, notebook: str | None) -> bool:
        if record.kernel_id in self.notebook_state.kernels:
            return True
        if not notebook or not os.path.isabs(notebook):
            return False  # Another folder may have a notebook of that name.
        return os.path.realpath(notebook) == self._real_path

    def _cells_run(self, series: _SessionSeries) -> int:
        return sum(cell.source_hashes[0] in series.shared_sources for cell in self._cells)


def _notebook_of(record: Record, cell_id: str) -> str | None:
    if cell_id.startswith(_VS_CODE_ID_PREFIX):
        # VS Code escapes the colon of a Windows drive.
        return url2pathname(urlsplit(cell_id).path.replace("%3A", ":"))
    # papermill sends no ids, and its kernel inherits the name of any notebook that started it.
    return _name_now(record) if cell_id and record.name != "kernel" else None


def _name_now(record: Record) -> str:
    return renames.notebook_of(record) or record.name
