"""Parses what a page sends to the notebook routes. Anything else raises ValueError, with why."""

import contextlib
import json
import os
from dataclasses import dataclass
from datetime import datetime

from ..._notebooks.file_reports import FileAction, FileEvent
from ..._notebooks.model import Cell
from ..._notebooks.parsing import parse_outputs
from ..._notebooks.planner_inputs import CellWithOutputs
from ..._notebooks.reports import PageEvent
from ..._store.outputs import layout
from ..._store.outputs.file_state import FileVersion
from ..._store.outputs.values import ReportState
from .output_patches import PageCursor

_MAX_HASH_LENGTH = 1000


@dataclass(frozen=True)
class NotebookRequest:
    """What the bodies of the routes for reports and reviews have."""

    path: str  # This is relative to the server's root.
    kernel: str | None
    items: list[object]
    file: object  # This describes the file, in a way that differs between the routes.


@dataclass(frozen=True)
class PageCell(CellWithOutputs):
    """A cell as a page has described it."""

    cursor: PageCursor | None


@dataclass(frozen=True)
class WidgetsRequest:
    """What a page wants to know of its kernel's widgets."""

    kernel: str
    widgets: list[str]  # It wants these models, and all that they refer to.
    known_values: frozenset[str]  # The names of the large values that it has already.
    contents: dict[str, PageCursor | None]  # By Output widget: how much of its contents it has.


def parse_widgets_request(body: bytes) -> WidgetsRequest:
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(body):
            case {
                "kernel": str(kernel),
                "widgets": [*widgets],
                "known_values": [*known],
                "contents": dict(contents),
            } if all(isinstance(each, str) for each in (*widgets, *known, *contents.values())):
                cursors = {
                    key: PageCursor.parse(each) if each else None for key, each in contents.items()
                }
                return WidgetsRequest(kernel, widgets, frozenset(known), cursors)
    raise ValueError("it needs a `kernel`, lists of `widgets` and `known_values`, and `contents`")


def parse_body(body: bytes, items_key: str) -> NotebookRequest:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    match fields:
        case {"path": str(path), "kernel": str() | None as kernel} if _could_name_a_file(path):
            if isinstance(items := fields.get(items_key), list):
                return NotebookRequest(path, kernel, items, fields.get("file"))
    raise ValueError(f"it must be a JSON object with `path`, `kernel` and a list of `{items_key}`")


def parse_event(item: object) -> PageEvent:
    match item:
        case {"cell": str(cell), "state": "queued", "request": str(request), "source": str(source)}:
            return PageEvent(cell, ReportState.QUEUED, request, source)
        case {"cell": str(cell), "state": "undismissed"}:
            return PageEvent(cell, ReportState.QUEUED)
        case {"cell": str(cell), "state": str(state), **rest} if state != "queued":
            return PageEvent(cell, ReportState(state), _optional_text(rest, "request"))
    raise ValueError("a report needs a `cell` and a `state`, and `queued` its request and source")


def parse_file_version(item: object) -> FileVersion | None:
    match item:
        case None:
            return None
        case {"hash": str(digest), "modified": str(modified)} if len(digest) <= _MAX_HASH_LENGTH:
            with contextlib.suppress(OverflowError):
                # Python 3.10 does not read the "Z" that Jupyter ends a date with.
                date = datetime.fromisoformat(modified.replace("Z", "+00:00"))
                return FileVersion(digest, date.timestamp())
    raise ValueError("a file's version needs a `hash`, and a date as `modified`")


def parse_file_event(item: object) -> FileEvent | None:
    version = parse_file_version(item)
    if version is None or not isinstance(item, dict):
        return None
    return FileEvent(
        FileAction(item.get("event")),
        version,
        autosave=item.get("autosave") is True,
        records_times=item.get("timing") is True,
        previous=parse_file_version(item.get("previous")),
        is_outputs_only=item.get("outputs_only") is True,
    )


def parse_cell(item: object) -> PageCell:
    match item:
        case {
            "id": str(cell_id),
            "source": str(source),
            "count": int() | None as count,
            "is_empty": bool(is_empty),
            **rest,
        }:
            cursor_text = _optional_text(rest, "cursor")
            cursor = PageCursor.parse(cursor_text) if cursor_text else None
            cell = Cell(
                id=cell_id,
                source_hashes=(layout.hash_source(source),),
                count=count,
                is_empty=is_empty,
                has_widget_state=bool(rest.get("has_widget_state")),
                draws_widgets=bool(rest.get("draws_widgets")),
                receiving=_optional_text(rest, "receiving"),
                filled_from=_optional_text(rest, "filled_from"),
                following=cursor.request if cursor else None,
                wants_offer=bool(rest.get("wants_offer")),
            )
            outputs = parse_outputs(rest["outputs"]) if "outputs" in rest else None
            return PageCell(cell, outputs, cursor)
    raise ValueError("a cell needs `id`, `source`, `count` and `is_empty`")


def _optional_text(fields: dict[object, object], key: str) -> str | None:
    value = fields.get(key)
    if value is None or isinstance(value, str):
        return value
    raise ValueError(f"`{key}` must be text")


def _could_name_a_file(path: str) -> bool:
    try:
        return b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False
