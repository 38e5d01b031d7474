"""Decides, for each cell of an open notebook, whether to restore it, offer to, or leave it alone.

A cell is restored unasked only if all of these hold. docs/restoring.md says the same for users.

1. The execution came from this notebook's path, on its present kernel or the one just before.
2. The cell's id and source match, and this is its latest execution.
3. The page is not receiving that execution itself.
4. It has never been saved whole, cleared or dismissed.
5. The cell is empty, or holds part of this execution or of an earlier one that we know.
"""

import time
from functools import cached_property

from .._store.outputs import layout, page_reports
from .._store.outputs.building import Json
from .._store.outputs.page_reports import CellReport, NotebookState
from .._store.outputs.reading import Execution, changed_at
from .._ui.server.output_patches import OutputPatcher, parse_cursor
from .comparing import Comparison
from .open_notebooks import Session

_ARRIVAL_SECONDS = 5.0  # How long a request may take to reach a kernel that is idle.
_NOTE_SECONDS = 2.0  # And a page's note to reach us.
_SETTLED = ("saved", "cleared", "dismissed")


class Review:
    def __init__(
        self, known: NotebookState, sessions: list[Session], *, auto_restore: bool
    ) -> None:
        self._known = known
        self._sessions = sessions
        self._auto_restore = auto_restore
        self._painter = OutputPatcher()
        self._ages = {each.record.id: each.age for each in sessions}
        self._executions = [run for each in sessions for run in each.kept.executions]
        self._by_request = {each.request: each for each in self._executions}
        self._by_cell: dict[str | None, list[Execution]] = {}
        for each in self._executions:
            self._by_cell.setdefault(each.cell, []).append(each)

    def answer(self, cells: list[Json], saved: float) -> Json:
        """`saved` is when the notebook's file was last written."""
        strays = self._strays({cell["id"] for cell in cells})
        verdicts = []
        for cell in cells:
            cell["hash"] = layout.hash_source(cell["source"])
            if verdict := self._review(cell, strays):
                verdicts.append({"id": cell["id"], **verdict})
        recent = [each for each in self._sessions if each.age <= 1]
        is_running = any(each.state == "running" for each in self._executions)
        return {
            "trouble": next((each.kept.trouble for each in recent if each.kept.trouble), None),
            "busy": is_running or any(each["state"] == "queued" for each in verdicts),
            "cells": verdicts,
            "unsaved": self._unsaved(strays, cells, saved),
        }

    def _unsaved(
        self, strays: dict[str, list[Execution]], cells: list[Json], saved: float
    ) -> list[Json]:
        """Cells that were added and run after the last save, and so have no place to go back to."""
        present = {cell["hash"] for cell in cells}
        return [
            {"id": each.cell, "log": each.log_id}
            for digest, runs in strays.items()
            for each in runs
            if digest not in present and each.started > saved and self._ages[each.log_id] <= 1
        ]

    def _review(self, cell: Json, strays: dict[str, list[Execution]]) -> Json | None:
        note = self._known.cells.get(cell["id"], CellReport())
        request = cell.get("owned") or note.request
        execution = self._by_request.get(request or "")
        if request and not execution:
            state = self._state_of_unstarted(note) if request == note.request else None
            is_shown = state == "queued" or (state and note.hash == cell["hash"])
            return {"action": "watch", "request": request, "state": state} if is_shown else None
        if execution and cell.get("owned"):
            # Told that another page has run the cell since, this one lets go of its own run.
            noted = self._by_request.get(note.request or "", execution)
            return _describe(noted if noted.started > execution.started else execution, "watch")
        doubt = None
        latest = self._by_cell.get(cell["id"], [None])[-1]
        if latest and latest.started > note.sent and self._is_unclaimed(latest):
            if time.time() - latest.started < _NOTE_SECONDS:  # Another page is about to claim it.
                return _describe(latest, "watch") | {"state": "queued"}
            execution, doubt = latest, "It was run elsewhere, and maybe not from this notebook."
        elif not execution and strays.get(cell["hash"]):
            execution = strays[cell["hash"]].pop(0)
        if execution is None:
            return None
        if execution.state == "skipped":
            is_stale = doubt or note.state in _SETTLED or self._mismatch(cell, execution)
            return None if is_stale else _describe(execution, "watch")
        followed, place = parse_cursor(cell["cursor"]) if cell.get("cursor") else (None, None)
        if followed == execution.request:
            return _describe(execution, "update") | self._painter.paint(execution, place)
        if note.state in _SETTLED and execution.started <= note.since and not cell.get("take"):
            return self._review_settled(cell, note, execution)
        return self._judge(cell, note, execution, doubt)

    def _review_settled(self, cell: Json, note: CellReport, execution: Execution) -> Json | None:
        """It has been saved whole, cleared or dismissed, so only what came later can be missing."""
        changed = changed_at(execution)
        if note.state == "cleared" and changed > note.since:
            return self._judge(cell, note, execution, "It was cleared, and has shown more since.")
        if note.state != "saved" or cell["empty"]:
            return None
        if execution.changed_late and changed > note.since - _NOTE_SECONDS:
            verdict = self._judge(cell, note, execution, None)
            return verdict if verdict["action"] != "offer" or not self._auto_restore else None
        has_cause = execution.message and execution.hash == cell["hash"]
        return _describe(execution, "watch") if has_cause else None

    def _judge(self, cell: Json, note: CellReport, execution: Execution, doubt: str | None) -> Json:
        if "outputs" not in cell and not cell["empty"]:
            return _describe(execution, "ask")
        held = None
        if not cell["empty"] or cell["count"] == execution.count:
            held = Comparison(execution, cell.get("outputs", []), cell["count"])
            if held.is_whole and not _has_frozen_bar(held, note):
                return _describe(execution, "current") | self._painter.leave(held)
        held = None if cell["empty"] else held
        doubt = doubt or self._mismatch(cell, execution) or self._doubt(cell, note, execution, held)
        verdict = _describe(execution, "offer" if doubt else "restore") | {"reason": doubt}
        if doubt and not cell.get("take"):
            return verdict
        if held:
            return verdict | self._painter.paint_over(held)
        return verdict | self._painter.paint(execution, None)

    def _mismatch(self, cell: Json, execution: Execution) -> str | None:
        if execution.cell != cell["id"]:
            return "Only its source matches a cell that was run."
        if execution.hash != cell["hash"]:
            return "The cell has been edited since it ran."
        return "It ran on an earlier kernel." if self._ages[execution.log_id] > 1 else None

    def _doubt(
        self, cell: Json, note: CellReport, execution: Execution, held: Comparison | None
    ) -> str | None:
        was_saved_running = note.state == "partly saved" and cell["count"] is None
        is_vouched_for = was_saved_running or cell.get("holds") == execution.request
        if held and not held.may_replace(self._by_cell[cell["id"]], is_vouched_for=is_vouched_for):
            if held.built.is_damaged:
                return "Its kept outputs are damaged, and the cell may have more."
            if held.built.has_gaps:
                return "Some of its outputs were not kept, and the cell may have more."
            return "The cell holds other outputs, which these would replace."
        return None if self._auto_restore else "Restoring by itself is turned off."

    def _state_of_unstarted(self, note: CellReport) -> str | None:
        """None if we cannot know: nothing was recording when it would have run."""
        for session in self._sessions:
            record, runs = session.record, session.kept.executions
            if record.kernel_id != note.kernel or not runs or session.kept.trouble:
                continue
            if record.finished and (record.ended or record.heartbeat) < note.sent:
                continue
            started = (self._notes_by_request.get(each.request) for each in runs)
            if any(each and each.sent > note.sent for each in started):
                return None  # A later request has started, so this one ran unrecorded.
            if record.finished:
                return "dropped" if runs[-1].was_cut_short and session.age <= 1 else None
            idle_since = max(runs[-1].ended or time.time(), note.sent)
            if time.time() - idle_since < _ARRIVAL_SECONDS:
                return "queued"
            return "dropped" if record.created < note.sent else None
        return None

    def _strays(self, present: set[str]) -> dict[str, list[Execution]]:
        """By source, the unsaved executions of cells that are no longer there by their id."""
        strays: dict[str, list[Execution]] = {}
        for cell, note in self._known.cells.items():
            execution = self._by_request.get(note.request or "")
            if execution and cell not in present and note.state in ("queued", "partly saved"):
                strays.setdefault(execution.hash, []).append(execution)
        return strays

    def _is_unclaimed(self, execution: Execution) -> bool:
        request = execution.request
        return request not in self._notes_by_request and request not in self._claimed

    @cached_property
    def _notes_by_request(self) -> dict[str | None, CellReport]:
        return {note.request: note for note in self._known.cells.values()}

    @cached_property
    def _claimed(self) -> set[str | None]:
        """A copy of a notebook has the same cell ids, and may share its kernel."""
        return {note.request for each in page_reports.load_all() for note in each.cells.values()}


def _has_frozen_bar(held: Comparison, note: CellReport) -> bool:
    """The cell has a bar's widget, which no page can draw while its kernel is busy or gone."""
    was_cut_short = held.execution.state not in ("ok", "error") or note.state == "partly saved"
    widgets = (each for each in held.held if "widget-view" in " ".join(each.get("data", ())))
    return was_cut_short and any(each.event.get("bar") for each in held.outputs) and any(widgets)


def _describe(execution: Execution, verdict: str) -> Json:
    return {
        "action": verdict,
        "request": execution.request,
        "state": execution.state,
        "count": execution.count,
        "message": execution.message,
        "prompt": execution.prompt,
        "age": max(0.0, time.time() - changed_at(execution)),
    }
