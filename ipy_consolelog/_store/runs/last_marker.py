"""Reads a run's outcome from its log's `end` or `died` marker, for when its record lacks it."""

from ..errors import ConsoleLogError
from ..line_format import parse_marker
from ..logs.entries import parse_time
from ..logs.reader import Reader
from .records import Record, Status

# The marker need not be the last line, since a background child may print after the end.
_LINES_TO_SEARCH = 200


def with_outcome_from_log(record: Record) -> Record | None:
    """A copy of the record with the outcome in the log's marker. None if the log has none."""
    try:
        entries = Reader(record.path).read_before(None, _LINES_TO_SEARCH).entries
    except ConsoleLogError:
        return None
    for entry in reversed(entries):
        keyword, fields = parse_marker(entry.text) if entry.kind == "log" else ("", {})
        if keyword in ("end", "died"):
            default_status = Status.SUCCEEDED if keyword == "end" else Status.FAILED
            exit_code, end_time = fields.get("exit_code", ""), parse_time(entry.time)
            return record.replace(
                status=Status.__members__.get(fields.get("status", "").upper(), default_status),
                message=fields.get("reason", ""),
                exit_code=int(exit_code) if exit_code.removeprefix("-").isdecimal() else None,
                ended=end_time.timestamp() if end_time else None,
                error=fields.get("error"),
                losses=[fields["incomplete"]] if "incomplete" in fields else record.losses,
                unwritten="",
                cell=None,
            )
    return None
