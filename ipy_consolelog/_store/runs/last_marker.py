"""How a log itself says that it ended, for when its record cannot."""

from dataclasses import replace

from ..errors import ConsoleLogError
from ..line_format import parse_marker
from ..logs.entries import parse_time
from ..logs.reader import Reader
from .records import Record, Status


def ended_by_its_log(record: Record) -> Record | None:
    """The record with the outcome that the log's own last marker gives, if it has one."""
    try:  # Not just the last line: a background child may print after the end.
        entries = Reader(record.path).read_before(None, 200).entries
    except ConsoleLogError:
        return None
    for entry in reversed(entries):
        keyword, said = parse_marker(entry.text) if entry.kind == "log" else ("", {})
        if keyword in ("end", "died"):
            usual = Status.SUCCEEDED if keyword == "end" else Status.FAILED
            code, when = said.get("exit_code", ""), parse_time(entry.time)
            return replace(
                record,
                status=Status.__members__.get(said.get("status", "").upper(), usual),
                message=said.get("reason", ""),
                exit_code=int(code) if code.removeprefix("-").isdecimal() else None,
                ended=when.timestamp() if when else None,
                error=said.get("error"),
                losses=[said["incomplete"]] if "incomplete" in said else record.losses,
                unwritten="",
                cell=None,
            )
    return None
