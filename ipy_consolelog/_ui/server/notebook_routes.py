"""The two routes by which a page gets its missed outputs back. docs/http-api.md describes them."""

import json
import math
import os
from typing import Any

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..._notebooks.parsing import parse_outputs
from ..._notebooks.planner import Review
from ..._store.outputs.building import Json
from .base import Handler, Refusal
from .output_patches import parse_cursor
from .renaming import full_path

# Each keeps the document, or runs its cells, on the server. Two restorers would double outputs.
_OTHER_KEEPERS = ("jupyter_server_ydoc", "jupyter_server_documents", "jupyter_server_nbmodel")
_NOTE_STATES = ("queued", "partly saved", "saved", "cleared", "dismissed")
_OPTIONAL_TEXTS = ("owned", "holds", "cursor")


class NotebookHandler(Handler):
    """A route whose body names a notebook and its kernel, and has a list of items."""

    def read_body(self, items: str) -> tuple[str, str | None, list[Any]]:
        try:
            body = json.loads(self.request.body)
        except (ValueError, RecursionError):
            body = None
        match body:
            case {"path": str(path), "kernel": str() | None} if _could_name_a_file(path):
                if self.serverapp and isinstance(body.get(items), list):
                    return full_path(self.serverapp, path), body["kernel"], body[items]
        raise Refusal(400, f"Give a JSON object with `path`, `kernel` and a list of `{items}`.")


class TakeNotes(NotebookHandler):
    @authenticated
    @authorized("write")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        path, kernel, told = self.read_body("notes")
        if not all(map(_is_note, told)):
            raise Refusal(400, "A note needs a `cell` and a `state`; `queued` its request too.")

        def take() -> Json:
            self.state.notebooks.take_notes(path, kernel, told)
            return {}

        await self.answer(take, self.state.restorer)


class ReviewCells(NotebookHandler):
    @authenticated
    @authorized("read")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        path, kernel, cells = self.read_body("cells")
        try:
            cells = list(map(_parse_cell, cells))
        except ValueError as error:
            raise Refusal(400, f"A cell is not valid: {error}.") from None

        def review() -> Json:
            if self._stands_back():
                nothing: Json = {"trouble": None, "busy": False, "cells": [], "unsaved": []}
                return {"stands_back": True, **nothing}
            known = self.state.notebooks.notes_of(path)
            sessions = self.state.notebooks.sessions_of(known, kernel)
            judge = Review(known, sessions, auto_restore=self.state.auto_restore)
            return {"stands_back": False, **judge.answer(cells, _last_written(path))}

        await self.answer(review, self.state.restorer)

    def _stands_back(self) -> bool:
        loaded = self.serverapp.extension_manager.extensions if self.serverapp else {}
        keepers = {name for name in _OTHER_KEEPERS if name in loaded and loaded[name].enabled}
        # jupyter-collaboration tells pages in this way that `YDocExtension.disable_rtc` is set.
        if self.settings.get("page_config_data", {}).get("disableRTC"):
            keepers.discard("jupyter_server_ydoc")
        return bool(keepers)


def _last_written(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:  # Notebooks may be kept elsewhere than on a disk.
        return math.inf


def _is_note(note: object) -> bool:
    match note:
        case {"cell": str(), "state": "queued", "request": str(), "source": str()}:
            return True
        case {"cell": str(), "state": state, **rest} if state in _NOTE_STATES[1:]:
            return isinstance(rest.get("request"), str | None)
    return False


def _could_name_a_file(path: str) -> bool:
    try:
        return b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False


def _parse_cell(cell: Any) -> Json:
    """Raises ValueError, with the reason, for anything that a page would not send."""
    match cell:
        case {"id": str(), "source": str(), "count": int() | None, "empty": bool()}:
            if not all(isinstance(cell.get(key), str | None) for key in _OPTIONAL_TEXTS):
                raise ValueError("`owned`, `holds` and `cursor` must be text")
            if cell.get("cursor"):
                parse_cursor(cell["cursor"])
            outputs = {"outputs": parse_outputs(cell["outputs"])} if "outputs" in cell else {}
            return dict(cell) | outputs
    raise ValueError("it needs `id`, `source`, `count` and `empty`")
