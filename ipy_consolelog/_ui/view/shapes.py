"""Lines and statuses as JSON. docs/http-api.md promises these shapes: add keys, never drop one."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from typing import Any

from ..._store.entries import Entry, strip_color
from ..._store.lines import CONTINUED, SNAPSHOT, format_time, parse_marker
from ..._store.status import Record, Status
from . import colors

Json = dict[str, Any]

UNCUT = sys.maxsize

_RECORD_KEYS = (
    *("id", "type", "runner", "name", "path", "status", "finished", "message", "exit_code"),
    *("created", "ended", "last_output", "host", "pid", "kernel_id", "cell", "death"),
)


def text_json(kind: str, when: str | None, text: str, max_chars: int) -> Json:
    plain = strip_color(text)
    shape: Json = {"kind": kind, "time": when, "text": plain[:max_chars]}
    if len(plain) > max_chars:
        shape["omitted"] = len(plain) - max_chars
    if kind == "log":
        keyword, fields = parse_marker(plain)
        shape["marker"] = {"keyword": keyword, "fields": fields}
    elif len(plain) != len(text):
        shape["spans"] = colors.spans(text, max_chars)
    return shape


def lines_json(entries: list[Entry], max_chars: int) -> list[Json]:
    """Snapshots are left out: an unfinished line's present state is in the status."""
    lines = []
    for entry in entries:
        if entry.mark != SNAPSHOT:
            line = text_json(entry.kind, entry.time, entry.text, max_chars)
            line["cursor"] = entry.cursor
            if entry.mark == CONTINUED:
                line["continued"] = True
            lines.append(line)
    return lines


def record_json(record: Record, max_chars: int = UNCUT) -> Json:
    # A recorder that finished has written its unfinished lines out.
    live = record.live if record.status is Status.LOST or not record.finished else []
    return {key: getattr(record, key) for key in _RECORD_KEYS} | {
        "created": record.created if record.runner else None,  # Else it was rebuilt just now.
        "name": record.name or ("" if record.runner else os.path.basename(record.path)),
        "live": [
            text_json(line["kind"], format_time(line["time"]), line["text"], max_chars)
            for line in live
        ],
        "now": time.time(),
    }


def file_json(path: str) -> Json:
    """The status of a file that has no record, and so never finishes."""
    shape: Json = dict.fromkeys(_RECORD_KEYS) | {
        "type": "file",
        "runner": "",
        "name": os.path.basename(path),
        "path": path,
        "finished": False,
        "message": f"Waiting for {path} to appear.",
        "live": [],
        "now": time.time(),
    }
    with contextlib.suppress(OSError):
        shape.update(last_output=os.path.getmtime(path), message="")
    return shape
