"""The two routes by which a page gets its missed outputs back. They serve only our own page."""

import math
import os
from collections.abc import Callable
from typing import TypeVar

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..._notebooks.model import Policy
from ..._store.outputs.building import Json
from .base import Handler, Refusal
from .notebook_answers import answer_page
from .notebook_requests import parse_body, parse_cell, parse_event
from .renaming import full_path

_Item = TypeVar("_Item")

# Each of these keeps the document, or runs its cells, on the server. If our page restored cells as
# well, their outputs would be doubled.
_DOCUMENT_EXTENSIONS = ("jupyter_server_ydoc", "jupyter_server_documents", "jupyter_server_nbmodel")


class NotebookHandler(Handler):
    """A route whose body names a notebook and its kernel, and has a list of items."""

    def read_body(
        self, items_key: str, parse_item: Callable[[object], _Item]
    ) -> tuple[str, str | None, list[_Item]]:
        """The notebook's absolute path, its kernel's id, and the parsed items."""
        assert self.serverapp
        try:
            body = parse_body(self.request.body, items_key)
            items = [parse_item(each) for each in body.items]
        except ValueError as error:
            raise Refusal(400, f"The request is not valid: {error!s:.300}.") from None
        return full_path(self.serverapp, body.path), body.kernel, items


class PageEventsHandler(NotebookHandler):
    """Takes a page's reports of what it has sent, saved, cleared or dismissed."""

    @authenticated
    @authorized("write")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        path, kernel, events = self.read_body("notes", parse_event)

        def take() -> Json:
            self.state.reports.take_events(path, kernel, events)
            return {}

        await self.answer(take, self.state.restorer)


class PlanHandler(NotebookHandler):
    """Tells a page what to do with each of its cells."""

    @authenticated
    @authorized("read")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        path, kernel, cells = self.read_body("cells", parse_cell)
        policy = Policy.WHEN_CERTAIN if self.state.auto_restore else Policy.OFFER_ONLY

        def make_plan() -> Json:
            if self._another_extension_keeps_documents():
                nothing: Json = {"trouble": None, "busy": False, "cells": [], "unsaved": []}
                return {"stands_back": True, **nothing}
            notebook = self.state.reports.state_of(path)
            sessions = self.state.kernel_sessions.of_notebook(notebook, kernel)
            answer = answer_page(cells, notebook, sessions, policy, _last_written(path))
            return {"stands_back": False, **answer}

        await self.answer(make_plan, self.state.restorer)

    def _another_extension_keeps_documents(self) -> bool:
        loaded = self.serverapp.extension_manager.extensions if self.serverapp else {}
        enabled = {name for name in _DOCUMENT_EXTENSIONS if name in loaded and loaded[name].enabled}
        # jupyter-collaboration tells pages in this way that `YDocExtension.disable_rtc` is set.
        if self.settings.get("page_config_data", {}).get("disableRTC"):
            enabled.discard("jupyter_server_ydoc")
        return bool(enabled)


def _last_written(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:  # A contents manager may keep notebooks elsewhere than on a disk.
        return math.inf
