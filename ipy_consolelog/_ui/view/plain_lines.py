"""A log's lines as text, as `logs` prints them and as the viewer copies them."""

import contextlib

from ..._store.errors import ConsoleLogError
from ..._store.line_format import parse_marker
from ..._store.logs.entries import Entry, is_cell_marker, plain_text
from ..._store.queries import selecting
from ..._store.queries.stored import StoredLog
from ..._store.runs.durations import format_span
from ..._store.runs.titles import name_outcome

PROMPT = ">>> "  # It marks the lines of a cell's source.
_MAX_COPIED_CHARS = 25_000_000


def line_text(entry: Entry, *, color: bool = False) -> str:
    """A cell's start and its outcome are written as comments in its source.

    A script that tells source from output by the prompt then needs to know nothing about them.
    """
    if is_cell_marker(entry):
        comment = f"{PROMPT}# {_describe_cell(parse_marker(entry.text)[1])}"
        return f"\x1b[1m{comment}\x1b[0m" if color else comment
    text = entry.text if color and entry.kind != "log" else plain_text(entry)
    return PROMPT + text if entry.kind == "in" else text


def cell_text(log: StoredLog, number: int, cursor: str) -> str:
    """All the lines so far of the cell that has this number and is at this cursor."""
    selection = selecting.select_cell_at(log, number, cursor)
    lines: list[str] = []
    length = 0
    for batch in selecting.lines_so_far(log, selection, merge=True):
        lines += (f"{line_text(entry)}\n" for entry in batch)
        length += sum(len(entry.text) + 1 for entry in batch)
        if length > _MAX_COPIED_CHARS:
            raise ConsoleLogError(
                f"In [{number}] has over {_MAX_COPIED_CHARS // 10**6} MB, too much to copy. "
                f"Run: jupyter consolelog logs {log._id or 'PATH'} --cell {number} > cell.txt"
            )
    return "".join(lines)


def _describe_cell(fields: dict[str, str]) -> str:
    text, state = f"In [{fields.get('n', ' ')}]", fields.get("state", "unknown")
    if state != "running":
        text += f" {name_outcome(state, fields.get('error', ''))}"
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        seconds = float(fields["seconds"])
        text += f" after {seconds:.1f}s" if seconds < 60 else f" after {format_span(seconds, 2)}"
    return text
