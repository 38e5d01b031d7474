"""Keeps the last state of each of a kernel's widget models, and none of their history.

Changes are folded in memory, and each model that has changed gets one new line at the next write.
Once most of the file's lines are outdated, the current ones move to a new file. A large value goes
in a bundle that is named by its checksum, so that all the models which have it share one copy.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable

from ...._store.outputs import layout
from ...._store.outputs.widget_models import WidgetModels, reachable
from . import plotly_figures
from .pending_writes import PendingWrites

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...._store.outputs.building import Json

_INLINE_BYTES = 4096
_MAX_OUTDATED_BYTES = 256 << 10
_MAX_MODELS = 20_000
_ORPHANS_BETWEEN_SWEEPS = 200
_REFERENCE = re.compile(rb'"IPY_MODEL_([\w-]+)"')
_OVER_THE_CAP = "This widget was not kept, to stay within max_output_bytes."


class WidgetStates:
    """The writer of one session's widget models."""

    def __init__(self, folder: str, mask: Callable[[str, str, Any], Any]) -> None:
        """`mask` takes a model's name, a key and its value, and gives the value to store."""
        self.files = PendingWrites(folder)
        self._mask = mask
        self._generation = 0  # This numbers the file of lines.
        self._lines: dict[str, bytes] = {}  # By model: its line. The last to change comes last.
        self._line_bytes = 0
        self._open: set[str] = set()
        self._children: dict[str, set[str]] = {}
        self._parents: dict[str, set[str]] = {}
        self._bundle_users: Counter[str] = Counter()
        self._changes: dict[str, Json] = {}  # By model: the values that have yet to be stored.
        self._figures: dict[str, Json] = {}  # By model: plotly's figure, to apply its edits to.
        self._orphans: set[str] = set()  # These were inside widgets that have been closed.
        self._changed: set[str] = set()

    def resume(self) -> list[str]:
        """Take over what an earlier recorder wrote. Returns the widgets that have contents."""
        self.files.scan()
        stored = WidgetModels(self.files.folder)
        stored.refresh()
        self._generation = stored.generation
        models = stored.all()
        for model in models:
            self._put(model)
            if plotly_figures.FIGURE_KEYS[0] in model.get("state", ()):
                self._note_figure(model["id"], stored.state_of(model["id"]) or {})
        self._changed.clear()
        if self.files.sizes:  # The killed recorder may have left half a line.
            self._begin_file()
        return [each["id"] for each in models if each.get("has_outputs")]

    def is_open(self, widget: str) -> bool:
        return widget in self._open

    def change(self, widget: str, state: str) -> None:
        """Note some of a model's values, given as in `WidgetChanged`."""
        for values in layout.parse_json(f"[{state}]"):
            self._change(widget, values)

    def _change(self, widget: str, values: Json) -> None:
        if "_model_name" in values:
            self._open.add(widget)
            self._note_figure(widget, values)
        if widget in self._figures:
            values = self._fold_figure(widget, values)
        if widget in self._open:
            self._changes.setdefault(widget, {}).update(values)

    def close(self, widget: str) -> None:
        if widget in self._changes:
            self._store(widget, self._changes.pop(widget))
        self._orphans |= reachable(self._children.get(widget, ()), self._children_of)
        self._end(widget, closed=True)

    def drop(self, widget: str, reason: str) -> None:
        self._end(widget, dropped=reason)

    def note_contents(self, widget: str, **notes: object) -> None:
        """An Output widget's contents have changed. `notes` go into its line."""
        self._changed.add(widget)
        if notes and widget in self._open:
            self._store(widget, self._changes.pop(widget, {}), **notes)

    def fold(self) -> set[str]:
        """Store the changes. Returns the models that have changed, and all that contain them."""
        while self._changes:
            widget = next(iter(self._changes))
            self._store(widget, self._changes.pop(widget))
        changed, self._changed = self._changed, set()
        return self.containing(changed)

    def containing(self, widgets: Iterable[str]) -> set[str]:
        """These models, and all that contain them at any depth."""
        return reachable(widgets, lambda each: self._parents.get(each, ()))

    def sweep(self, shown: Callable[[], dict[str, bool]], limit: int) -> None:
        """Forget what closed widgets have left behind, and keep the files within `limit` bytes.

        `shown` gives the widgets that outputs show, each with whether it is a bar. They and their
        parts are the last to go, and of them the bars go first, since their text is kept anyway.
        Among equals, a model with large values goes before any that has none.
        """
        if len(self._orphans) > _ORPHANS_BETWEEN_SWEEPS:
            used = reachable(shown().keys() | (self._open - self._orphans), self._children_of)
            for widget in self._orphans - used:
                self._forget(widget)
            self._orphans.clear()
        if self._is_over(limit, share=1):
            is_bar = shown()
            used = reachable(is_bar, self._children_of)
            needed = reachable((each for each in is_bar if not is_bar[each]), self._children_of)
            # Dropping somewhat more than is needed spares doing all this at every write.
            for widget in sorted(
                self._lines,
                key=lambda each: (each in used, each in needed, -self._large_bytes(each)),
            ):
                if not self._is_over(limit, share=0.8):
                    break
                if widget not in used:
                    self._forget(widget)
                elif widget in self._open:
                    self._end(widget, dropped=_OVER_THE_CAP)
        if self._outdated_bytes > min(limit, max(_MAX_OUTDATED_BYTES, self._line_bytes)):
            self._begin_file()

    @property
    def _outdated_bytes(self) -> int:
        return self.files.sizes.get(layout.segment_name(self._generation), 0) - self._line_bytes

    def _is_over(self, limit: int, share: float) -> bool:
        size = self.files.size - self._outdated_bytes
        return size > limit * share or len(self._open) > _MAX_MODELS * share

    def _large_bytes(self, widget: str) -> int:
        bundles = json.loads(self._lines[widget]).get("files", {}).values()
        return sum(self.files.sizes.get(each, 0) for each in bundles)

    def _children_of(self, widget: str) -> Iterable[str]:
        return self._children.get(widget, ())

    def _note_figure(self, widget: str, state: Json) -> None:
        if all(key in state for key in plotly_figures.FIGURE_KEYS):
            self._figures.setdefault(
                widget, {key: state[key] for key in plotly_figures.FIGURE_KEYS}
            )

    def _fold_figure(self, widget: str, values: Json) -> Json:
        """The values to store for a message of a `FigureWidget`: its figure, and no edit."""
        figure = self._figures[widget]
        # A whole state repeats the figure as it was last displayed, without the edits since.
        if "_model_name" not in values:
            figure |= {key: values[key] for key in figure.keys() & values.keys()}
        for key in filter(plotly_figures.is_edit, values):
            # plotly.js too passes over an edit that does not fit its figure.
            with contextlib.suppress(LookupError, TypeError):
                traces, figure_layout = figure.values()
                plotly_figures.apply_edit(traces, figure_layout, key, values[key])
            values[key] = None
        return values | figure

    def _store(self, widget: str, values: Json, **notes: object) -> None:
        if layout.is_nested_too_deeply(values):
            self._end(widget, dropped=f"This widget was not kept: {layout.TOO_DEEP}.")
            return
        model = json.loads(self._lines.get(widget, b"{}"))
        if "state" not in model:
            model = {"id": widget, "state": {}}
        name = values.get("_model_name") or model["state"].get("_model_name")
        for key, value in values.items():
            stored = self._mask(name, key, value)
            data = layout.to_line(stored)
            bundle = layout.bundle_name(0, data) if len(data) > _INLINE_BYTES else None
            if bundle and bundle not in self.files.sizes:
                self.files.replace(bundle, data)
            model["state"][key] = None if bundle else stored
            is_password = (name, key) == (layout.PASSWORD_MODEL, "value")
            children = [each.decode() for each in _REFERENCE.findall(data)]
            _set_or_remove(model, "files", key, bundle)
            _set_or_remove(model, "children", key, children)
            _set_or_remove(model, "masked", key, is_password or stored != value)
        self._put(model | notes)

    def _end(self, widget: str, **why: object) -> None:
        """Replace a model with a line that says why it is not kept."""
        self._changes.pop(widget, None)
        self._figures.pop(widget, None)
        self._put({"id": widget, **why})

    def _forget(self, widget: str) -> None:
        """Drop a model that nothing shows. The next file will have no line for it."""
        self._end(widget, dropped=_OVER_THE_CAP)
        self._line_bytes -= len(self._lines.pop(widget))

    def _put(self, model: Json) -> None:
        widget, line = model["id"], layout.to_line(model)
        old_line = self._lines.get(widget, b"")
        if line == old_line:
            return
        self._lines.pop(widget, None)
        self._lines[widget] = line
        self._line_bytes += len(line) - len(old_line)
        self.files.append(layout.segment_name(self._generation), line)
        self._changed.add(widget)
        (self._open.add if "state" in model else self._open.discard)(widget)
        self._bundle_users.update(model.get("files", {}).values())
        for bundle in json.loads(old_line or b"{}").get("files", {}).values():
            self._bundle_users[bundle] -= 1
            if not self._bundle_users[bundle]:
                del self._bundle_users[bundle]
                self.files.remove(bundle)
        self._link(widget, {each for ids in model.get("children", {}).values() for each in ids})

    def _link(self, parent: str, children: set[str]) -> None:
        for child in self._children.pop(parent, ()):
            self._parents[child].remove(parent)
            if not self._parents[child]:
                del self._parents[child]
        for child in children:
            self._children[parent] = children
            self._parents.setdefault(child, set()).add(parent)

    def _begin_file(self) -> None:
        for name in [each for each in self.files.sizes if each not in self._bundle_users]:
            self.files.remove(name)
        self._generation += 1
        self.files.append(layout.segment_name(self._generation), b"".join(self._lines.values()))


def _set_or_remove(model: Json, table: str, key: str, value: object) -> None:
    """Set a key in one of a model's optional tables, which has no empty values."""
    if value:
        model.setdefault(table, {})[key] = value
    else:
        model.get(table, {}).pop(key, None)
