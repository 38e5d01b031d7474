"""What every API route shares: finding a log by id, parsing arguments, and reporting errors."""

import asyncio
import json
import os
import re
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar

from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from tornado.web import HTTPError

from ..._jobs import backends, orphans
from ..._notebooks.kernel_sessions import KernelSessions
from ..._notebooks.reports import ReportKeeper
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.queries import listing
from ..._store.queries.log import Log
from ..._store.runs import liveness, records
from ..view.line_pages import Query
from ..view.serializing import UNCUT
from .images import ImageCache

RESOURCE = "consolelog"

_T = TypeVar("_T")

# Each of these keeps the document, or runs its cells, on the server. If we restored cells as well,
# their outputs would be doubled.
_DOCUMENT_EXTENSIONS = ("jupyter_server_ydoc", "jupyter_server_documents", "jupyter_server_nbmodel")


class ServerState:
    """All that the extension keeps, made when it loads."""

    KEY = "consolelog_state"  # In the web application's settings.

    def __init__(self, *, auto_restore: bool) -> None:
        self.auto_restore = auto_restore
        # These pools are our own, so that a hung mount cannot use up the server's threads. Searches
        # have a separate one, so that they cannot hold up a view that follows a log.
        self.readers = ThreadPoolExecutor(4, "consolelog-read")
        self.searchers = ThreadPoolExecutor(1, "consolelog-search")
        self.stoppers = ThreadPoolExecutor(None, "consolelog-stop")  # May wait for a cluster.
        self.finished_records: listing.FinishedRecordCache = {}  # Pages list runs often.
        self.open_streams = 0
        self.notebook_thread = ThreadPoolExecutor(
            1, "consolelog-restore"
        )  # One thread keeps order.
        self.reports = ReportKeeper()
        self.kernel_sessions = KernelSessions()
        self.images = ImageCache()


class Refusal(HTTPError):
    """An error whose message is for the client, verbatim."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code)
        self.message = message


def full_path(server: ServerApp, path: str) -> str:
    """The path on disk that identifies a notebook, from its path under the server's root."""
    return os.path.realpath(os.path.join(server.root_dir, path.strip("/")))


def another_extension_keeps_documents(server: ServerApp) -> bool:
    loaded = server.extension_manager.extensions
    enabled = {name for name in _DOCUMENT_EXTENSIONS if name in loaded and loaded[name].enabled}
    # jupyter-collaboration tells pages in this way that `YDocExtension.disable_rtc` is set.
    if server.web_app.settings.get("page_config_data", {}).get("disableRTC"):
        enabled.discard("jupyter_server_ydoc")
    return bool(enabled)


def find_record(log_id: str) -> records.Record:
    """Only a record leads to a file, so no request can name one."""
    record = liveness.load(log_id) if paths.is_id(log_id) else None
    if record is None:
        raise Refusal(
            404, f"There is no log with the id {log_id[:128]!r}. It may have been deleted."
        )
    if backends.is_orphan(record):
        orphans.revive([record])
        return liveness.load(log_id) or record
    return record


def find_log(log_id: str) -> Log:
    return Log(find_record(log_id).path, log_id)


class Handler(APIHandler):
    """The base of our API's routes."""

    auth_resource = RESOURCE
    _track_activity = False  # A view left open must not keep an idle server from being culled.

    @property
    def state(self) -> ServerState:
        state: ServerState = self.settings[ServerState.KEY]
        return state

    async def off_loop(self, work: Callable[[], _T], pool: Executor | None = None) -> _T:
        pool = pool or self.state.readers
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, work)
        except ConsoleLogError as error:
            raise Refusal(409, str(error)) from None

    async def answer(self, work: Callable[[], object], pool: Executor | None = None) -> None:
        self.finish(await self.off_loop(lambda: json.dumps(work(), separators=(",", ":")), pool))

    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Cache-Control", "no-store")

    def compute_etag(self) -> None:
        """Nothing is cached, so don't spend the event loop's time on a hash."""

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        _, error, _ = kwargs.get("exc_info", (None, None, None))
        if isinstance(error, Refusal):
            self.finish(json.dumps({"message": error.message}))
        else:
            super().write_error(status_code, **kwargs)

    def text(self, name: str) -> str | None:
        return self.get_query_argument(name, None, strip=False)

    def number(self, name: str, default: int) -> int:
        value = self.text(name)
        if value is None:
            return default
        if not (value.isascii() and value.isdigit() and len(value) < 10):
            raise Refusal(400, f"`{name}` is {value[:40]!r}. Give a whole number from 0 to 10^9.")
        return int(value)

    def seconds(self, name: str, default: float) -> float:
        value = self.text(name)
        if value is not None and not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,20})?", value):
            raise Refusal(400, f"`{name}` is {value[:40]!r}. Give seconds since the epoch.")
        return default if value is None else float(value)

    def choice(self, name: str, *allowed: str) -> str:
        """One of `allowed`, by default the first."""
        value = self.text(name)
        if value is not None and value not in allowed:
            listed = " or ".join(f"`{each}`" for each in allowed if each)
            raise Refusal(400, f"`{name}` is {value[:40]!r}. Give {listed}.")
        return value or allowed[0]

    def flag(self, name: str) -> bool:
        return self.choice(name, "false", "true") == "true"

    def page_query(self, **fields: Any) -> Query:
        try:
            return Query(
                after=self.text("after"),
                before=self.text("before"),
                limit=self.number("limit", Query.limit),
                max_chars=self.number("max_chars", UNCUT),
                **fields,
            )
        except ConsoleLogError as error:
            raise Refusal(400, str(error)) from None
