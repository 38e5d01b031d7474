"""Keeps a session's widgets: their models, what Output widgets hold, and where each is shown."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from ...._store.outputs import layout
from .execution_files import ExecutionFiles
from .widget_states import WidgetStates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHARE_OF_THE_CAP = 4  # Models may take a quarter of the session's cap.


class OutputWidgetFiles(ExecutionFiles):
    """The contents of one Output widget, which are stored just as an execution's outputs are."""

    def __init__(self, session_folder: str, widget: str) -> None:
        super().__init__()
        self.widget = widget
        self.cell = f"widget {widget}"  # Under the session's cap, it counts as a cell of its own.
        self.files.folder = layout.output_widget_folder(session_folder, widget)

    @property
    def has_started(self) -> bool:
        return True

    def _supersede(self, checksums: list[str], cap: int) -> None:
        """A notebook has these outputs only if we wrote them, and that stores their checksums."""


class SessionWidgets:
    """All that is kept of one session's widgets."""

    def __init__(self, session_folder: str, mask: Callable[[str, str, Any], Any]) -> None:
        self._folder = session_folder
        self.states = WidgetStates(os.path.join(session_folder, layout.WIDGETS), mask)
        self.contents: dict[str, OutputWidgetFiles] = {}  # By Output widget.
        # By widget: each execution or Output widget that has shown it, with the display's key. A
        # bar is marked True, since its text is kept up to date there.
        self._places: dict[str, dict[ExecutionFiles, tuple[str, bool]]] = {}

    def resume(self, executions: list[ExecutionFiles]) -> None:
        """Carry on from a recorder that was killed."""
        for widget in self.states.resume():
            if contents := self.contents_of(widget):
                contents.resume()
        for files in (*executions, *self.contents.values()):
            for display, widget in files.resumed_widgets.items():
                self.note_shown(widget, files, display, is_bar=False)

    def contents_of(self, widget: str) -> OutputWidgetFiles | None:
        """None if that Output widget is not kept."""
        if widget not in self.contents and self.states.is_open(widget):
            self.contents[widget] = OutputWidgetFiles(self._folder, widget)
            self.states.note_contents(widget, has_outputs=True)
        return self.contents.get(widget)

    def note_shown(self, widget: str, files: ExecutionFiles, display: str, *, is_bar: bool) -> None:
        self._places.setdefault(widget, {})[files] = display, is_bar

    def fold(self, cap: int) -> set[ExecutionFiles]:
        """Store the models' changes. Returns the executions that show a widget that has changed."""
        changed = self.states.fold()
        self.states.sweep(self._shown, cap // _SHARE_OF_THE_CAP)
        changed |= self.states.fold()
        executions: set[ExecutionFiles] = set()
        pending = list(changed)
        while pending:
            for files in self._showing(pending.pop()):
                if isinstance(files, OutputWidgetFiles):
                    outer = self.states.containing([files.widget]) - changed
                    changed |= outer
                    pending += outer
                else:
                    executions.add(files)
        return executions

    def drop_closed_contents(self) -> list[OutputWidgetFiles]:
        """Delete what closed or dropped Output widgets held. Returns their files, to be written."""
        closed = [each for each in self.contents.values() if not self.states.is_open(each.widget)]
        for contents in closed:
            del self.contents[contents.widget]
            contents.drop_all()
        return closed

    def _showing(self, widget: str) -> Iterator[ExecutionFiles]:
        """The places that still show this widget, and have no text of it."""
        for files, (display, is_bar) in self._places.get(widget, {}).items():
            if display in files.displays and (not is_bar or isinstance(files, OutputWidgetFiles)):
                yield files

    def _shown(self) -> dict[str, bool]:
        """The widgets that outputs show, each with whether it is a bar."""
        self._places = {
            widget: places
            for widget, places in self._places.items()
            if any(display in files.displays for files, (display, _) in places.items())
        }
        return {
            widget: all(is_bar for _, is_bar in places.values())
            for widget, places in self._places.items()
        }
