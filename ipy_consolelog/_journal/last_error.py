"""Finds Python's tracebacks in another program's output, and the exception that ended it. No I/O.

A launcher such as torchrun, srun or Ray may put a prefix before each line, and mix the lines of
several processes. So a traceback is followed by the prefix that its first frame has.
"""

import re
import time
from collections import deque

from .._store.struct import Struct
from .._store.terminal.colors import strip_color

_STREAM_END_BYTES = 1 << 18
# A long message or a launcher's report may follow the exception. After more lines than this, the
# program evidently carried on, and the exception is not why it failed.
_MAX_LINES_AFTER = 40
# Stdout that the program had buffered arrives just after its traceback, though printed before it.
_FLUSH_SECONDS, _FLUSH_BYTES = 1.0, 1 << 17
# At most this many lines of other processes may come in a row within one process's traceback.
_MAX_LINES_OF_OTHERS = 200
# A shell exits with these codes when its command was killed by SIGKILL or SIGTERM.
_KILLED_IN_A_SHELL = (128 + 9, 128 + 15)

_HEADING = "Traceback (most recent call last)"
# Matches a frame's first line: `  File "a.py", line 3, in main`. A syntax error has no function.
_FRAME = re.compile(r'  File ".*", line \d+(?P<function>, in .*)?$')
# Matches the line that names the exception: `ValueError: bad` or `pkg.errors.Timeout`.
_EXCEPTION = re.compile(r"[^\W\d][\w.<>]*(?::.*)?")
# Python prints these errors with no "Traceback" heading.
_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
# A line within a frame starts with one of these: Python's indent, loguru's arrow, or rich's box.
_FRAME_STARTS = (" ", "> ", "│", "╰")
_GROUP_MEMBER_PREFIX = "    | "
# This exception only says that a worker failed. The worker's own traceback comes before it.
_TORCHRUN_REPORT = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError"
# These only say that a notebook's cell failed. The cell's traceback is their message.
_CELL_REPORTS = ("PapermillExecutionError", "CellExecutionError")
DEAD_KERNEL_ERROR = "DeadKernelError"
# Matches the first line of a traceback as IPython formats it, which starts with the class's name.
_IPYTHON_HEADING = re.compile(rf"([\w.]+) +{re.escape(_HEADING)}")

_REPORT_HEADING = re.compile(rb"Traceback \(most recent call last\)|Fatal Python error: ")
# Matches what precedes a heading that only continues an earlier traceback: "... above exception
# ..." in a chain, "  | " in an exception group, or "Original " from a PyTorch worker.
_CONTINUATION = re.compile(rb"above exception.*\n.*\n.*\Z|(?:  \| |Original )\Z")
_CONTINUATION_BYTES = 400


def may_follow_an_exception(exit_code: int | None) -> bool:
    """Whether the program chose to fail, rather than succeeding or being killed."""
    return exit_code is not None and exit_code > 0 and exit_code not in _KILLED_IN_A_SHELL


def is_about_a_kernel(error: str) -> bool:
    """Whether this exception only says that a cell failed or a kernel died, and not why."""
    return _class_of(error) in (*_CELL_REPORTS, DEAD_KERNEL_ERROR)


def _class_of(error: str) -> str:
    return error.partition(":")[0].rpartition(".")[2]


def start_of_last_traceback(data: bytes) -> int | None:
    """Where the line starts that opens the last traceback or crash report in `data`."""
    for heading in reversed(list(_REPORT_HEADING.finditer(data))):
        before = data[max(0, heading.start() - _CONTINUATION_BYTES) : heading.start()]
        if not _CONTINUATION.search(before):
            return data.rfind(b"\n", 0, heading.start()) + 1
    return None


class LastError:
    """Keeps the end of each of a program's streams, to search once the program has failed."""

    def __init__(self) -> None:
        self._stream_ends = {"err": _StreamEnd(), "out": _StreamEnd()}
        # These say when stderr's last traceback came, and how much has been printed to stdout
        # since.
        self._traceback_time = 0.0
        self._later_bytes = self._later_lines = 0

    def feed(self, stream: str, data: bytes) -> None:
        if stream_end := self._stream_ends.get(stream):
            stream_end.add(data)
        if stream == "err" and (b"Traceback " in data or b'File "' in data):
            self._traceback_time, self._later_bytes, self._later_lines = time.monotonic(), 0, 0
        elif stream == "out" and self._later_lines <= _MAX_LINES_AFTER:
            self._later_bytes += len(data)
            is_soon = time.monotonic() - self._traceback_time < _FLUSH_SECONDS
            if not is_soon or self._later_bytes > _FLUSH_BYTES:
                self._later_lines += data.count(b"\n")

    def find(self) -> str | None:
        """The first line of the last exception, unless the program went on long after it."""
        out, err = self._stream_ends["out"], self._stream_ends["err"]
        if self._later_lines <= _MAX_LINES_AFTER and (found := _last_error(err.lines())):
            return found
        # Some backends have only stdout, and `logging` is often pointed at it.
        return _last_error(out.lines())


class _StreamEnd:
    """The last bytes of one stream."""

    def __init__(self) -> None:
        self._chunks: deque[bytes] = deque()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._chunks.append(data[-_STREAM_END_BYTES:])
        self._size += len(self._chunks[-1])
        while self._size - len(self._chunks[0]) >= _STREAM_END_BYTES:
            self._size -= len(self._chunks.popleft())

    def lines(self) -> list[str]:
        """The lines as a terminal would leave them, without colours or overdrawn text."""
        text = strip_color(b"".join(self._chunks).decode(errors="replace"))
        return [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]


class _Traceback(Struct):
    """One traceback among a stream's lines."""

    exception: str
    prefix: str  # What a launcher or an exception group has put before each of its lines.
    end: int  # The index of the exception's line.


def _last_error(lines: list[str]) -> str | None:
    """The exception's line from the last traceback that explains why the program failed."""
    has_group = any(f"Exception Group {_HEADING}" in line for line in lines)
    reported_at = None  # Where torchrun's report of a failed worker ends.
    for start in reversed(range(len(lines))):
        traceback = _traceback_at(lines, start)
        if traceback is None or _is_ignored_by_python(lines, start):
            continue
        if has_group and traceback.prefix.endswith(_GROUP_MEMBER_PREFIX):
            continue
        if reported_at is not None:
            return traceback.exception
        if _class_of(traceback.exception) in _CELL_REPORTS and (
            cell_error := _cell_error(lines, traceback)
        ):
            return cell_error
        if _count_later_lines(lines, traceback) > _MAX_LINES_AFTER:
            return None
        if not traceback.exception.startswith(_TORCHRUN_REPORT):
            return traceback.exception
        reported_at = traceback.end
    return None if reported_at is None else _TORCHRUN_REPORT


def _cell_error(lines: list[str], report: _Traceback) -> str | None:
    """The exception in the IPython traceback that a report of a failed cell quotes.

    None if there is none, or if the program went on long after it.
    """
    classes: tuple[str, ...] = _SYNTAX_ERRORS  # These have no heading.
    found = None
    for index in range(report.end + 1, len(lines)):
        text = lines[index].removeprefix(report.prefix).rstrip()
        if heading := _IPYTHON_HEADING.fullmatch(text):
            classes = (heading[1],)
        elif _EXCEPTION.fullmatch(text) and _class_of(text) in classes:
            found, classes = _Traceback(text, report.prefix, index), ()
    is_last = found and _count_later_lines(lines, found) <= _MAX_LINES_AFTER
    return found.exception if found and is_last else None


def _traceback_at(lines: list[str], start: int) -> _Traceback | None:
    """The traceback that begins at `lines[start]`, if one does."""
    if _HEADING in lines[start]:
        if "╭" in lines[start]:
            return _find_exception_line(lines, start + 1, lines[start].partition("╭")[0])
        for index in range(start + 1, min(len(lines), start + _MAX_LINES_OF_OTHERS)):
            if frame := _FRAME.search(lines[index]):
                return _find_exception_line(lines, index, lines[index][: frame.start()])
    elif (frame := _FRAME.search(lines[start])) and not frame["function"]:
        traceback = _find_exception_line(lines, start, lines[start][: frame.start()])
        if traceback and traceback.exception.startswith(_SYNTAX_ERRORS):
            return traceback
    return None


def _find_exception_line(lines: list[str], first_frame: int, prefix: str) -> _Traceback | None:
    """Skip the frames that have this prefix. The line after them names the exception."""
    exact = re.escape(prefix)
    # A prefix that contains a time differs on each line, so a second pass lets its numbers vary.
    for pattern in dict.fromkeys((exact, re.sub(r"\d+", r"\\d+", exact))):
        has_prefix, last_own = re.compile(pattern).match, first_frame
        for index in range(first_frame, len(lines)):
            if own := has_prefix(lines[index]):
                text, last_own = lines[index][own.end() :].rstrip(), index
                if _EXCEPTION.fullmatch(text):
                    return _Traceback(text, prefix, index)
                if text and not text.startswith(_FRAME_STARTS) and _HEADING not in text:
                    break
            elif index - last_own > _MAX_LINES_OF_OTHERS:
                break
    return None


def _is_ignored_by_python(lines: list[str], start: int) -> bool:
    """Errors in finalizers and exit handlers are often printed after the one that matters."""
    return start > 0 and "Exception ignored " in lines[start - 1]


def _count_later_lines(lines: list[str], traceback: _Traceback) -> int:
    """Count the lines after a traceback, except indented ones: those are part of its report."""
    later = (line.removeprefix(traceback.prefix) for line in lines[traceback.end + 1 :])
    return sum(bool(line) and not line.startswith(" ") and "   | " not in line for line in later)
