"""The routes by which a page gets its missed outputs back. They serve only our own page."""

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, replace

from jupyter_core.utils import ensure_async
from jupyter_server.auth.decorator import authorized
from jupyter_server.serverapp import ServerApp
from tornado.web import authenticated

from ..._notebooks.model import Policy
from ..._store.outputs.building import Json
from .autosave import Autosaver
from .base import Handler, Refusal, another_extension_keeps_documents, full_path
from .notebook_answers import answer_page
from .notebook_requests import (
    parse_body,
    parse_cell,
    parse_event,
    parse_file_event,
    parse_file_version,
    parse_widgets_request,
)
from .widget_answers import answer_widgets

AUTOSAVER_KEY = "consolelog_autosaver"  # The web application's settings hold it under this key.


class NotebookHandler(Handler):
    """A route whose body names a notebook and its kernel."""

    @property
    def server(self) -> ServerApp:
        assert self.serverapp
        return self.serverapp


class ReportsHandler(NotebookHandler):
    """Takes a page's reports of what it has sent, loaded, saved, cleared or dismissed."""

    @authenticated
    @authorized("write")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        with _refusing_invalid_requests():
            body = parse_body(self.request.body, "reports")
            events = [parse_event(each) for each in body.items]
            file_event = parse_file_event(body.file)
        if file_event and not await self._may_write_contents():
            file_event = replace(file_event, autosave=False)
        path = full_path(self.server, body.path)

        def take() -> Json:
            saved = self.state.reports.take_events(path, body.kernel, events, file_event)
            return {"saved_while_away": asdict(saved) if saved else None}

        answer = await self.off_loop(take, self.state.notebook_thread)
        if body.kernel:
            autosaver: Autosaver = self.settings[AUTOSAVER_KEY]
            autosaver.watch(body.path, body.kernel)
        self.finish(answer)

    async def _may_write_contents(self) -> bool:
        """The server saves on this user's behalf, so it may do no more than they may."""
        answer = self.authorizer.is_authorized(self, self.current_user, "write", "contents")
        return bool(await ensure_async(answer))


class ReviewHandler(NotebookHandler):
    """Tells a page what to do with each of its cells."""

    @authenticated
    @authorized("read")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        with _refusing_invalid_requests():
            body = parse_body(self.request.body, "cells")
            cells = [parse_cell(each) for each in body.items]
            version = parse_file_version(body.file)
        path = full_path(self.server, body.path)
        policy = Policy.WHEN_CERTAIN if self.state.auto_restore else Policy.OFFER_ONLY

        def make_plan() -> Json:
            if another_extension_keeps_documents(self.server):
                nothing: Json = {"trouble": None, "busy": False, "cells": [], "unsaved": []}
                return {"stands_back": True, "written_hash": None, **nothing}
            notebook = self.state.reports.state_of(path)
            sessions = self.state.kernel_sessions.of_notebook(notebook, body.kernel)
            saved_at = notebook.file.page_saved_at or _last_written(path)
            answer = answer_page(cells, version, notebook, sessions, policy, saved_at)
            return {"stands_back": False, **answer}

        await self.answer(make_plan, self.state.notebook_thread)


class WidgetsHandler(NotebookHandler):
    """Gives a page the kept state of its kernel's widgets."""

    @authenticated
    @authorized("read")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        with _refusing_invalid_requests():
            request = parse_widgets_request(self.request.body)
        await self.answer(
            lambda: answer_widgets(request, self.state.kernel_sessions.records_of(request.kernel)),
            self.state.notebook_thread,
        )


@contextlib.contextmanager
def _refusing_invalid_requests() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        remedy = "If ipy-consolelog has been upgraded, reload the page."
        raise Refusal(400, f"The request is not valid: {error!s:.300}. {remedy}") from None


def _last_written(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:  # A contents manager may keep notebooks elsewhere than on a disk.
        return math.inf
