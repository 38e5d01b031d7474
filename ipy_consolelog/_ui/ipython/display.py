"""What a displayed job or log shows: one output, from which each front end takes what it can.

Our Lab plugin takes `MIME_TYPE` and reads through the server. Other notebooks take the widget. A
saved notebook keeps only the HTML and the text.
"""

import os

from ..._config.shell import find_shell, is_kernel
from ..._jobs.job import Job
from ..._store.errors import ConsoleLogError
from ..._store.outputs.layout import LIVE_VIEW
from ..._store.queries.log import Log
from ..view.saved import PAGE_VARIABLE, SavedView
from .updates import is_unattended, updates

MIME_TYPE = LIVE_VIEW


def mimebundle(source: Job | Log) -> dict[str, object]:
    try:
        return _views_of(source)
    except ConsoleLogError as error:  # Clearer than a traceback from inside IPython's formatter.
        return {"text/plain": f"{source!r}\n{error}"}


def _views_of(source: Job | Log) -> dict[str, object]:
    log = source.log if isinstance(source, Job) else source
    shell, saved = find_shell(), SavedView.of(log)
    if not is_kernel(shell):
        return {"text/plain": saved.without_lines()}

    live: dict[str, object] = {MIME_TYPE: {"id": log.id, "path": str(log.path)}}
    if is_unattended(shell):  # nbconvert would export a widget, which is a blank offline.
        if not saved.is_final:
            updates.after_each_cell(shell, log, live)
    else:
        from .widget import shared_widget

        widget = shared_widget(source, log)
        live |= widget._reference()
        # Our server, where it has started this kernel, sees to that as the notebook is saved.
        if log.id and not saved.is_final and PAGE_VARIABLE not in os.environ:
            widget._on_finish = updates.on_request(shell, log, live)
    return live | saved.mimebundle("displayed")
