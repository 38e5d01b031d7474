"""Finds the sessions that ran a notebook.

Those that are known to be of its path come first, then those with its cell ids, then those with
only its sources. Restarts and later openings of one notebook count together, as one history.
"""

import os
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .._store import listing, renames
from .._store.errors import ConsoleLogError
from .._store.outputs import page_reports
from .._store.outputs.page_reports import NotebookState
from .._store.outputs.reading import open_outputs, skim
from .._store.status import Record
from .ipynb import Cell
from .kept import wait_for_last_outputs
from .remarks import name_session

_MAX_LISTED = 10
_VS_CODE = "vscode-notebook-cell:"  # Its cell ids go on with the notebook's path.


@dataclass
class History:
    records: list[Record] = field(default_factory=list)  # Newest first.
    is_of_path: bool = False
    has_ids: bool = False
    matched: set[str] = field(default_factory=set)  # The notebook's sources that it ran.
    strays: set[str] = field(default_factory=set)  # And those that the notebook lacks.

    @property
    def evidence(self) -> tuple[bool, bool]:
        return self.is_of_path, self.has_ids and not self.is_of_path

    def outdoes(self, other: "History") -> bool:
        """A later run that matches fewer cells may be the one that was cut short."""
        more = len(self.matched) - len(other.matched)
        cleaner = len(other.strays) - len(self.strays)
        is_later = self.records[0].created > other.records[0].created
        return (more >= 0 and cleaner > 0) or (more > 0 and cleaner == 0 and is_later)


class Finder:
    def __init__(self, path: str, cells: list[Cell]) -> None:
        self._path = path
        self._real_path = os.path.realpath(path)
        self._cells = cells
        self._hashes = {digest: cell.hashes[0] for cell in cells for digest in cell.hashes}
        self._pairs = {(cell.id, digest) for cell in cells for digest in cell.hashes}
        self._sources = len(set(self._hashes.values()))
        self.notes: NotebookState = page_reports.load(self._real_path)
        self._unread: list[Record] = []  # Of this path, but with no execution that we can see.

    def choose(self) -> list[History]:
        """Those that nothing fits better, newest first."""
        if not self.histories:
            raise ConsoleLogError(
                next(iter(self.troubles(0.0)), None)
                or f"No recorded session ran the cells of {self._path}. Outputs are kept only "
                "while recording is on. If `list` shows the session, name it with --from."
            )
        evidence = max(each.evidence for each in self.histories)
        rivals = [each for each in self.histories if each.evidence == evidence]
        # Only the newest of each size can outdo another, and a nightly job has thousands alike.
        kinds = {(len(each.matched), len(each.strays)): each for each in reversed(rivals)}.values()
        return [each for each in rivals if not any(kind.outdoes(each) for kind in kinds)]

    def listing(self, rivals: list[History]) -> list[str]:
        lines = [
            f"{name_session(each.records[0])}: {self._count(each)} of {len(self._cells)} cells, "
            f"{each.records[0].status}, {_name_now(each.records[0])}"
            for each in rivals[:_MAX_LISTED]
        ]
        more = len(rivals) - len(lines)
        return [*lines, f"and {more} earlier ones"] if more else lines

    def runner_up(self, chosen: History) -> Record | None:
        """A later one that ran several of the cells, with weaker evidence."""
        for each in self.histories:
            is_later = each.records[0].created > chosen.records[0].created
            if is_later and each.evidence < chosen.evidence and self._count(each) > 1:
                return each.records[0]
        return None

    def troubles(self, since: float) -> list[str]:
        """Why this notebook's later sessions have nothing to give."""
        lines = []
        for record in self._unread:
            if record.created > since and (record.last_output or not since):
                try:
                    lines.append(open_outputs(record).trouble)
                except ConsoleLogError as error:
                    lines.append(str(error))
        return list(filter(None, lines))

    @cached_property
    def foreign_requests(self) -> set[str | None]:
        """A copy of a notebook has the same cell ids, and may share its kernel."""
        others = (each for each in page_reports.load_all() if each.path != self._real_path)
        foreign = {note.request for each in others for note in each.cells.values()}
        return foreign - {note.request for note in self.notes.cells.values()}

    @cached_property
    def histories(self) -> list[History]:
        """All that fit at all, newest first."""
        histories: dict[str, History] = {}
        for record in (each for each in listing.load_all() if each.runner == "kernel"):
            wait_for_last_outputs(record)
            runs = skim(record.id)
            if not runs and self._is_of_path(record, _name_now(record)):
                self._unread.append(record)
            if not any(digest in self._hashes for _, digest in runs):
                continue
            # A cell's earlier sources say nothing against it.
            ran = set({cell or digest: digest for cell, digest in runs}.values())
            matched = {self._hashes[digest] for digest in ran & self._hashes.keys()}
            strays = ran - self._hashes.keys()
            has_ids = not self._pairs.isdisjoint(runs)
            # Unrelated notebooks have a few sources in common, and even a name, such as Untitled.
            if has_ids or len(matched) > min(len(strays), self._sources / 2):
                notebook = _notebook_of(record, runs[-1][0])
                is_of_path = self._is_of_path(record, notebook)
                key = "" if is_of_path else notebook or record.kernel_id or record.id
                history = histories.setdefault(key, History(is_of_path=is_of_path))
                history.records.append(record)
                history.has_ids |= has_ids
                history.matched |= matched
                history.strays |= strays
        return list(histories.values())

    def _is_of_path(self, record: Record, notebook: str | None) -> bool:
        if record.kernel_id in self.notes.kernels:
            return True
        if not notebook or not os.path.isabs(notebook):
            return False  # Another folder may have a notebook of that name.
        return os.path.realpath(notebook) == self._real_path

    def _count(self, history: History) -> int:
        return sum(cell.hashes[0] in history.matched for cell in self._cells)


def _notebook_of(record: Record, cell_id: str) -> str | None:
    if cell_id.startswith(_VS_CODE):
        return url2pathname(urlsplit(cell_id).path.replace("%3A", ":"))  # It escapes a drive's.
    # papermill sends no ids, and its kernel inherits the name of any notebook that started it.
    return _name_now(record) if cell_id and record.name != "kernel" else None


def _name_now(record: Record) -> str:
    return renames.notebook_of(record) or record.name
