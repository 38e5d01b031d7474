"""Has one open page save a notebook, when `wait` asks for that.

An idle page asks the server nothing, so it is told through Jupyter's event stream. Every page gets
the event, but two that saved at once would overwrite each other unnoticed. So each asks for a turn,
and only one has it at a time. static/restore/requested-save.js is the page's half.
"""

import time

from jupyter_server.serverapp import ServerApp

from ..._store.outputs.page_reports import NotebookState

_SCHEMA_ID = "https://events.jupyter.org/ipy_consolelog/save_request/v1"
_SCHEMA = {
    "$id": _SCHEMA_ID,
    "version": "1",
    "title": "Request to save",
    "description": "`jupyter consolelog wait` asks the notebook's open page to save it.",
    "type": "object",
    "properties": {"path": {"type": "string"}, "kernel": {"type": "string"}},
    "required": ["path", "kernel"],
}
_LONGEST_TURN_SECONDS = 60.0  # The page may have been closed in mid-turn.
# After a save, `wait` returns and git may read the file, so a late event must start no other save.
_PAUSE_AFTER_TURN_SECONDS = 2.0


class PageSaves:
    """Sends the event, and gives out the turns. Use it on the event loop."""

    def __init__(self, server: ServerApp) -> None:
        assert server.event_logger
        self._events = server.event_logger
        self._events.register_event_schema(_SCHEMA)
        self._next_turn_at: dict[str, float] = {}  # By the notebook's path on disk.

    def ask_pages(self, path: str, kernel: str) -> None:
        self._events.emit(schema_id=_SCHEMA_ID, data={"path": path, "kernel": kernel})

    def begin_turn(self, disk_path: str) -> bool:
        now = time.monotonic()
        self._next_turn_at = {path: at for path, at in self._next_turn_at.items() if at > now}
        if disk_path in self._next_turn_at:
            return False
        self._next_turn_at[disk_path] = now + _LONGEST_TURN_SECONDS
        return True

    def end_turn(self, disk_path: str) -> None:
        self._next_turn_at[disk_path] = time.monotonic() + _PAUSE_AFTER_TURN_SECONDS


def note_request_taken(state: NotebookState, kernel: str, *, has_client: bool) -> None:
    if saving := state.file.by_kernel.get(kernel):
        taken = saving.save_requests_taken + 1
        state.file.change(kernel, save_requests_taken=taken, has_client=has_client)


def note_save_attempt(state: NotebookState, kernel: str) -> None:
    if saving := state.file.by_kernel.get(kernel):
        state.file.change(kernel, save_attempts=saving.save_attempts + 1)
