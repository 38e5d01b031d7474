"""Turns lines and records into the JSON that views read.

docs/http-api.md promises these keys, so keys may be added but never dropped. A key that begins with
an underscore is only for our own page, and may change.
"""

import re
import sys
from typing import Any

from ..._store.line_format import CONTINUED, SNAPSHOT, parse_marker
from ..._store.logs.entries import Entry
from ..._store.queries.follow import live_lines_of
from ..._store.runs.info import view_info
from ..._store.runs.records import Record
from ..._store.runs.titles import rank_tag
from ..._store.terminal.colors import strip_color
from .. import presenter
from .spans import spans

Json = dict[str, Any]

UNCUT = sys.maxsize  # The value of `max_chars` that leaves every line whole.
_CHARS_AROUND_MATCH = 80


def lines_json(entries: list[Entry], max_chars: int, search_text: str | None = None) -> list[Json]:
    """Return finished lines as JSON, each with the cursor that follows it.

    Snapshots are left out, because the status has the present state of each unfinished line.
    """
    lines = []
    for entry in entries:
        if entry.mark == SNAPSHOT:
            continue
        line = _content_json(entry, max_chars)
        line["cursor"] = entry.cursor
        if entry.mark == CONTINUED:
            line["continued"] = True
        if search_text and "omitted" in line:
            line["_excerpt"] = excerpt(strip_color(entry.text), search_text, cut_at=max_chars)
        lines.append(line)
    return lines


def status_json(record: Record | None, path: str, unfinished: list[Entry], max_chars: int) -> Json:
    """Return a log's status, with its unfinished lines and the page's words for its state."""
    status = view_info(record, path, [_content_json(line, max_chars) for line in unfinished])
    return status | {"_state": presenter.page_state(record, status)}


def record_json(record: Record, max_chars: int = UNCUT) -> Json:
    """Return a run's status, with the unfinished lines that its record has."""
    return status_json(record, record.path, live_lines_of(record), max_chars)


def row_json(record: Record, label: str, folder: str) -> Json:
    """Return a run's status, with the words that tell its row from the others in a list."""
    extras = {"label": label, "folder": folder, "rank_tag": rank_tag(record)}
    return record_json(record, max_chars=0) | extras | {"launch": record.launch, "matches": []}


def excerpt(
    text: str, search_text: str, cut_at: int = 0, chars_before: int = _CHARS_AROUND_MATCH
) -> str | None:
    """Return the text around the first match that ends after `cut_at`, where the line is cut."""
    pattern = re.compile(re.escape(search_text), re.IGNORECASE)
    match = pattern.search(text, cut_at - len(search_text) + 1)
    if match is None:
        return None
    start = max(0, match.start() - chars_before)
    ellipsis = "…" if start > cut_at else ""
    return ellipsis + text[start : match.end() + _CHARS_AROUND_MATCH]


def _content_json(entry: Entry, max_chars: int) -> Json:
    """Return the keys that finished and unfinished lines have in common."""
    plain = strip_color(entry.text)
    content: Json = {"kind": entry.kind, "time": entry.time, "text": plain[:max_chars]}
    if len(plain) > max_chars:
        content["omitted"] = len(plain) - max_chars
    has_colors = len(plain) != len(entry.text)
    if entry.kind == "log":
        keyword, fields = parse_marker(plain)
        content["marker"] = {"keyword": keyword, "fields": fields}
        content["_sentence"] = presenter.marker_sentence(keyword, fields)
    elif has_colors:
        content["spans"] = spans(entry.text, max_chars)
    return content
