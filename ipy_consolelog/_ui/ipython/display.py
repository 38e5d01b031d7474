"""What a displayed job or log shows: one output, with a MIME type for each kind of front end.

Our Lab plugin draws `MIME_TYPE`, and reads the log through the server. Other front ends draw the
widget. Where a saved notebook is read without either, the HTML or the text is shown.
"""

import os
from typing import TYPE_CHECKING

from ..._config.shell import find_shell, is_kernel
from ..._jobs import backends
from ..._jobs.job import Job
from ..._store.errors import ConsoleLogError
from ..._store.outputs.layout import LIVE_VIEW
from ..._store.queries.log import Log
from ..view.saved import PAGE_VARIABLE, SavedView
from .job_table import JobTable
from .output_updater import is_unattended, updater
from .table_output import table_mimebundle

if TYPE_CHECKING:
    from .widget import ViewerWidget

MIME_TYPE = LIVE_VIEW


def mimebundle(source: Job | Log) -> dict[str, object]:
    """Return the output for a job or log. Their `_repr_mimebundle_` methods call this."""
    try:
        return _build_mimebundle(source)
    except ConsoleLogError as error:
        # The message is clearer than a traceback from inside IPython's formatter would be.
        return {"text/plain": f"{source!r}\n{error}"}


def _build_mimebundle(source: Job | Log) -> dict[str, object]:
    if isinstance(source, Job) and backends.task_ids(source._record()):
        return table_mimebundle(JobTable([source]), _new_table_widget)
    log = source.log if isinstance(source, Job) else source
    shell, saved = find_shell(), SavedView.of(log)
    if not is_kernel(shell):
        return {"text/plain": saved.without_lines()}

    live_data: dict[str, object] = {MIME_TYPE: {"id": log.id, "path": str(log.path)}}
    if is_unattended(shell):
        # The widget is left out, because nbconvert would export it, and offline it is blank.
        if not saved.is_final:
            updater.update_after_each_cell(shell, log, live_data)
    else:
        from .widget import shared_widget

        widget = shared_widget(source, log)
        live_data |= widget._view_mimebundle()
        # If our server started this kernel, it puts the outcome in the output as it saves.
        if log.id and not saved.is_final and PAGE_VARIABLE not in os.environ:
            widget._on_finish = updater.update_on_demand(shell, log, live_data)
    return live_data | saved.mimebundle("displayed")


def _new_table_widget(table: JobTable) -> "ViewerWidget":
    from .log_widget import JobTableWidget

    return JobTableWidget(table)
