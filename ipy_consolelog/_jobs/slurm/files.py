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
_OVERLAP_BYTES = 64  # Each read repeats this many bytes, to notice a file that was rewritten.
_NO_TASK = "4294967294"  # What Slurm puts for %a in a job that is no task.
# The release that added each of these symbols. Earlier releases leave them in the file's name.
_NEWER_SYMBOLS = {"b": (24, 5), "r": (25, 11), "S": commands.SLUID_RELEASE}
_SYMBOL = r"%(\d*)(.)"


def paths(row: JobRow) -> dict[str, str]:
    """The path of each stream's file. There is no "err" if both go to one file, as by default."""
    return {
        stream: os.path.join(row.folder, _expand(pattern, row))
        for stream, pattern in _patterns(row).items()
    }


def resolvable_paths(row: JobRow) -> dict[str, str]:
    """Like `paths`, without any whose name needs a node or a SLUID that the row lacks."""
    unknown = {symbol for symbol, value in (("N", row.host), ("S", row.sluid)) if not value}
    return {name: path for name, path in paths(row).items() if not symbols(row, name) & unknown}


def symbols(row: JobRow, stream: str) -> set[str]:
    """The letters of the % symbols that Slurm fills in to make that stream's file name."""
    pattern = _patterns(row).get(stream, "")
    found = [] if "\\" in pattern else re.findall(_SYMBOL, pattern)
    return {letter for _, letter in found if _is_supported(letter)}


def has_file_per_attempt(row: JobRow, stream: str) -> bool:
    return bool(symbols(row, stream) & {"r", "S"})


def may_change_files(row: JobRow) -> bool:
    """Whether the job's next attempt, after a requeue, may write to other files."""
    return any(symbols(row, stream) & {"r", "S", "N"} for stream in _patterns(row))


def is_shared(row: JobRow, stream: str, *, by_tasks: bool = False) -> bool:
    """Whether another job could write to this stream's file, since its name is not unique.

    With `by_tasks`, the question is whether the other tasks of the same array write to it.
    """
    if paths(row).get(stream) in (None, os.devnull):
        return False
    return not symbols(row, stream) & set("jJS" + ("ab" if by_tasks else "A"))


def _patterns(row: JobRow) -> dict[str, str]:
    out = row.out or ("slurm-%A_%a.out" if row.task else "slurm-%j.out")
    return {"out": out} if row.err in ("", os.devnull) else {"out": out, "err": row.err}


def _is_supported(letter: str) -> bool:
    return letter not in _NEWER_SYMBOLS or commands.is_at_least(_NEWER_SYMBOLS[letter])


def _expand(pattern: str, row: JobRow) -> str:
    """Fill in a file name, as sbatch's manual describes under "filename pattern"."""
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
        # Older releases keep only the last two characters of an unknown symbol that has a width.
        return found[0] if not width or _is_supported("r") else found[0][-2:]

    return re.sub(_SYMBOL, value, pattern)


def last_change(paths: Iterable[str]) -> float:
    """The latest modification time among these files, or 0 if none can be opened."""
    newest = 0.0
    for path in paths:
        with contextlib.suppress(OSError), open_fresh(path) as file:
            newest = max(newest, os.fstat(file.fileno()).st_mtime)
    return newest


def why_unreadable(path: str, error: OSError) -> str:
    return f"Cannot read its output at {path} ({error.strerror})."


def open_fresh(path: str) -> BinaryIO:
    """Open an ordinary file, and make NFS drop what it has cached about it.

    NFS checks for changes only when the file is opened or, for a missing file, its folder.
    """
    try:
        # Without O_NONBLOCK, opening a named pipe would block.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        os.close(os.open(os.path.dirname(path), os.O_RDONLY))
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not an ordinary file")
    return open(descriptor, "rb")


class OutputFile:
    """One file that Slurm writes a stream to, read as it grows.

    Over a job's attempts, a stream may pass through several files, or through one that is emptied.
    """

    def __init__(self, path: str, start: int) -> None:
        self.path = path
        self.start = start  # How much of the stream came before this file.
        self.size = 0
        self.changed = 0.0
        self._file: BinaryIO | None = None
        self._last_bytes = b""

    def read(self, offset: int, not_before: float) -> bytes | None:
        """The bytes after `offset` in the stream, or None if the file has been emptied.

        A file that was last changed before `not_before` is an earlier job's, and gives no bytes.
        """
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
        """The end of the file, where Slurm writes why it ended a job."""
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
            # Many scripts end by moving their output to a results folder, so keep reading the open
            # file.
            return self._file
        self.close()
        self._file = file
        return file
