"""Reads what is kept of the widgets that an execution shows, and notes what we have made of them.

A notebook that we write has each widget as static outputs. Those change as the widget does, and no
history of a widget is kept. So their checksums are stored, by which we know them again later.
"""

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from .. import paths
from ..files import read_whole
from . import layout
from .building import Json
from .values import Execution, ExecutionState
from .widget_models import WidgetModels

_MAX_CACHED_SESSIONS = 16
_lock = threading.RLock()


@lru_cache(_MAX_CACHED_SESSIONS)
def _cached_models(folder: str) -> WidgetModels:
    return WidgetModels(folder)


@contextlib.contextmanager
def open_models(log_id: str) -> Iterator[WidgetModels]:
    """A session's models as they are now. Pages ask often, so only what is new is read."""
    with _lock:
        models = _cached_models(os.path.join(paths.outputs_folder(log_id), layout.WIDGETS))
        models.refresh()
        yield models


def contents_of(log_id: str, model: Json) -> Execution:
    """An Output widget's contents are stored as an execution's are. This is how to read them."""
    blank = Execution(log_id, 0, model["id"], None, "", None, None, started=0.0)
    return replace(
        blank,
        folder=layout.output_widget_folder(paths.outputs_folder(log_id), model["id"]),
        state=ExecutionState.RUNNING,  # More may come for as long as the widget is open.
        has_outputs=model.get("has_outputs", False),
        gone=model.get("gone"),
    )


def widgets_version(execution: Execution) -> str:
    """A text that changes whenever a widget among its outputs does, unless that is only a bar."""
    try:
        return read_whole(os.path.join(execution.folder, layout.WIDGETS_CHANGED)).decode("latin-1")
    except OSError:
        return ""


def static_sums(execution: Execution) -> set[str]:
    """The checksums of all the static outputs that have stood for the execution's widgets."""
    try:
        return set(read_whole(_static_sums_path(execution)).decode("latin-1").split())
    except OSError:
        return set()


def note_static_sums(execution: Execution, sums: Iterable[str]) -> None:
    """If this fails, a cell that holds those outputs later gets an offer in place of a restore."""
    path = _static_sums_path(execution)
    if new := set(sums) - static_sums(execution):
        with contextlib.suppress(OSError):
            with contextlib.suppress(FileExistsError):
                os.mkdir(os.path.dirname(path), 0o700)
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write("".join(f"{each}\n" for each in new).encode())


def _static_sums_path(execution: Execution) -> str:
    session_folder = os.path.dirname(execution.folder)
    return os.path.join(session_folder, layout.STATIC_SUMS, str(execution.number))
