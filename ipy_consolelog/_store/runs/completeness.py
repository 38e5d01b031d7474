"""Says why a log is incomplete: what its recorder could not write, and any later damage."""

import contextlib
import os

from ..._os import process
from .. import paths
from ..errors import ConsoleLogError
from ..line_format import END_MARKER
from ..logs.reader import Reader
from .records import Record, Status

RECORDER_STOPPED = "Its recorder stopped before the end."
# A backend sets this key in `Record.backend` if a job is `LOST` although its log is complete.
LACKS_ONLY_EXIT_CODE = "lacks_only_exit_code"

_END_MARKER_SEARCH_BYTES = 8192


def why_incomplete(record: Record) -> str | None:
    """A sentence for each reason why the log lacks something. None if it is complete."""
    causes = [*record.losses, why_cut_short(record)]
    # A session whose exit code the system did not reveal is also `LOST`. But that one has an end
    # time, and its log is complete.
    if (
        record.status is Status.LOST
        and record.runner
        and (record.type == "job" or not record.ended)
        and not record.backend.get(LACKS_ONLY_EXIT_CODE)
        and not (record.runner == "local" and record.began is None)  # It never left the queue.
    ):
        causes.append(RECORDER_STOPPED)
    return " ".join(filter(None, dict.fromkeys(causes))) or None


def why_cut_short(record: Record) -> str:
    """Why the log lacks something that no marker in it can report. Empty if it does not."""
    try:
        return record.unwritten or _why_damaged(record)
    except ConsoleLogError as error:
        return str(error)
    except (OSError, ValueError) as error:
        return f"Cannot read {record.path} ({getattr(error, 'strerror', error)})."


def _why_damaged(record: Record) -> str:
    """Says so if the log's files hold less than the recorder wrote. Empty otherwise."""
    is_on_this_host = record.host == process.hostname()
    if record.written is None:
        had_lines = bool(record.last_output) and record.finished
    else:
        had_lines = bool(record.written)
    # A network file system shows another host's latest writes only once the file is closed.
    if not had_lines or not (is_on_this_host or record.finished):
        return ""
    with contextlib.suppress(FileNotFoundError):
        if record.written and os.path.getsize(record.path) >= record.written:
            return ""  # Most logs have one part, and need only this one system call.
    files = Reader(record.path).files()
    if not files:
        elsewhere = "" if is_on_this_host else f", or is only on {record.host}"
        return f"The log is no longer at {record.path}{elsewhere}."
    if record.written is None:
        is_complete = _looks_complete(record, files)
    else:
        is_complete = sum(map(os.path.getsize, files)) >= record.written
    return "" if is_complete else f"Part of the log at {record.path} has been cut or deleted."


def _looks_complete(record: Record, files: list[str]) -> bool:
    """Whether no part and no end marker is missing. Older records lack `written`, so need this."""
    if files[-1] != paths.part_path(record.path, len(files) - 1):
        return False
    if not record.has_outcome or (record.last_output or 0) > (record.ended or 0):
        return True  # The log is not expected to end with a marker.
    with open(files[-1], "rb") as file:
        file.seek(max(0, os.path.getsize(files[-1]) - _END_MARKER_SEARCH_BYTES))
        return END_MARKER.search(file.read()) is not None
