"""Updates the HTML and text of displayed jobs and logs, from inside the kernel.

Our server extension does this as it saves a notebook. This module is for the notebooks that it
will not save: those that nbconvert or papermill run, and those of a server without the extension.
"""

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
from ..view.serializing import Json


def is_unattended(shell: Any) -> bool:
    """Whether a program such as nbconvert or papermill runs this cell, with no page to draw it."""
    request = getattr(shell, "parent_header", None) or {}
    takes_input = request.get("content", {}).get("allow_stdin", True)
    is_from_a_page = "cellId" in (request.get("metadata") or {})
    # Voilà runs cells as nbconvert does, and then shows their widgets live.
    is_voila = any(name.startswith("VOILA_") for name in os.environ)
    return not (takes_input or is_from_a_page or is_voila)


@dataclass
class _DisplayedLog:
    """A log that is displayed. All of its outputs share one display id, and update together."""

    log: Log
    live_data: Json  # The outputs' MIME bundle, without the HTML and the text.
    display_id: str = field(default_factory=lambda: uuid.uuid4().hex)


class OutputUpdater:
    """Gives the outputs that show a log a display id, and sends `update_display_data` for them."""

    def __init__(self) -> None:
        self._publisher: Any = None
        # The displayed logs by their paths. Each is dropped once its outcome has been sent.
        self._displayed: dict[str, _DisplayedLog] = {}
        self._paths_to_update_after_cells: set[str] = set()

    def update_after_each_cell(self, shell: Any, log: Log, live_data: Json) -> None:
        """Update a log's outputs as each cell ends.

        nbclient ignores messages between cells, and may shut the kernel down after any cell.
        """
        self._track(shell, log, live_data)
        self._paths_to_update_after_cells.add(str(log.path))

    def update_on_demand(self, shell: Any, log: Log, live_data: Json) -> Callable[[], None]:
        """Return a function that updates a log's outputs.

        Call it sparingly, because a front end draws the output's widget afresh on each update.
        """
        self._track(shell, log, live_data)
        return partial(self._update, str(log.path))

    def _track(self, shell: Any, log: Log, live_data: Json) -> None:
        publisher = shell.display_pub
        if not hasattr(publisher, "register_hook"):  # `%%capture` has replaced the publisher.
            return
        if self._publisher is None:
            self._publisher = publisher
            shell.events.register("post_run_cell", self._cell_ended)
            _send_results_as_displays(shell, self._log_displayed_by)
        # ipykernel keeps these hooks for each thread, so this thread may or may not have ours yet.
        publisher.unregister_hook(self._add_display_id)
        publisher.register_hook(self._add_display_id)
        displayed = self._displayed.setdefault(str(log.path), _DisplayedLog(log, live_data))
        displayed.live_data = live_data

    def _log_displayed_by(self, data: Json) -> _DisplayedLog | None:
        match data.get(LIVE_VIEW):
            case {"path": str(path)}:
                return self._displayed.get(path)
        return None

    def _add_display_id(self, message: Json) -> Json:
        """Add our display id to a message. If the user gave one, it is kept, for them to update."""
        content = message["content"]
        if displayed := self._log_displayed_by(content.get("data", {})):
            content["transient"] = {"display_id": displayed.display_id} | content["transient"]
        return message

    def _cell_ended(self, _result: object) -> None:
        for path in self._paths_to_update_after_cells.copy():
            self._update(path)

    def _update(self, path: str) -> None:
        # A failed update does no harm: the output says when it was taken, so it stays true.
        with suppress(Exception):
            displayed = self._displayed[path]
            saved = SavedView.of(displayed.log)
            data = displayed.live_data | saved.mimebundle("last seen")
            transient = {"display_id": displayed.display_id}
            self._publisher.publish(data, transient=transient, update=True)
            if saved.is_final:
                del self._displayed[path]
                self._paths_to_update_after_cells.discard(path)


def _send_results_as_displays(shell: Any, shows_a_log: Callable[[Json], object]) -> None:
    """Send a cell's result as a display if it shows a log, since Jupyter cannot update a result."""
    write = shell.displayhook.write_format_data

    def write_or_display(format_dict: Json, md_dict: Json | None = None) -> None:
        if shows_a_log(format_dict):
            shell.display_pub.publish(format_dict, md_dict)
        else:
            write(format_dict, md_dict)

    shell.displayhook.write_format_data = write_or_display


updater = OutputUpdater()
