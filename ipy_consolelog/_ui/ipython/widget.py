"""The viewer as an ipywidgets widget. static/hosts/kernel-source.js is the browser's side."""

import os
import time
from collections.abc import Callable, Iterable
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
from .. import notifications
from ..view import assets, download, line_pages, plain_lines
from ..view.saved import SavedView
from ..view.serializing import Json
from .feed import MAX_LINE_CHARS, Feed
from .output_updater import is_unattended
from .push_thread import pusher

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
# While something is running, a push is sent this often, so a view can tell when contact is lost.
_HEARTBEAT_SECONDS = 2.0
_STOP_TICKET_SECONDS = 3.0
_MAX_DOWNLOAD_BYTES = 25_000_000


class ViewerWidget(anywidget.AnyWidget):
    """A live view of one log. Users make one as a `LogWidget`, which may also be a table."""

    _esm = assets.script("widget.js")
    _css = assets.style()
    _page = traitlets.Dict().tag(sync=True)  # The latest page of lines.
    _status = traitlets.Dict().tag(sync=True)
    # The HTML and text for the notebook's file. Our Lab plugin puts them in the cell's output.
    _forms = traitlets.Dict().tag(sync=True)

    def __init__(
        self, source: Job | Log | str | os.PathLike[str] | Iterable[Job | str], **keywords: Any
    ) -> None:
        self._begin_without_views()
        page, status = self._begin_feed(source)
        super().__init__(_page=page, _status=status, **keywords)
        self.on_msg(self._on_message)
        if not self._feed.is_exhausted:
            pusher.add(self._push)

    def _begin_without_views(self) -> None:
        # How many views each page has. Until a page has said, we assume that someone is looking.
        self._view_counts: dict[str, int] = {}
        self._saved: SavedView | None = None
        # Whether this widget displays a job or log, as opposed to one that the user has created.
        self._is_an_output = False
        self._on_finish: Callable[[], None] = lambda: None

    def _begin_feed(self, source: object) -> tuple[Json, Json]:
        """Start reading a log, and return the first values of `_page` and `_status`."""
        log = _log_of(source)
        self._feed, self._log, self._source = Feed(log), log, source
        self._last_heartbeat = time.monotonic()
        return self._feed.page, self._feed.status | {"bell": self._bell_state()}

    @property
    def _is_unwatched(self) -> bool:
        view_counts = list(self._view_counts.values())
        return bool(view_counts) and not any(view_counts)

    def __repr__(self) -> str:
        return f"LogWidget({self._log.id or str(self._log.path)!r})"

    def _repr_mimebundle_(self, **_: Any) -> tuple[Json, Json]:
        if is_unattended(find_shell()):
            return self._log._repr_mimebundle_(), {}
        # This metadata lets our server add the log's state and last lines as it saves the notebook.
        metadata = {LIVE_VIEW: {"id": self._log.id, "path": str(self._log.path)}}
        return {"text/plain": repr(self), **self._view_mimebundle()}, metadata

    def _view_mimebundle(self) -> Json:
        """Return the part of an output that makes a front end draw this widget."""
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {_WIDGET_MIME_TYPE: view}

    def _push(self) -> bool:
        """Send what is new, and return whether more may come. The push thread calls this."""
        try:
            return self.comm is not None and self._push_changes()
        except Exception:  # A traceback from this thread would appear in one of the user's cells.
            return False

    def _push_changes(self) -> bool:
        is_unwatched = self._is_unwatched
        is_heartbeat_due = time.monotonic() - self._last_heartbeat > _HEARTBEAT_SECONDS
        if is_unwatched and not is_heartbeat_due:
            return True
        if is_heartbeat_due:
            self._last_heartbeat = time.monotonic()
        trouble = ""
        try:
            self._feed.advance()
        except Exception as error:  # After any error, the view must be told that it is out of date.
            trouble = str(error) or repr(error)
        # An unwatched widget sends nothing, unless a cell is running. A view that is drawn then
        # cannot tell the busy kernel about itself, and must not be left waiting.
        if is_unwatched and not pusher.cell_is_running and not self._feed.is_exhausted:
            return True
        # Messages count as kernel activity, so an idle kernel sends no heartbeat. Otherwise the
        # server could never cull it.
        status = self._feed.status
        is_running_job = status["type"] == "job" and not status["finished"]
        has_heartbeat = pusher.cell_is_running or is_running_job
        status = status | {"trouble": trouble, "heartbeat": has_heartbeat}
        status["bell"] = self._bell_state()
        has_changed = not _is_same_status(status, self._status) or self._feed.page != self._page
        has_finished = status["finished"] and status["status"] != self._status["status"]
        if has_changed or (has_heartbeat and is_heartbeat_due):
            with self.hold_sync():
                self._page, self._status = self._feed.page, status
                if has_changed and self._is_an_output and not trouble:
                    self._log_changed()
        if has_finished:
            self._log_finished()
        return not self._feed.is_exhausted

    def _log_finished(self) -> None:
        self._on_finish()

    def _log_changed(self) -> None:
        """Send new HTML and text if more than their time has changed.

        Each change marks the notebook as unsaved.
        """
        with suppress(ConsoleLogError):
            if (saved := SavedView.of(self._log)) != self._saved:
                self._saved, self._forms = saved, saved.mimebundle("last seen")

    def _on_message(self, _widget: object, message: Json, _buffers: object) -> None:
        try:
            self._serve(message["id"], message["op"], message["arguments"])
        except ConsoleLogError as error:
            self.send({"id": message["id"], "error": str(error)})

    def _serve(self, message_id: str, operation: str, arguments: Json) -> None:
        """Answer one message from a view."""
        result: object = None
        buffers = None
        match operation:
            case "watch":
                self._view_counts[arguments["page"]] = arguments["views"]
                pusher.add(self._push)
            case "resend":
                self.send_state(["_page", "_status", "_forms"])
                pusher.add(self._push)
            case "read":
                result = line_pages.read(
                    self._log, line_pages.Query(**arguments, max_chars=MAX_LINE_CHARS)
                )
            case "count":
                result = line_pages.count(self._log, line_pages.Query(**arguments))
            case "cell text":
                result = plain_lines.cell_text(self._log, **arguments)
            case "file name":
                result = download.file_name(self._log)
            case "download":
                buffers = [self._download()]
            case "bell":
                if record := self._log._record():
                    notifications.set_bell(record, is_on=arguments["on"])
                result = self._bell_state()
            case "ticket":
                result = time.monotonic()
            case "stop":
                # A message waits in a queue while a cell runs, and by the time it arrives the user
                # may no longer want the stop. So a view first asks for a ticket, which expires.
                if time.monotonic() - arguments["ticket"] > _STOP_TICKET_SECONDS:
                    raise ConsoleLogError("The kernel was busy, so the job was not stopped.")
                self._job().stop()
        self.send({"id": message_id, "result": result}, buffers)

    def _bell_state(self) -> Json | None:
        """It is pushed with the status, so that the bell of a busy kernel's view still rings."""
        with suppress(ConsoleLogError):
            if self._feed.status["type"] == "job" and (record := self._log._record()):
                return notifications.bell_state(record)
        return None

    def _download(self) -> bytes:
        reader = self._log._reader()
        if reader.size() > _MAX_DOWNLOAD_BYTES:
            raise ConsoleLogError(
                f"The log is over {_MAX_DOWNLOAD_BYTES // 10**6} MB, too much to send through the "
                f"kernel. Copy {reader.path} instead."
            )
        return b"".join(download.chunks(self._log))

    def _job(self) -> Job:
        # The user's own `Job` is preferred, because it may have the token for a cluster.
        return self._source if isinstance(self._source, Job) else find_job(self._log.id or "")


def _is_same_status(one: Json, other: Json) -> bool:
    """Compare two statuses, ignoring the time at which each was read."""
    return one | {"now": 0} == other | {"now": 0}


def _log_of(source: object) -> Log:
    if isinstance(source, str | os.PathLike):
        return open_log(source)
    log = source.log if isinstance(source, Job) else source
    if not isinstance(log, Log):
        raise ConsoleLogError(
            f"Cannot show {source!r:.80}. Give a job, a log, an id, a path or a list of jobs."
        )
    return log


_shared_widgets: dict[Log, ViewerWidget] = {}


def shared_widget(source: Job | Log, log: Log) -> ViewerWidget:
    """Return the widget for a displayed job or log. All displays of a running log share one."""
    for earlier_log, earlier in list(_shared_widgets.items()):
        if earlier.comm is None or earlier._feed.is_exhausted:
            del _shared_widgets[earlier_log]
    widget = _shared_widgets[log] = _shared_widgets.get(log) or ViewerWidget(source)
    widget._view_counts.clear()
    widget._is_an_output = True
    return widget
