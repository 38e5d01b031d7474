"""Lines and statuses as JSON. docs/http-api.md promises these shapes: add keys, never drop one."""

import re
import sys
from typing import Any

from ..._store.line_format import CONTINUED, SNAPSHOT, parse_marker
from ..._store.logs.entries import Entry
from ..._store.queries.follow import recorded_live
from ..._store.runs.info import view_info
from ..._store.runs.records import Record
from ..._store.terminal.colors import strip_color
from .spans import spans

Json = dict[str, Any]

UNCUT = sys.maxsize
_CHARS_AROUND_MATCH = 80


def text_json(entry: Entry, max_chars: int) -> Json:
    plain = strip_color(entry.text)
    shape: Json = {"kind": entry.kind, "time": entry.time, "text": plain[:max_chars]}
    if len(plain) > max_chars:
        shape["omitted"] = len(plain) - max_chars
    if entry.kind == "log":
        keyword, fields = parse_marker(plain)
        shape["marker"] = {"keyword": keyword, "fields": fields}
    elif len(plain) != len(entry.text):
        shape["spans"] = spans(entry.text, max_chars)
    return shape


def lines_json(entries: list[Entry], max_chars: int, sought: str | None = None) -> list[Json]:
    """Snapshots are left out: an unfinished line's present state is in the status."""
    lines = []
    for entry in entries:
        if entry.mark != SNAPSHOT:
            line = text_json(entry, max_chars)
            line["cursor"] = entry.cursor
            if entry.mark == CONTINUED:
                line["continued"] = True
            if sought and "omitted" in line:
                line["_excerpt"] = excerpt(strip_color(entry.text), sought, cut=max_chars)
            lines.append(line)
    return lines


def excerpt(text: str, sought: str, cut: int = 0, before: int = _CHARS_AROUND_MATCH) -> str | None:
    """The surroundings of the first match that ends after the cut."""
    match = re.compile(re.escape(sought), re.IGNORECASE).search(text, cut - len(sought) + 1)
    if match is None:
        return None
    start = max(0, match.start() - before)
    return "…" * (start > cut) + text[start : match.end() + _CHARS_AROUND_MATCH]


def record_json(record: Record, max_chars: int = UNCUT) -> Json:
    live = [text_json(line, max_chars) for line in recorded_live(record)]
    return view_info(record, record.path, live)
