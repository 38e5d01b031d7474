"""Lays out the table that `list` prints, so that the runs of one script can be told apart.

The layout is done by hand because rich's `Table` takes over a millisecond a row, and a list may
have thousands of rows.
"""

import os
import time
from bisect import bisect_right
from collections.abc import Sequence

from ..._store.runs import renames
from ..._store.runs.info import is_only_listed, size_of
from ..._store.runs.records import Record
from ..._store.runs.titles import TitleShortener, distinguishing_folders, rank_tag, title
from .. import presenter
from .console import one_line
from .summary import format_size

_HEADINGS = ("ID", "STATE", "STARTED", "TOOK", "TYPE", "SIZE")
_RIGHT_ALIGNED = ("TOOK", "SIZE")
# A screen that is narrower than this leaves out the type and the size, in favour of the name.
_WIDE_SCREEN = 110
# On a narrow screen, a longer value does not widen its column. It shifts only its own row.
_MAX_NARROW_COLUMN = len("IDLE, cell failed")
_MIN_NAME_WIDTH = 12
_STORY_INDENT = "  "
_STORY_SEPARATOR = " · "


def table(records: Sequence[Record], width: int | None, others: Sequence[Record] = ()) -> str:
    """Return a heading and one row for each run, with the name in the last column.

    Given a `width`, names are shortened to fit. A shortened name keeps what distinguishes its run
    from the rest of `records` and from `others`. What a run is doing, or why it failed, then goes
    under its row. Without a `width` it follows the name, so that a pipe gets one line for each run.
    """
    records = presenter.in_list_order(records)
    is_wide = width is None or width >= _WIDE_SCREEN
    states = [presenter.table_row(record) for record in records]
    rows = [_values(record, state, is_wide) for record, state in zip(records, states, strict=True)]
    headings = _HEADINGS[: len(rows[0])]
    column_widths = [
        max(len(value) for value in column if is_wide or len(value) <= _MAX_NARROW_COLUMN)
        for column in zip(headings, *rows, strict=True)
    ]

    notebook_of = renames.notebook_finder()
    shortener = TitleShortener([*records, *others] if width else ())
    folders = distinguishing_folders([*records, *others])
    lines = [f"{_align(headings, column_widths)}NAME\n"]
    for record, state, values in zip(records, states, rows, strict=True):
        columns = _align(values, column_widths)
        folder = folders.get(record.id)
        tags = (rank_tag(record), state.waits_for, folder and os.path.join(folder, ""))
        before = "".join(f"[{one_line(tag)}] " for tag in tags if tag)
        story = [one_line(each) for each in state.story]
        if width is None:
            name = one_line(title(record, notebook_of(record))) or "-"
            after = "".join(f" [{each}]" for each in story)
            lines.append(f"{columns}{before}{name}{after}\n")
        else:
            name_width = max(_MIN_NAME_WIDTH, width - len(columns))
            name = shortener.shorten(record, notebook_of(record), name_width - len(before))
            name = one_line(name) or "-"
            lines.append(f"{columns}{truncate(before + name, name_width)}\n")
            lines += _story_lines(story, max(_MIN_NAME_WIDTH, width - len(_STORY_INDENT)))
    return "".join(lines)


def _story_lines(story: list[str], width: int) -> list[str]:
    """Fill indented lines with the phrases. Only one that is longer than a line is cut."""
    lines: list[str] = []
    for phrase in story:
        joined = f"{lines[-1]}{_STORY_SEPARATOR}{phrase}" if lines else ""
        if joined and truncate(joined, width) == joined:
            lines[-1] = joined
        else:
            lines.append(truncate(phrase, width))
    return [f"{_STORY_INDENT}{line}\n" for line in lines]


def _values(record: Record, state: presenter.TableRow, is_wide: bool) -> list[str]:
    """Return a run's values for every column but the name."""
    status, took, start = state.status, state.took, record.began or record.created
    if not is_wide:
        return [one_line(record.id), status, presenter.format_moment(start), took]
    kind = f"{record.runner} job" if record.type == "job" else record.runner or record.type
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(start))
    size = "-" if is_only_listed(record) else format_size(size_of(record))
    return [one_line(record.id), status, started, took, one_line(kind), size]


def _align(values: Sequence[str], column_widths: Sequence[int]) -> str:
    return "".join(
        (value.rjust(width) if heading in _RIGHT_ALIGNED else value.ljust(width)) + "  "
        for value, width, heading in zip(values, column_widths, _HEADINGS, strict=False)
    )


def truncate(text: str, width: int) -> str:
    """Cut a line to a number of terminal columns, and end it with an ellipsis if it was cut."""
    if text.isascii():  # Most rows are ASCII, and this spares them the import and the measuring.
        return text if len(text) <= width else f"{text[: width - 1]}…"
    from wcwidth import wcswidth

    if wcswidth(text) <= width:
        return text
    length = bisect_right(range(len(text)), width - 1, key=lambda last: wcswidth(text[: last + 1]))
    return f"{text[:length]}…"
