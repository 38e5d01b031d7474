"""Puts each cell's latest execution back into it, where that can harm nothing."""

import contextlib
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from .._store.errors import ConsoleLogError
from .._store.outputs.reading import Execution, KeptOutputs, open_outputs
from .._store.status import Record
from .._ui.cli.console import Console
from .aligning import align
from .comparing import Comparison
from .finding import Finder
from .ipynb import Cell, Document, fill
from .kept import catch_up, open_session, outputs_for, remarks_on
from .remarks import Remarks, name_counts, name_session
from .safe_write import present_content, save

_EARLIER_SESSIONS = 20


def restore_notebook(
    console: Console, path: str, record: Record | None, output: str | None
) -> None:
    path, output = os.path.expanduser(path), output and os.path.expanduser(output)
    document = Document(path)
    target = f"{path.removesuffix('.ipynb')}.restored.ipynb" if output is None else output
    is_in_place = output is not None and os.path.realpath(output) == os.path.realpath(path)
    replaces = None if output is None else document.data if is_in_place else present_content(target)
    catch_up(console)
    cells = document.code_cells()
    finder = Finder(path, cells)
    restoration = _Restoration(console, cells, finder, record)
    if not restoration.runs and not restoration.unsure:
        raise ConsoleLogError(
            f"Session {restoration.records[0].id} ran none of the cells of {path}. "
            "Name another with --from, or build a notebook from this one with `export`."
        )
    changed = sum(map(restoration.restore, cells))
    # A script that names a file counts on its being there.
    is_written = changed or (output is not None and not is_in_place)
    if is_written:
        save(target, document.to_bytes(), replaces=replaces, copy_of=path)
    restoration.remarks.say(console)
    for log_id, counts in restoration.elsewhere.items():
        console.say(
            f"Session {log_id} also ran {name_counts(counts)}, which this notebook lacks. "
            f"`export {log_id}` gives every cell that ran."
        )
    if not changed:
        console.say(
            f"Nothing to restore, so {'this is a copy' if is_written else 'no file was written'}."
        )
    elif is_in_place:
        console.say("If the notebook is open, reload it from disk before saving it.")
    if is_written:
        console.write(f"{target}\n")


def _choose(console: Console, finder: Finder) -> list[Record]:
    chosen, *others = rivals = finder.choose()
    if others:
        for line in finder.listing(rivals):
            console.say(line)
        raise ConsoleLogError(f"{len(rivals)} sessions fit this notebook. Name one with --from ID.")
    for line in finder.troubles(chosen.records[0].created):
        console.say(line)
    if later := finder.runner_up(chosen):
        console.say(f"The later session {name_session(later)} fits too. For that, use --from.")
    return chosen.records


class _Restoration:
    def __init__(
        self, console: Console, cells: list[Cell], finder: Finder, named: Record | None
    ) -> None:
        self._console = console
        self._cells = cells
        self._finder = finder
        self._is_named = named is not None
        self.records = [named] if named else _choose(console, finder)
        self.remarks = Remarks()
        self.runs: dict[Cell, list[Execution]] = {}  # Oldest first.
        self.unsure: set[Cell] = set()
        self.elsewhere: dict[str, list[int]] = {}  # By session, the counts of cells not found here.
        self._unreached: set[Cell] = set()
        self._by_id = {each.id: each for each in self.records}
        sessions = [open_session(console, each) for each in reversed(self.records)]
        self._requests = {each.request for kept in sessions for each in kept.executions}
        for kept in sessions:
            self._take(kept)

    def _take(self, kept: KeptOutputs) -> None:
        # A renamed or copied notebook's executions are claimed by the path that it once had.
        is_picky = self._finder.notes.cells and not self._is_named
        foreign = self._finder.foreign_requests if is_picky else set()
        own = [each for each in kept.executions if each.request not in foreign]
        earlier = set(self.runs)
        aligned = align(self._cells, own)
        placed = {each.request for each, _ in aligned} | {self._console.request}
        if counts := [each.count for each in own if each.count and each.request not in placed]:
            self.elsewhere[kept.log_id] = counts
        for execution, (cell, *others) in aligned:
            if others:
                self.unsure |= {cell, *others}
                continue
            self.runs.setdefault(cell, []).append(execution)
            self.unsure.discard(cell)
            self._unreached.discard(cell)
            earlier.discard(cell)
            is_unfinished = execution.state not in ("ok", "error", "skipped")
            if is_unfinished and execution.request != self._console.request:
                # An earlier session's outputs there would make this run look finished.
                self._unreached |= {each for each in earlier if each.number > cell.number}

    def restore(self, cell: Cell) -> bool:
        """Whether it has changed the cell."""
        if cell not in self.runs:
            if cell in self.unsure:
                self._remark(cell, "left alone: which of several alike was run is not known.")
            elif cell.count is None and not cell.stored.get("outputs"):
                self._remark(cell, "left alone: no run of this source was found.")
            return False
        execution = self.runs[cell][-1]
        if execution.request == self._console.request:
            return False
        held = Comparison(execution, cell.outputs, cell.count)
        outputs = outputs_for(held)
        ends_alike = not execution.was_cut_short or held.held[-1:] == outputs[-1:]
        is_whole = (held.is_whole and ends_alike) or (
            held.held == outputs and cell.count == execution.count
        )
        if execution.state == "skipped" or not is_whole:
            if reason := self._objection(cell, held):
                self._remark(cell, reason)
                return False
            fill(cell.stored, outputs, execution.count)
            self._remark(cell, f"restored from {name_session(self._by_id[execution.log_id])}.")
            if cell in self.unsure:
                self._remark(cell, "one of several alike ran again later, and that is left out.")
        for remark in remarks_on(held):
            self._remark(cell, remark)
        return not is_whole

    def _objection(self, cell: Cell, held: Comparison) -> str | None:
        execution = held.execution
        if execution.state == "skipped":
            return "skipped by the kernel, after an error."
        if execution.hash not in cell.hashes:
            return "left alone: edited since the last run."
        if cell in self._unreached or self._was_queued_since(cell, execution):
            return (
                f"not reached by the last run. For earlier outputs, use --from {execution.log_id}."
            )
        if held.held and not held.may_replace(chain(self._other_runs(cell), self.runs[cell])):
            if held.built.has_gaps:
                state = "are gone (damaged)" if held.built.is_damaged else "are gone"
                return f"left alone: some kept outputs {state}, and the notebook may have more."
            return "left alone: other outputs are there. Clear them to have them replaced."
        return None

    def _was_queued_since(self, cell: Cell, execution: Execution) -> bool:
        note = self._finder.notes.cells.get(cell.id or "")
        if self._is_named or note is None or note.request is None:
            return False
        return note.sent > execution.started and note.request not in self._requests

    def _other_runs(self, cell: Cell) -> Iterator[Execution]:
        """The cell may hold the outputs of a session that was not chosen, such as last night's."""
        for kept in self._other_sessions:
            yield from (each for each in kept if each.hash in cell.hashes)

    @cached_property
    def _other_sessions(self) -> list[list[Execution]]:
        fitting = (record for each in self._finder.histories for record in each.records)
        start = self.records[0].created
        earlier = [each for each in fitting if each.created < start and each.id not in self._by_id]
        sessions = []
        for record in sorted(earlier, key=lambda each: each.created)[-_EARLIER_SESSIONS:]:
            with contextlib.suppress(ConsoleLogError):
                sessions.append(open_outputs(record).executions)
        return sessions

    def _remark(self, cell: Cell, remark: str) -> None:
        self.remarks.add(remark, cell.number)
