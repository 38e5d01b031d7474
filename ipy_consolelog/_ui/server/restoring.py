"""The two routes by which a page gets its missed outputs back. docs/http-api.md describes them."""

import math
import os
from typing import Any

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..._store.outputs.building import Json
from .base import Handler, Refusal
from .painting import parse_cursor
from .renaming import full_path
from .review import Review

# Each keeps the document, or runs its cells, on the server. Two restorers would double outputs.
_OTHER_KEEPERS = ("jupyter_server_ydoc", "jupyter_server_documents", "jupyter_server_nbmodel")
_NOTE_STATES = ("queued", "partly saved", "saved", "cleared", "dismissed")


class NotebookHandler(Handler):
    def read_body(self, items: str) -> tuple[str, str | None, list[Any]]:
        match body := self.get_json_body() or {}:
            case {"path": str(path), "kernel": str() | None} if "\0" not in path:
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
        if not all(map(_is_cell, cells)):
            raise Refusal(400, "A cell needs `id`, `source`, `count` and `empty`, all valid.")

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
        return any(name in loaded and loaded[name].enabled for name in _OTHER_KEEPERS)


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


def _is_cell(cell: Any) -> bool:
    """Also joins the lines of its outputs' texts, as nbformat does on reading."""
    match cell:
        case {"id": str(), "source": str(), "count": int() | None, "empty": bool()}:
            try:
                if cell.get("cursor"):
                    parse_cursor(cell["cursor"])
                for output in cell.get("outputs", ()):
                    _join_lines(output)
            except (ValueError, TypeError, KeyError, AttributeError):
                return False
            return all(isinstance(cell.get(key), str | None) for key in ("owned", "holds"))
    return False


def _join_lines(output: Json) -> None:
    if output["output_type"] == "stream":
        output["text"] = "".join(output["text"])
    for mime_type, value in output.get("data", {}).items():
        if isinstance(value, list) and not mime_type.endswith("json"):
            output["data"][mime_type] = "".join(value)
