"""Rewrites a view's saved forms from the kernel, for the notebooks that our server won't save."""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..._store.outputs.layout import LIVE_VIEW
from ..._store.queries.log import Log
from ..view.saved import SavedView
from ..view.shapes import Json


def is_unattended(shell: Any) -> bool:
    """Whether a program such as nbconvert or papermill runs this cell, with no page to draw it."""
    request = getattr(shell, "parent_header", None) or {}
    takes_input = request.get("content", {}).get("allow_stdin", True)
    is_from_a_page = "cellId" in (request.get("metadata") or {})
    # Voilà runs cells as nbconvert does, and then shows their widgets live.
    is_voila = any(name.startswith("VOILA_") for name in os.environ)
    return not (takes_input or is_from_a_page or is_voila)


@dataclass
class _Shown:
    """Every output that shows one log."""

    log: Log
    live: Json  # Its data, but for the saved forms.
    display_id: str = field(default_factory=lambda: uuid.uuid4().hex)


class Updates:
    def __init__(self) -> None:
        self._publisher: Any = None
        self._shown: dict[str, _Shown] = {}  # By path, until the log has an outcome.
        self._after_cells: set[str] = set()

    def after_each_cell(self, shell: Any, log: Log, live: Json) -> None:
        """nbclient hears nothing between cells, and may end the kernel after any of them."""
        self._track(shell, log, live)
        self._after_cells.add(str(log.path))

    def on_request(self, shell: Any, log: Log, live: Json) -> Callable[[], None]:
        """Gives what updates it. A front end draws its widget afresh each time."""
        self._track(shell, log, live)
        return partial(self._update, str(log.path))

    def _track(self, shell: Any, log: Log, live: Json) -> None:
        publisher = shell.display_pub
        if not hasattr(publisher, "register_hook"):  # `%%capture` has put its own there.
            return
        if self._publisher is None:
            self._publisher = publisher
            shell.events.register("post_run_cell", self._cell_ended)
            _display_results_too(shell, self._shown_by)
        # These hooks are each thread's own.
        publisher.unregister_hook(self._name_display)
        publisher.register_hook(self._name_display)
        self._shown.setdefault(str(log.path), _Shown(log, live)).live = live

    def _shown_by(self, data: Json) -> _Shown | None:
        match data.get(LIVE_VIEW):
            case {"path": str(path)}:
                return self._shown.get(path)
        return None

    def _name_display(self, message: Json) -> Json:
        """A display that the user has named stays theirs to update."""
        content = message["content"]
        if shown := self._shown_by(content.get("data", {})):
            content["transient"] = {"display_id": shown.display_id} | content["transient"]
        return message

    def _cell_ended(self, _result: object) -> None:
        for path in self._after_cells.copy():
            self._update(path)

    def _update(self, path: str) -> None:
        with suppress(Exception):  # What the output has says its time, so it stays true.
            shown = self._shown[path]
            saved = SavedView.of(shown.log)
            data, name = (
                shown.live | saved.mimebundle("last seen"),
                {"display_id": shown.display_id},
            )
            self._publisher.publish(data, transient=name, update=True)
            if saved.is_final:
                del self._shown[path]
                self._after_cells.discard(path)


def _display_results_too(shell: Any, is_wanted: Callable[[Json], object]) -> None:
    """Jupyter can update a display but not a cell's result, so send these results as displays."""
    write = shell.displayhook.write_format_data

    def write_or_display(format_dict: Json, md_dict: Json | None = None) -> None:
        if is_wanted(format_dict):
            shell.display_pub.publish(format_dict, md_dict)
        else:
            write(format_dict, md_dict)

    shell.displayhook.write_format_data = write_or_display


updates = Updates()
