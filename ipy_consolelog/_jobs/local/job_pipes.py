"""Reads a local job's stdout and stderr, in the order of their arrival as far as pipes tell it."""

from __future__ import annotations

import contextlib
import os
import queue
import selectors
import subprocess
import sys
import threading
from collections.abc import Mapping

_READ_BYTES = 1 << 20  # No less than a pipe holds, so one read empties it.
_KEEPER = "read _; cat <&2 >/dev/null & exec cat <&1 >/dev/null"

Chunk = tuple[str, bytes]  # A stream's kind and its next bytes, which are empty at its end.


class SelectedPipes:
    def __init__(self, descriptors: Mapping[str, int]) -> None:
        self._selector = selectors.DefaultSelector()
        for kind, descriptor in descriptors.items():
            self._selector.register(descriptor, selectors.EVENT_READ, kind)

    @property
    def is_open(self) -> bool:
        return bool(self._selector.get_map())

    def read(self, timeout: float) -> list[Chunk]:
        chunks = []
        for key, _ in self._selector.select(timeout):
            data = os.read(key.fd, _READ_BYTES)
            if not data:
                self._selector.unregister(key.fd)
            chunks.append((key.data, data))
        return chunks


class ThreadedPipes:
    """For Windows, which cannot wait on several pipes at once."""

    def __init__(self, descriptors: Mapping[str, int]) -> None:
        self._chunks: queue.Queue[Chunk] = queue.Queue(maxsize=16)
        self._open_count = len(descriptors)
        for item in descriptors.items():
            threading.Thread(target=self._pump, args=item, daemon=True).start()

    @property
    def is_open(self) -> bool:
        return self._open_count > 0

    def read(self, timeout: float) -> list[Chunk]:
        try:
            chunks = [self._chunks.get(timeout=timeout)]
        except queue.Empty:
            return []
        chunks += [self._chunks.get() for _ in range(self._chunks.qsize())]
        self._open_count -= sum(not data for _, data in chunks)
        return chunks

    def _pump(self, kind: str, descriptor: int) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(descriptor, _READ_BYTES):
                self._chunks.put((kind, data))
        self._chunks.put((kind, b""))


Pipes = ThreadedPipes if sys.platform == "win32" else SelectedPipes


def start_keeper(out: int, err: int) -> subprocess.Popen[bytes] | None:
    """Keep the pipes drained should the recorder die, or the job's next print would kill it.

    The keeper is a shell that sleeps until its stdin, which only the recorder holds, is closed.
    """
    if sys.platform == "win32":
        return None
    try:
        return subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            cwd="/",
            start_new_session=True,
        )
    except OSError:
        return None
