"""The public `LogWidget`, and the table of jobs that it is when it is given several.

static/hosts/kernel-table-source.js is the browser's side of the table.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import anywidget
import ipywidgets
import traitlets

from ..._config.shell import find_shell, is_kernel
from ..._jobs import backends
from ..._jobs.job import Job
from ..._store.errors import ConsoleLogError
from ..._store.outputs.layout import LIVE_VIEW
from ..._store.queries.log import Log
from ..._store.runs.records import Record
from ..view.job_table import MAX_LIVE_ROWS, TableSnapshot
from ..view.saved import lines_to_save
from ..view.saved_table import SavedTable
from ..view.serializing import Json
from . import table_output
from .job_table import JobTable
from .output_updater import is_unattended
from .push_thread import pusher
from .widget import ViewerWidget

_SHORTEST_PAUSE_SECONDS = 1.0
_SHARE_OF_A_CORE = 0.03  # Reading a large table must not slow the user's cell down.
_ROWS_WITH_LINES = 30


class LogWidget(ViewerWidget):
    """A live view of a job, a log, an id or a path, for use in boxes and tabs.

    Given a list of jobs or of their ids, or a job that is an array, it is one live table of them,
    in which a click opens a job's log.

    It reads through the kernel, so it needs no server extension. Keywords such as `layout` are
    those of any widget. It keeps up while a cell runs, but Stop, search, download and earlier
    lines need the kernel to be idle.
    """

    def __new__(cls, source: object = None, **keywords: Any) -> "LogWidget":
        is_table = cls is LogWidget and _is_several_jobs(source)
        widget: LogWidget = super().__new__(JobTableWidget if is_table else cls, **keywords)
        return widget


class JobTableWidget(LogWidget):
    """What `LogWidget(jobs)` makes: a live table, which shows the log of one job at a time.

    The traits and messages of `ViewerWidget` serve the log that is open. A busy kernel cannot be
    asked to open one, so the first rows are pushed with their logs' last lines.
    """

    _table = traitlets.Dict().tag(sync=True)
    # When the table was read, the pause until the next read, and any error. This is the heartbeat.
    _reading = traitlets.Dict().tag(sync=True)

    def __init__(self, source: object, **keywords: Any) -> None:
        self._job_table = _table_of(source)
        self._has_keywords = bool(keywords)
        self._row_limit: int | None = MAX_LIVE_ROWS
        self._has_open_log = False
        # The push thread must not read one log's feed while a message opens another log.
        self._lock = threading.Lock()
        self._next_read = 0.0
        self._needs_read = False
        self._saved_table: SavedTable | None = None
        self._final_lines: dict[str, list[str]] = {}
        self._begin_without_views()
        _, table, reading = self._read()
        anywidget.AnyWidget.__init__(self, _table=table, _reading=reading, **keywords)
        self.on_msg(self._on_message)
        if not table["finished"]:
            pusher.add(self._push)

    def __repr__(self) -> str:
        ids = list(self._job_table.jobs)
        return f"LogWidget({ids!r})" if len(ids) <= 3 else f"<LogWidget of {len(ids):,} jobs>"

    @property
    def _ipython_display_(self) -> Callable[[], None] | None:
        """A cell that has submitted these very jobs shows their table already."""
        is_shown = not self._must_be_a_widget and table_output.shows_exactly(self._job_table.jobs)
        return table_output.display_nothing if is_shown else None

    @property
    def _must_be_a_widget(self) -> bool:
        """Our Lab plugin would draw the table itself, and so ignore a keyword such as `layout`."""
        shell = find_shell()
        return self._has_keywords and is_kernel(shell) and not is_unattended(shell)

    def _is_repeated_in(self, shown: object) -> bool:
        """Whether displaying `shown` draws another table of the same jobs."""
        if isinstance(shown, JobTableWidget) and not shown._must_be_a_widget:
            return False
        ids = self._job_table.jobs.keys()
        return any(each._job_table.jobs.keys() == ids for each in _tables_in(shown))

    def _repr_mimebundle_(self, **_: Any) -> tuple[Json, Json]:
        if self._must_be_a_widget:
            saved = self._job_table.saved().mimebundle("displayed")
            return saved | self._view_mimebundle(), {LIVE_VIEW: self._job_table.live_view()}
        return table_output.table_mimebundle(self._job_table, lambda _: self), {}

    def _read_soon(self) -> None:
        """Push the table in the next round, even if its jobs had all ended."""
        self._needs_read = True
        pusher.add(self._push)

    def _read(self) -> tuple[TableSnapshot, Json, Json]:
        """Return a snapshot, and the values of `_table` and `_reading` for it."""
        started, self._needs_read = time.thread_time(), False
        snapshot = self._job_table.reader.read_and_revive()
        table = snapshot.as_json(self._row_limit)
        for row, record in zip(table["rows"], snapshot.rows(_ROWS_WITH_LINES), strict=False):
            row["last_lines"] = self._last_lines(record)
        pause = max(_SHORTEST_PAUSE_SECONDS, (time.thread_time() - started) / _SHARE_OF_A_CORE)
        self._next_read = time.monotonic() + pause
        return snapshot, table, {"now": snapshot.taken_at, "pause": pause, "trouble": ""}

    def _last_lines(self, record: Record) -> list[str]:
        lines = self._final_lines.get(record.id, [])
        if record.id not in self._final_lines:
            with suppress(ConsoleLogError):
                lines = lines_to_save(Log(record.path, record.id))
                if record.has_outcome:
                    self._final_lines[record.id] = lines
        return lines

    def _push_changes(self) -> bool:
        with self._lock:
            has_more_lines = self._has_open_log and super()._push_changes()
        if time.monotonic() < self._next_read and not self._needs_read:
            return has_more_lines or not self._table["finished"]
        try:
            snapshot, table, reading = self._read()
        except Exception as error:  # After any error, the view must be told that it is out of date.
            self._next_read = time.monotonic() + _SHORTEST_PAUSE_SECONDS
            self._reading = self._reading | {"trouble": str(error) or repr(error)}
            return True
        if self._is_unwatched and not pusher.cell_is_running and not snapshot.is_finished:
            return True
        has_changed = table != self._table
        has_finished = snapshot.is_finished and has_changed
        with self.hold_sync():
            self._table, self._reading = table, reading
            if has_changed and self._is_an_output:
                self._refresh_saved_table(snapshot)
        if has_finished:
            self._on_finish()
        return has_more_lines or not snapshot.is_finished

    def _refresh_saved_table(self, snapshot: TableSnapshot) -> None:
        if (saved := SavedTable.of(snapshot)) != self._saved_table:
            self._saved_table, self._forms = saved, saved.mimebundle("last seen")

    def _log_changed(self) -> None:
        """The output is saved as the table, whichever log is open."""

    def _log_finished(self) -> None:
        """Only the end of the last job updates the output."""

    def _serve(self, message_id: str, operation: str, arguments: Json) -> None:
        match operation:
            case "open":
                self._open_log(arguments["id"])
            case "all rows":
                self._row_limit = None
                self._read_soon()
            case "resend":
                self.send_state(["_table", "_reading"])
        super()._serve(message_id, operation, arguments)

    def _open_log(self, job_id: str) -> None:
        # The user's own `Job` is preferred, because it may have the token for a cluster.
        source = self._job_table.jobs.get(job_id, job_id)
        if not any(row["id"] == job_id for row in self._table["rows"]):
            raise ConsoleLogError(f"This table has no job {job_id!r}.")
        with self._lock, self.hold_sync():
            self._page, self._status = self._begin_feed(source)
            self._has_open_log = True
        pusher.add(self._push)


def _tables_in(shown: object) -> Iterator[JobTableWidget]:
    if isinstance(shown, JobTableWidget):
        yield shown
    elif isinstance(shown, ipywidgets.Box):
        for child in shown.children:
            yield from _tables_in(child)


def _is_several_jobs(source: object) -> bool:
    if isinstance(source, Job):
        return bool(backends.task_ids(source._record()))
    return isinstance(source, Iterable) and not isinstance(source, str | bytes | Log)


def _table_of(source: object) -> JobTable:
    if isinstance(source, JobTable):
        return source
    return JobTable(source if isinstance(source, Iterable) else [source])
