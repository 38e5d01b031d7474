"""Keep everything a notebook, IPython session or job prints, and watch it live.

This module has the public names, and the hooks that IPython and Jupyter Server call. Names are
imported on first use, so that importing the package costs almost nothing.

The subpackages are private. To read the code, start with `_session` for how a kernel or script is
recorded, `_jobs` for jobs, or `_notebooks` for how outputs are restored.
"""

from __future__ import annotations

from ._store.queries.viewable import Viewable as _Viewable

TYPE_CHECKING = False  # Importing `typing` would slow every script and recorder down.
if TYPE_CHECKING:
    from collections.abc import Callable

    from IPython.core.interactiveshell import InteractiveShell

    from ._config.settings import ConsoleLog
    from ._jobs.api import get_job, submit
    from ._jobs.job import Job
    from ._session.capture.api import capture, current, start, stop
    from ._session.capture.dual_writer import DualWriter
    from ._store.errors import ConsoleLogError
    from ._store.queries.log import Line, Log, list_logs, open_log
    from ._store.runs.records import Status
    from ._ui.ipython.log_widget import LogWidget

__version__ = "0.1.0"

__all__ = [
    "ConsoleLog",
    "ConsoleLogError",
    "DualWriter",
    "Job",
    "Line",
    "Log",
    "LogWidget",
    "Status",
    "capture",
    "current",
    "get_job",
    "list_logs",
    "open_log",
    "start",
    "stop",
    "submit",
]

_NAMES_BY_MODULE = {
    "_session.capture.api": ("capture", "current", "start", "stop"),
    "_session.capture.dual_writer": ("DualWriter",),
    "_config.settings": ("ConsoleLog",),
    "_jobs.api": ("get_job", "submit"),
    "_jobs.job": ("Job",),
    "_store.errors": ("ConsoleLogError",),
    "_store.queries.log": ("Line", "Log", "list_logs", "open_log"),
    "_store.runs.records": ("Status",),
    "_ui.ipython.log_widget": ("LogWidget",),
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: InteractiveShell) -> None:
    """IPython calls this for `%load_ext ipy_consolelog`."""
    from ._ui.ipython.extension import load

    load(shell)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    """IPython calls this for `%unload_ext ipy_consolelog`."""
    from ._ui.ipython.extension import unload

    unload(shell)


def _jupyter_server_extension_points() -> list[dict[str, object]]:
    """Jupyter Server calls this to find the server extension."""
    from ._ui.server import ConsoleLogApp

    return [{"module": "ipy_consolelog._ui.server", "app": ConsoleLogApp}]


def _live_view(source: Job | Log) -> dict[str, object]:
    """The MIME bundle by which a job or log displays as a live view in a notebook."""
    from ._ui.ipython.display import mimebundle

    return mimebundle(source)


def _add_to_table(job: Job) -> None:
    """Give a new job a row in the table of the notebook's cell that has submitted it."""
    from ._config.shell import find_shell, is_kernel

    if is_kernel(find_shell()):
        from ._ui.ipython import cell_jobs

        cell_jobs.note_submitted(job)


def _display_in_table(job: Job) -> Callable[[], None] | None:
    """What displays a job that has a row in the running cell's table. None for any other job."""
    from ._ui.ipython import table_output

    return table_output.display_nothing if table_output.stands_in_for(job) else None


# `Job` and `Log` lie in layers that may not import `_ui`, so their views are supplied from here.
_Viewable._render = _live_view
_Viewable._add_to_table = _add_to_table
_Viewable._display_in_table = _display_in_table
