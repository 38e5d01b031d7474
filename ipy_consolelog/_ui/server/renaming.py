"""Hears of the files and folders that are saved, renamed or deleted through this server."""

import asyncio
import atexit

from jupyter_server.serverapp import ServerApp

from ..._store.outputs.building import Json
from .autosave import Autosaver
from .base import ServerState, full_path

_RETRY_SECONDS = 2.0


class RenameListener:
    """Listens to the contents manager's events, and keeps what is stored by path up to date."""

    def __init__(self, server: ServerApp, state: ServerState, autosaver: Autosaver) -> None:
        self._autosaver = autosaver
        self._server = server
        self._state = state
        self._retry: asyncio.TimerHandle | None = None

    def start(self) -> None:
        assert self._server.event_logger
        schema_id = self._server.contents_manager.event_schema_id
        self._server.event_logger.add_listener(schema_id=schema_id, listener=self._on_event)
        atexit.register(self._state.reports.save)

    async def _on_event(self, logger: object, schema_id: str, data: Json) -> None:
        moves = {"rename": (data.get("source_path"), data["path"]), "delete": (data["path"], None)}
        if move := moves.get(data["action"]):
            sessions = await self._server.session_manager.list_sessions()
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._state.notebook_thread, self._follow, *move, sessions)
            if data["action"] == "rename":
                self._autosaver.follow_rename(data["source_path"], data["path"])
            self._save_later()
        elif data["action"] == "save":  # The page may close now, and never ask anything again.
            self._state.notebook_thread.submit(self._state.reports.save)

    def _follow(self, old: str, new: str | None, sessions: list[Json]) -> None:
        # Where notebooks share a kernel, the first of them started it.
        open_notebooks = {
            each["kernel"]["id"]: full_path(self._server, each["path"])
            for each in reversed(sessions)
            if each["type"] == "notebook" and each["kernel"]
        }
        self._state.reports.follow_rename(
            full_path(self._server, old), new and full_path(self._server, new), open_notebooks
        )

    def _save_later(self) -> None:
        """Try again shortly, since a kernel creates the state folder when it starts to record."""
        if self._retry:
            self._retry.cancel()
        if any(each in self._server.kernel_manager for each in self._state.reports.unsaved_kernels):
            self._state.notebook_thread.submit(self._state.reports.save)
            self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._save_later)
