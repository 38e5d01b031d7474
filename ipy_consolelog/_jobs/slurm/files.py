"""Finds the files that Slurm writes a job's output to, and reads them as they grow."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable
from typing import BinaryIO

from .commands import Row

_BYTES_A_TURN = 1 << 18
_OVERLAP_BYTES = 64
_NO_TASK = "4294967294"


def paths(row: Row) -> dict[str, str]:
    """For each stream. There is no `err` where both go to one file, as they do by default."""
    default = "slurm-%A_%a.out" if row.task else "slurm-%j.out"
    patterns = {"out": row.out or default, "err": row.err}
    return {
        stream: os.path.join(row.folder, _expand(pattern, row))
        for stream, pattern in patterns.items()
        if pattern and (stream == "out" or pattern != os.devnull)
    }


def is_shared(row: Row, stream: str, *, by_tasks: bool = False) -> bool:
    """Whether another job, or another task of its array, would write to a file of that name."""
    other = f"{row.base}_{int(row.task) + 1}" if by_tasks else f"0_{row.task}".rstrip("_")
    return paths(row).get(stream) == paths(row._replace(id=other, number="0")).get(stream)


def _expand(pattern: str, row: Row) -> str:
    """As sbatch's manual has it under "filename pattern"."""
    if "\\" in pattern:
        return re.sub(r"\\(.)", r"\1", pattern)
    numbers = {"A": row.base, "a": row.task or _NO_TASK, "j": row.number, "J": row.number}
    numbers |= {"n": "0", "t": "0", "b": str(int(row.task or 0) % 10)}
    host = row.host.partition(".")[0] or "%N"
    texts = {"%": "%", "N": host, "s": "batch", "u": row.user, "x": row.name}

    def value(found: re.Match[str]) -> str:
        if found[2] in numbers:
            return numbers[found[2]].zfill(min(int(found[1] or 0), 10))
        return texts.get(found[2], found[0])

    return re.sub(r"%(\d*)(.)", value, pattern)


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


class Tail:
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
        data = os.pread(file.fileno(), overlap + _BYTES_A_TURN, position - overlap)
        if self.size < position or not data.startswith(self._last_bytes):
            self.start, self._last_bytes = offset, b""
            return None
        self._last_bytes = data[-_OVERLAP_BYTES:]
        return data[overlap:]

    def last_words(self) -> str:
        start = max(0, self.size - _BYTES_A_TURN)
        data = os.pread(self._file.fileno(), _BYTES_A_TURN, start) if self._file else b""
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
