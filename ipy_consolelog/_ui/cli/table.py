"""Sessions and jobs as a table, in which the runs of one script can be told apart."""

import time
from collections.abc import Sequence

from ..._store.runs import renames
from ..._store.runs.completeness import why_incomplete
from ..._store.runs.failures import has_failed_cell
from ..._store.runs.info import is_only_listed, size_of
from ..._store.runs.records import Record, Status
from ..._store.runs.titles import Shortener, rank_tag, title
from .console import one_line
from .summary import format_size, format_span, signal_name, state_label

_HEADINGS = ("ID", "STATE", "STARTED", "TOOK", "TYPE", "SIZE")
_RIGHT_ALIGNED = ("TOOK", "SIZE")
_WIDE = 110  # Below this, the type and size give way to the name.
_NARROW_COLUMN = 13  # And a longer cell takes room only from its own row.
_NARROWEST_NAME = 12


def table(records: Sequence[Record], width: int | None, others: Sequence[Record] = ()) -> str:
    """One row each. Names come last, and are shortened if there is a `width` to keep to."""
    is_wide = width is None or width >= _WIDE
    rows = [_cells(each, is_wide) for each in records]
    headings = _HEADINGS[: len(rows[0])]
    # Not rich's Table, which takes over a millisecond a row, in a list that may have thousands.
    sizes = [
        max(len(cell) for cell in column if is_wide or len(cell) <= _NARROW_COLUMN)
        for column in zip(headings, *rows, strict=True)
    ]

    def head_of(cells: Sequence[str]) -> str:
        return "".join(
            f"{cell:{'>' if heading in _RIGHT_ALIGNED else '<'}{size}}  "
            for cell, heading, size in zip(cells, headings, sizes, strict=True)
        )

    notebook_of = renames.finder()
    shortener = Shortener([*records, *others] if width else ())
    lines = [f"{head_of(headings)}NAME\n"]
    for record, cells in zip(records, rows, strict=True):
        head, before, after = head_of(cells), _before_name(record), _after_name(record)
        if width is None:
            name = one_line(title(record, notebook_of(record))) or "-"
            lines.append(f"{head}{before}{name}{after}\n")
        else:
            room = max(_NARROWEST_NAME, width - len(head))
            name = (
                one_line(shortener.shorten(record, notebook_of(record), room - len(before))) or "-"
            )
            lines.append(f"{head}{cut(before + name + after, room)}\n")
    return "".join(lines)


def _cells(record: Record, is_wide: bool) -> list[str]:
    state = state_label(record)
    if record.status is Status.FAILED and record.exit_code:
        cause = signal_name(record.exit_code) or str(record.exit_code)
        state += f" ({cause if is_wide else cause.removeprefix('SIG')})"
    if why_incomplete(record):
        state += ", incomplete"
    end = record.ended if record.finished else time.time()
    took = format_span(end - record.began, 2) if end and record.began else "-"
    start = time.localtime(record.began or record.created)
    if not is_wide:
        is_this_year = start.tm_year == time.localtime().tm_year
        started = time.strftime("%b %d %H:%M" if is_this_year else "%Y-%m-%d", start)
        return [one_line(record.id), state, started, took]
    kind = f"{record.runner} job" if record.type == "job" else record.runner or record.type
    started = time.strftime("%Y-%m-%d %H:%M", start)
    size = "-" if is_only_listed(record) else format_size(size_of(record))
    return [one_line(record.id), state, started, took, one_line(kind), size]


def _before_name(record: Record) -> str:
    message = record.message if record.is_damaged or not record.finished else ""
    return "".join(f"[{one_line(each)}] " for each in (rank_tag(record), message) if each)


def _after_name(record: Record) -> str:
    error = f"last cell failed: {record.error}" if has_failed_cell(record) else record.error
    return "".join(f" [{one_line(each)}]" for each in (why_incomplete(record), error) if each)


def cut(text: str, room: int) -> str:
    if text.isascii():
        return text if len(text) <= room else f"{text[: room - 1]}…"
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= room else f"{set_cell_size(text, room - 1)}…"
