"""Finds the files that Slurm writes a job's output to, and reads them as they grow."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable
from typing import BinaryIO

from . import commands
from .commands import JobRow

_BYTES_PER_READ = 1 << 18
_OVERLAP_BYTES = 64
_NO_TASK = "4294967294"
# The releases that brought these symbols. An earlier one leaves them in the file's name.
_NEWER_SYMBOLS = {"b": (24, 5), "r": (25, 11), "S": commands.SLUID_RELEASE}
_SYMBOL = r"%(\d*)(.)"


def paths(row: JobRow) -> dict[str, str]:
    """For each stream. There is no `err` where both go to one file, as they do by default."""
    return {
        stream: os.path.join(row.folder, _expand(pattern, row))
        for stream, pattern in _patterns(row).items()
    }


def resolvable_paths(row: JobRow) -> dict[str, str]:
    """As `paths`, less those whose names need something that the row doesn't have."""
    unknown = {symbol for symbol, value in (("N", row.host), ("S", row.sluid)) if not value}
    return {name: path for name, path in paths(row).items() if not symbols(row, name) & unknown}


def symbols(row: JobRow, stream: str) -> set[str]:
    """The letters of the symbols that Slurm fills in, in that stream's file name."""
    pattern = _patterns(row).get(stream, "")
    found = [] if "\\" in pattern else re.findall(_SYMBOL, pattern)
    return {letter for _, letter in found if _is_supported(letter)}


def has_file_per_attempt(row: JobRow, stream: str) -> bool:
    return bool(symbols(row, stream) & {"r", "S"})


def may_change_files(row: JobRow) -> bool:
    """Whether the job's next run, after a requeue, may write to other files."""
    return any(symbols(row, stream) & {"r", "S", "N"} for stream in _patterns(row))


def is_shared(row: JobRow, stream: str, *, by_tasks: bool = False) -> bool:
    """Whether another job, or another task of its array, would write to a file of that name."""
    if paths(row).get(stream) in (None, os.devnull):
        return False
    return not symbols(row, stream) & set("jJS" + ("ab" if by_tasks else "A"))


def _patterns(row: JobRow) -> dict[str, str]:
    out = row.out or ("slurm-%A_%a.out" if row.task else "slurm-%j.out")
    return {"out": out} if row.err in ("", os.devnull) else {"out": out, "err": row.err}


def _is_supported(letter: str) -> bool:
    return letter not in _NEWER_SYMBOLS or commands.is_at_least(_NEWER_SYMBOLS[letter])


def _expand(pattern: str, row: JobRow) -> str:
    """As sbatch's manual has it under "filename pattern"."""
    if "\\" in pattern:
        return re.sub(r"\\(.)", r"\1", pattern)
    task = row.task or _NO_TASK
    numbers = {"A": row.array_id, "a": task, "b": task[-1], "j": row.number, "J": row.number}
    numbers |= {"n": "0", "r": row.restarts, "t": "0"}
    texts = {"%": "%", "s": "batch", "u": row.user, "x": row.name}
    texts |= {"N": row.host.partition(".")[0] or "%N", "S": row.sluid or "%S"}

    def value(found: re.Match[str]) -> str:
        width, letter = found.groups()
        if letter in numbers and _is_supported(letter):
            return numbers[letter].zfill(min(int(width or 0), 10))
        if letter in texts and _is_supported(letter):
            return texts[letter]
        # Of an unknown symbol with a width, older releases keep only the last two characters.
        return found[0] if not width or _is_supported("r") else found[0][-2:]

    return re.sub(_SYMBOL, value, pattern)


def last_change(paths: Iterable[str]) -> float:
    newest = 0.0
    for path in paths:
        with contextlib.suppress(OSError), open_fresh(path) as file:
            newest = max(newest, os.fstat(file.fileno()).st_mtime)
    return newest


def why_unreadable(path: str, error: OSError) -> str:
    return f"Cannot read its output at {path} ({error.strerror})."


def open_fresh(path: str) -> BinaryIO:
    """NFS checks for changes only when a file, or a missing one's folder, is opened."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # A named pipe would make us wait.
    except FileNotFoundError:
        os.close(os.open(os.path.dirname(path), os.O_RDONLY))
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not an ordinary file")
    return open(descriptor, "rb")


class OutputFile:
    """One file of a stream, which may pass through several, or through one that is emptied."""

    def __init__(self, path: str, start: int) -> None:
        self.path = path
        self.start = start  # How much of the stream came before this file.
        self.size = 0
        self.changed = 0.0
        self._file: BinaryIO | None = None
        self._last_bytes = b""

    def read(self, offset: int, not_before: float) -> bytes | None:
        """What follows that much of the stream, or None if the file has been emptied since."""
        file, position = self._reopen(), offset - self.start
        status = os.fstat(file.fileno())
        if status.st_mtime < not_before:
            self.close()
            return b""
        self.size, self.changed = status.st_size, status.st_mtime
        overlap = len(self._last_bytes)
        data = os.pread(file.fileno(), overlap + _BYTES_PER_READ, position - overlap)
        if self.size < position or not data.startswith(self._last_bytes):
            self.start, self._last_bytes = offset, b""
            return None
        self._last_bytes = data[-_OVERLAP_BYTES:]
        return data[overlap:]

    def last_text(self) -> str:
        start = max(0, self.size - _BYTES_PER_READ)
        data = os.pread(self._file.fileno(), _BYTES_PER_READ, start) if self._file else b""
        return data.decode(errors="replace")

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _reopen(self) -> BinaryIO:
        try:
            file = open_fresh(self.path)
        except FileNotFoundError:
            if self._file is None:
                raise
            return self._file  # Many scripts end by moving their output to a folder of results.
        self.close()
        self._file = file
        return file
