"""Updates the HTML and text of displayed jobs and logs, from inside the kernel.

Our server extension does this as it saves a notebook. This module is for the notebooks that it
will not save: those that nbconvert or papermill run, and those of a server without the extension.
"""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._store.outputs.layout import LIVE_VIEW
from ..._store.queries.log import Log
from ..view.saved import SavedView
from ..view.serializing import Json
from .job_table import JobTable


def is_unattended(shell: Any) -> bool:
    """Whether a program such as nbconvert or papermill runs this cell, with no page to draw it."""
    request = getattr(shell, "parent_header", None) or {}
    takes_input = request.get("content", {}).get("allow_stdin", True)
    is_from_a_page = "cellId" in (request.get("metadata") or {})
    # Voilà runs cells as nbconvert does, and then shows their widgets live.
    is_voila = any(name.startswith("VOILA_") for name in os.environ)
    return not (takes_input or is_from_a_page or is_voila)


@dataclass
class _Displayed:
    """A log or a table that is displayed. All its outputs share one display id."""

    source: Log | JobTable
    live_data: Json  # The outputs' MIME bundle, without the HTML and the text.


class OutputUpdater:
    """Gives the outputs that show a log a display id, and sends `update_display_data` for them."""

    def __init__(self) -> None:
        self._publisher: Any = None
        # These are by `_key_of`. Each is dropped once its outcome has been sent.
        self._displayed: dict[str, _Displayed] = {}
        self._keys_to_update_after_cells: set[str] = set()
        self._display_ids: dict[str, str] = {}

    def display_id(self, key: str) -> str:
        """The display id for the outputs of a log, by its path, or of a table, by its key."""
        return self._display_ids.setdefault(key, uuid.uuid4().hex)

    def hand_over(self, old_key: str, new_key: str) -> None:
        """From now on, the outputs that showed one log or table are updated for another."""
        self._display_ids[new_key] = self._display_ids.pop(old_key)
        self.forget(old_key)

    def update_after_each_cell(self, shell: Any, source: Log | JobTable, live_data: Json) -> None:
        """Update a log's outputs as each cell ends.

        nbclient ignores messages between cells, and may shut the kernel down after any cell.
        """
        self._track(shell, source, live_data)
        self._keys_to_update_after_cells.add(_key_of(source))

    def update_on_demand(
        self, shell: Any, source: Log | JobTable, live_data: Json
    ) -> Callable[[], None]:
        """Return a function that updates a log's outputs.

        Call it sparingly, because a front end draws the output's widget afresh on each update.
        """
        self._track(shell, source, live_data)
        return partial(self._update, _key_of(source))

    def _track(self, shell: Any, source: Log | JobTable, live_data: Json) -> None:
        publisher = shell.display_pub
        if not hasattr(publisher, "register_hook"):  # `%%capture` has replaced the publisher.
            return
        if self._publisher is None:
            self._publisher = publisher
            shell.events.register("post_run_cell", self._cell_ended)
            _send_results_as_displays(shell, self._key_displayed_by)
        # ipykernel keeps these hooks for each thread, so this thread may or may not have ours yet.
        publisher.unregister_hook(self._add_display_id)
        publisher.register_hook(self._add_display_id)
        self._displayed[_key_of(source)] = _Displayed(source, live_data)

    def _key_displayed_by(self, data: Json) -> str | None:
        match data.get(LIVE_VIEW):
            case {"path": str(key)} | {"key": str(key)} if key in self._displayed:
                return key
        return None

    def _add_display_id(self, message: Json) -> Json:
        """Add our display id to a message. If the user gave one, it is kept, for them to update."""
        content = message["content"]
        if key := self._key_displayed_by(content.get("data", {})):
            content["transient"] = {"display_id": self.display_id(key)} | content["transient"]
        return message

    def _cell_ended(self, _result: object) -> None:
        for key in self._keys_to_update_after_cells.copy():
            self._update(key)

    def _update(self, key: str) -> None:
        # A failed update does no harm: the output says when it was taken, so it stays true.
        with suppress(Exception):
            source = self._displayed[key].source
            saved = source.saved() if isinstance(source, JobTable) else SavedView.of(source)
            data = self._displayed[key].live_data | saved.mimebundle("last seen")
            transient = {"display_id": self.display_id(key)}
            self._publisher.publish(data, transient=transient, update=True)
            if saved.is_final:
                self.forget(key)

    def forget(self, key: str) -> None:
        """Stop updating the outputs of a log or a table."""
        self._displayed.pop(key, None)
        self._keys_to_update_after_cells.discard(key)


def _key_of(source: Log | JobTable) -> str:
    return source.key if isinstance(source, JobTable) else str(source.path)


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
