"""Why a log lacks something: what its recorder could not keep, and what has befallen it since."""

import contextlib
import os

from ..._os import process
from .. import paths
from ..errors import ConsoleLogError
from ..line_format import END_MARKER
from ..logs.reader import Reader
from .records import Record, Status

RECORDER_STOPPED = "Its recorder stopped before the end."
LACKS_ONLY_EXIT_CODE = "lacks_only_exit_code"  # In the `backend` of a `LOST` job with a whole log.

_LAST_BYTES = 8192


def why_incomplete(record: Record) -> str | None:
    causes = [*record.losses, why_cut_short(record)]
    # A session is also `LOST`, with a whole log, if the system kept its exit code from us.
    if (
        record.status is Status.LOST
        and record.runner
        and (record.type == "job" or not record.ended)
        and not record.backend.get(LACKS_ONLY_EXIT_CODE)
    ):
        causes.append(RECORDER_STOPPED)
    return " ".join(filter(None, dict.fromkeys(causes))) or None


def why_cut_short(record: Record) -> str:
    """The causes that no marker in the log can tell of."""
    try:
        return record.unwritten or _damage(record)
    except ConsoleLogError as error:
        return str(error)
    except (OSError, ValueError) as error:
        return f"Cannot read {record.path} ({getattr(error, 'strerror', error)})."


def _damage(record: Record) -> str:
    is_here = record.host == process.hostname()
    had_lines = record.last_output and record.finished if record.written is None else record.written
    # A network file system shows another host's latest writes only once the file is closed.
    if not had_lines or not (is_here or record.finished):
        return ""
    with contextlib.suppress(FileNotFoundError):
        if record.written and os.path.getsize(record.path) >= record.written:
            return ""  # The usual case, at the least cost.
    files = Reader(record.path).files()
    if not files:
        elsewhere = "" if is_here else f", or is only on {record.host}"
        return f"The log is no longer at {record.path}{elsewhere}."
    if record.written is None:
        is_whole = _looks_whole(record, files)
    else:
        is_whole = sum(map(os.path.getsize, files)) >= record.written
    return "" if is_whole else f"Part of the log at {record.path} has been cut or deleted."


def _looks_whole(record: Record, files: list[str]) -> bool:
    """For older records, which don't say how much was written."""
    if files[-1] != paths.part_path(record.path, len(files) - 1):
        return False
    if not record.has_outcome or (record.last_output or 0) > (record.ended or 0):
        return True  # Its last line is not one of ours.
    with open(files[-1], "rb") as file:
        file.seek(max(0, os.path.getsize(files[-1]) - _LAST_BYTES))
        return END_MARKER.search(file.read()) is not None
