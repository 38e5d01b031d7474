"""The output that shows a table of jobs, and which table the running cell shows already."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from ..._config.shell import find_shell, is_kernel
from ..._jobs.job import Job
from ..._store.outputs.layout import LIVE_VIEW
from ..view.saved import PAGE_VARIABLE
from ..view.serializing import Json
from .job_table import JobTable
from .output_updater import is_unattended, updater

if TYPE_CHECKING:
    from .widget import ViewerWidget

# By the id of a cell's request, the table of the jobs that it has submitted, while that is shown.
shown_tables: dict[str | None, JobTable] = {}


def table_mimebundle(table: JobTable, widget_for: "Callable[[JobTable], ViewerWidget]") -> Json:
    """Return a table's output, with the same MIME types as `display.py` gives one log."""
    shell, saved = find_shell(), table.saved()
    forms = saved.mimebundle("displayed")
    if not is_kernel(shell):
        return {"text/plain": forms["text/plain"]}

    live_data: Json = {LIVE_VIEW: table.live_view()}
    if is_unattended(shell):
        if not saved.is_final:
            updater.update_after_each_cell(shell, table, live_data)
    else:
        widget = widget_for(table)
        widget._view_counts.clear()
        widget._is_an_output = True
        live_data |= widget._view_mimebundle()
        if not saved.is_final and PAGE_VARIABLE not in os.environ:
            widget._on_finish = updater.update_on_demand(shell, table, live_data)
    return live_data | forms


def stands_in_for(job: Job) -> bool:
    """Whether the running cell's table stands in for this job's own view."""
    ids = list(_shown_ids())
    return job.id in (ids[-1:] if _is_formatting_a_result(find_shell()) else ids)


def shows_exactly(job_ids: Collection[str]) -> bool:
    """Whether the running cell shows a table of these jobs and no others."""
    return bool(job_ids) and set(job_ids) == set(_shown_ids())


def display_nothing() -> None:
    """The `_ipython_display_` of what the cell's table shows already."""


def _shown_ids() -> Collection[str]:
    table = shown_tables.get(running_request(find_shell()))
    return table.jobs if table else ()


def _is_formatting_a_result(shell: Any) -> bool:
    """ipykernel's display hook has a message only while it formats a cell's result."""
    return bool(getattr(getattr(shell, "displayhook", None), "msg", None))


def running_request(shell: Any) -> str | None:
    """The id of the cell's request, or None if a display made now would not go to the cell.

    That is so in a widget's callback, in an `Output` widget's `with` block and in a worker process.
    """
    if not is_kernel(shell) or multiprocessing.parent_process():
        return None
    header = (getattr(shell, "parent_header", None) or {}).get("header", {})
    if header.get("msg_type") != "execute_request":
        return None
    request_id: str = header["msg_id"]
    # An `Output` widget has the request's id for as long as it captures the request's outputs.
    is_captured = any(getattr(each, "msg_id", "") == request_id for each in open_widgets().values())
    return None if is_captured else request_id


def open_widgets() -> dict[str, Any]:
    """The kernel's widgets, by model id. The public name for these gives a deprecation warning."""
    return dict(getattr(sys.modules.get("ipywidgets.widgets.widget"), "_instances", {}))
