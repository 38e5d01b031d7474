"""The viewer as an ipywidgets widget. static/kernel-source.js is the other half."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anywidget
import traitlets

from ..._config.shell import find_shell
from ..._jobs.api import find_job
from ..._jobs.job import Job
from ..._store.errors import ConsoleLogError
from ..._store.outputs.layout import LIVE_VIEW
from ..._store.queries.log import Log, open_log
from ..view import assets, download, pages
from ..view.saved import SavedView
from ..view.shapes import Json
from .feed import MAX_LINE_CHARS, Feed
from .pump import pump
from .updates import is_unattended

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
_HEARTBEAT_SECONDS = 2.0
_STOP_TICKET_SECONDS = 3.0
_MAX_DOWNLOAD_BYTES = 25_000_000


class LogWidget(anywidget.AnyWidget):
    """A live view of a job, a log, an id or a path, for use in boxes and tabs.

    It reads through the kernel, so it needs no server extension. Keywords such as `layout` are
    those of any widget. It keeps up while a cell runs, but Stop, search, download and earlier
    lines need the kernel to be idle.
    """

    _esm = assets.script("widget.js")
    _css = assets.style()
    _page = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)
    _forms = traitlets.Dict().tag(sync=True)  # For our Lab plugin to put in the cell's output.

    def __init__(self, source: Job | Log | str | os.PathLike[str], **keywords: Any) -> None:
        self._log = _log_of(source)
        self._source = source
        self._feed = Feed(self._log)
        # How many views each browser page has. Until one tells us, someone may be looking.
        self._views: dict[str, int] = {}
        self._last_beat = time.monotonic()
        self._saved: SavedView | None = None
        self._is_an_output = False  # Rather than a widget that the user has made.
        self._on_finish: Callable[[], None] = lambda: None
        super().__init__(_page=self._feed.page, _status=self._feed.status, **keywords)
        self.on_msg(self._on_message)
        if not self._feed.drained:
            pump.add(self._push)

    def __repr__(self) -> str:
        return f"LogWidget({self._log.id or str(self._log.path)!r})"

    def _repr_mimebundle_(self, **_: Any) -> tuple[Json, Json]:
        if is_unattended(find_shell()):
            return self._log._repr_mimebundle_(), {}
        # By this, our server adds the log's state and last lines as the notebook is saved.
        metadata = {LIVE_VIEW: {"id": self._log.id, "path": str(self._log.path)}}
        return {"text/plain": repr(self), **self._reference()}, metadata

    def _reference(self) -> Json:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {_WIDGET_MIME_TYPE: view}

    def _push(self) -> bool:
        try:
            return self.comm is not None and self._push_news()
        except Exception:  # A traceback from this thread would land in some cell of the user's.
            return False

    def _push_news(self) -> bool:
        views = list(self._views.values())
        unseen = bool(views) and not any(views)
        due = time.monotonic() - self._last_beat > _HEARTBEAT_SECONDS
        if unseen and not due:
            return True
        if due:
            self._last_beat = time.monotonic()
        trouble = ""
        try:
            self._feed.advance()
        except Exception as error:  # Whatever it is, the view must not pass for current.
            trouble = str(error) or repr(error)
        # A view that is drawn while a cell runs cannot say so, and must not be left waiting.
        if unseen and not pump.cell_is_running and not self._feed.drained:
            return True
        # Messages count as kernel activity, so an idle session must be allowed to fall silent.
        status = self._feed.status
        beats = pump.cell_is_running or (status["type"] == "job" and not status["finished"])
        status = status | {"trouble": trouble, "heartbeat": beats}
        changed = status | {"now": 0} != self._status | {"now": 0} or self._feed.page != self._page
        has_finished = status["finished"] and status["status"] != self._status["status"]
        if changed or (beats and due):
            with self.hold_sync():
                self._page, self._status = self._feed.page, status
                if changed and self._is_an_output and not trouble:
                    self._refresh_forms()
        if has_finished:
            self._on_finish()
        return not self._feed.drained

    def _refresh_forms(self) -> None:
        """Not for the time alone, since each change makes the notebook unsaved."""
        with suppress(ConsoleLogError):
            if (saved := SavedView.of(self._log)) != self._saved:
                self._saved, self._forms = saved, saved.mimebundle("last seen")

    def _on_message(self, _widget: object, message: Json, _buffers: object) -> None:
        try:
            self._serve(message["id"], message["op"], message["arguments"])
        except ConsoleLogError as error:
            self.send({"id": message["id"], "error": str(error)})

    def _serve(self, message_id: str, operation: str, arguments: Json) -> None:
        result: object = None
        buffers = None
        match operation:
            case "watch":
                self._views[arguments["page"]] = arguments["views"]
                pump.add(self._push)
            case "resend":
                self.send_state(["_page", "_status", "_forms"])
                pump.add(self._push)
            case "read":
                result = pages.read(self._log, pages.Query(**arguments, max_chars=MAX_LINE_CHARS))
            case "count":
                result = pages.count(self._log, pages.Query(**arguments))
            case "file name":
                result = download.file_name(self._log)
            case "download":
                buffers = [self._contents()]
            case "ticket":
                result = time.monotonic()
            case "stop":
                # Messages queue behind a running cell, and one that waited is no longer meant.
                if time.monotonic() - arguments["ticket"] > _STOP_TICKET_SECONDS:
                    raise ConsoleLogError("The kernel was busy, so the job was not stopped.")
                self._job().stop()
        self.send({"id": message_id, "result": result}, buffers)

    def _contents(self) -> bytes:
        reader = self._log._reader()
        if reader.size() > _MAX_DOWNLOAD_BYTES:
            raise ConsoleLogError(
                f"The log is over {_MAX_DOWNLOAD_BYTES // 10**6} MB, too much to send through the "
                f"kernel. Copy {reader.path} instead."
            )
        return b"".join(download.chunks(self._log))

    def _job(self) -> Job:
        # The user's own handle may hold a cluster's token.
        return self._source if isinstance(self._source, Job) else find_job(self._log.id or "")


def _log_of(source: object) -> Log:
    if isinstance(source, str | os.PathLike):
        return open_log(source)
    log = source.log if isinstance(source, Job) else source
    if not isinstance(log, Log):
        raise ConsoleLogError(f"Cannot show {source!r:.80}. Give a job, a log, an id or a path.")
    return log


_shared: dict[Log, LogWidget] = {}


def shared_widget(source: Job | Log, log: Log) -> LogWidget:
    """The widget's part of a display. However often a live log is displayed, it has one feed."""
    for known, each in list(_shared.items()):
        if each.comm is None or each._feed.drained:
            del _shared[known]
    widget = _shared[log] = _shared.get(log) or LogWidget(source)
    widget._views.clear()
    widget._is_an_output = True
    return widget
