"""Keeps descriptors open for a process's successor, inside a message that waits in a socket.

If a recorder is killed, the program's stdout must not lose its reader. A spare copy in another
process would do that, but would also hide a broken pipe from `script | head`. A recorder can take
a descriptor out of the store when it means to close it.
"""

from __future__ import annotations

import array
import contextlib
import os
import socket
from collections.abc import Iterator

from .fds import OwnedDescriptors, move_up

_MAX_MESSAGE = 1 << 17
_MAX_FDS = 16


class DescriptorStore:
    """Holds named descriptors and a note. Its own two descriptors are the caller's to close."""

    def __init__(self, inlet: int, outlet: int) -> None:
        self.inlet, self.outlet = inlet, outlet

    @classmethod
    def create(cls, owner: OwnedDescriptors, fds: dict[str, int]) -> DescriptorStore:
        inlet, outlet = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        inlet.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _MAX_MESSAGE)
        outlet.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * _MAX_MESSAGE)
        store = cls(*(owner.add(move_up(end.detach())) for end in (inlet, outlet)))
        _send(store.inlet, fds)
        return store

    def replace(self, fds: dict[str, int], note: bytes) -> None:
        """The new message goes in before the old one comes out, so a kill loses neither."""
        _send(self.inlet, fds, note)
        _close(_receive(self.outlet)[0])

    def open(self) -> tuple[dict[str, int], bytes]:
        """Copies of what the store holds."""
        fds, note = _receive(self.outlet)
        with contextlib.suppress(BlockingIOError):
            newer = _receive(self.outlet)  # The last holder died inside `replace`.
            _close(fds)
            fds, note = newer
        _send(self.inlet, fds, note)
        return fds, note

    def hand_back(self, fds: dict[str, int]) -> None:
        """Send descriptors the other way, to the store's maker."""
        _send(self.outlet, fds)
        _close(fds)

    def collect(self) -> dict[str, int]:
        return _receive(self.inlet)[0]


@contextlib.contextmanager
def _as_socket(fd: int) -> Iterator[socket.socket]:
    end = socket.socket(fileno=fd)
    try:
        end.setblocking(False)
        yield end
    finally:
        end.detach()


def _send(fd: int, fds: dict[str, int], note: bytes = b"") -> None:
    names = ",".join(fds).encode() + b"\n"
    fits = len(names) + len(note) <= _MAX_MESSAGE  # The descriptors matter more than the note.
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds.values()))]
    with _as_socket(fd) as end:
        end.sendmsg([names, note if fits else b""], rights if fds else [])


def _receive(fd: int) -> tuple[dict[str, int], bytes]:
    with _as_socket(fd) as end:
        message, fds, _, _ = socket.recv_fds(end, _MAX_MESSAGE, _MAX_FDS)
    for each in fds:
        os.set_inheritable(each, False)
    names, _, note = message.partition(b"\n")
    return dict(zip(names.decode().split(","), fds, strict=False)), note


def _close(fds: dict[str, int]) -> None:
    for fd in fds.values():
        os.close(fd)
