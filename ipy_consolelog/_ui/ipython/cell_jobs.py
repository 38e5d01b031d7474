"""Gives a cell that submits several jobs, or an array, one table of them.

The table appears at the cell's second submission, and grows with each further one. If the first
job's own view is showing by then, the table takes its place. From then on, displaying one of these
jobs in this cell adds nothing, since it has its row. But a cell that ends with one of its earlier
jobs has picked that job out, and gets its view.

If the cell shows a `LogWidget` of the same jobs in a layout of its own, the table gives way to it.
"""

import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..._config.shell import find_shell
from ..._jobs import backends
from ..._jobs.job import Job
from ..._store.outputs.layout import LIVE_VIEW, widget_in
from ..view.serializing import Json
from .job_table import JobTable
from .output_updater import updater
from .push_thread import pusher
from .table_output import open_widgets, running_request, shown_tables, table_mimebundle

if TYPE_CHECKING:
    from .log_widget import JobTableWidget

# Each update of the output repeats every job. So past this many jobs, updates are made in the
# background, with a pause that grows with the table.
_JOBS_UPDATED_AT_ONCE = 20
_PAUSE_SECONDS_PER_JOB = 0.02


class CellJobs:
    """The jobs that one execution of a cell has submitted, and the output that shows them."""

    def __init__(self, shell: Any, request_id: str, first_job: Job) -> None:
        self.request_id = request_id
        self.table = JobTable()
        self._shell = shell
        self._publisher = shell.display_pub
        self._first_path = str(first_job.log.path)
        self._shows_first_job = False
        self._widget: JobTableWidget | None = None
        self._jobs_in_output = 0
        self._next_update = 0.0
        self._publisher.register_hook(self._note_message)
        shell.events.register("post_run_cell", self._cell_ended)

    @property
    def is_shown(self) -> bool:
        return self.request_id in shown_tables

    def add(self, job: Job) -> None:
        self.table.add(job)
        count = len(self.table.jobs)
        if count > _JOBS_UPDATED_AT_ONCE and self.is_shown:
            pusher.add(self._update_when_due)
        elif count > 1 or backends.task_ids(job._record()):
            self._publish()

    def _note_message(self, message: Json) -> Json:
        """Watch the cell's displays, for the first job's view, a `clear_output` and widgets."""
        content = message["content"]
        request_id = message["parent_header"].get("msg_id")
        if request_id != self.request_id or not running_request(self._shell):
            return message
        if message["header"]["msg_type"] == "clear_output":
            shown_tables.pop(self.request_id, None)
            self._shows_first_job = False
        elif content.get("data", {}).get(LIVE_VIEW, {}).get("path") == self._first_path:
            # A display id that the user gave is kept, for them to update.
            ours = updater.display_id(self._first_path)
            content["transient"] = {"display_id": ours} | content["transient"]
            self._shows_first_job |= content["transient"]["display_id"] == ours
        elif model_id := widget_in({"data": content.get("data")}):
            self._give_way_to(open_widgets().get(model_id))
        return message

    def _give_way_to(self, shown: object) -> None:
        """Empty the table's output, if the cell has just shown another table of the same jobs."""
        with _lock, suppress(Exception):
            if not (self._widget and self.is_shown and self._widget._is_repeated_in(shown)):
                return
            from .log_widget import JobTableWidget

            # A notebook keeps nothing of a widget in a box. This metadata lets our server put the
            # jobs' outcomes in the empty output as it saves.
            is_boxed = not isinstance(shown, JobTableWidget)
            metadata = {LIVE_VIEW: self.table.live_view()} if is_boxed else {}
            transient = {"display_id": updater.display_id(self.table.key)}
            updater.forget(self.table.key)
            self._publisher.publish({"text/plain": ""}, metadata, transient=transient, update=True)
            self._widget.close()
            self._widget, self._jobs_in_output = None, len(self.table.jobs)

    def _publish(self) -> None:
        if self._shows_first_job and not self.is_shown:
            updater.hand_over(self._first_path, self.table.key)
            shown_tables[self.request_id] = self.table
        self._jobs_in_output = len(self.table.jobs)
        self._next_update = time.monotonic() + _PAUSE_SECONDS_PER_JOB * self._jobs_in_output
        data = table_mimebundle(self.table, self._widget_for)
        transient = {"display_id": updater.display_id(self.table.key)}
        self._publisher.publish(data, transient=transient, update=self.is_shown)
        shown_tables[self.request_id] = self.table

    def _widget_for(self, table: JobTable) -> "JobTableWidget":
        from .log_widget import JobTableWidget

        if self._widget:
            self._widget._read_soon()
        self._widget = self._widget or JobTableWidget(table)
        return self._widget

    def _update_when_due(self) -> bool:
        if time.monotonic() < self._next_update:
            return True
        self._update()
        return False

    def _update(self) -> None:
        with _lock, suppress(Exception):
            if self.is_shown and self._jobs_in_output < len(self.table.jobs):
                self._publish()

    def _cell_ended(self, result: object) -> None:
        self._shell.events.unregister("post_run_cell", self._cell_ended)
        self._publisher.unregister_hook(self._note_message)
        self._update()
        self._give_way_to(getattr(result, "result", None))  # The hook does not see a cell's result.


_lock = threading.RLock()  # A cell may submit from several threads.
_latest: CellJobs | None = None


def note_submitted(job: Job) -> None:
    """Add a new job to the running cell's table. A fault here must not fail the submission."""
    global _latest
    shell = find_shell()
    request_id = running_request(shell)
    # `%%capture` replaces the publisher with one that has no hooks.
    if not request_id or not hasattr(shell.display_pub, "register_hook"):
        return
    with _lock, suppress(Exception):
        if _latest is None or _latest.request_id != request_id:
            shown_tables.clear()
            _latest = CellJobs(shell, request_id, job)
        _latest.add(job)
