"""Keeps descriptors open for a recorder's successor, inside a message that waits in a socket.

If a recorder is killed, the program's stdout must not lose its reader. A spare copy in another
process would do that, but would also hide a broken pipe from `script | head`. A recorder can take
a descriptor out of the vault when it means to close it.
"""

from __future__ import annotations

import array
import json
import os
import socket
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_MESSAGE = 1 << 17
_MAX_FDS = 8


class Vault:
    def __init__(self, inlet: socket.socket, outlet: socket.socket) -> None:
        self._inlet, self._outlet = inlet, outlet

    @classmethod
    def create(cls, renumber: Callable[[int], int]) -> Vault:
        inlet, outlet = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        inlet.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _MAX_MESSAGE)
        outlet.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * _MAX_MESSAGE)
        return cls.from_fds([renumber(inlet.detach()), renumber(outlet.detach())])

    @classmethod
    def from_fds(cls, fds: list[int]) -> Vault:
        return cls(*(socket.socket(fileno=fd) for fd in fds))

    @property
    def fds(self) -> list[int]:
        return [self._inlet.fileno(), self._outlet.fileno()]

    def deposit(self, fds: dict[str, int], notes: dict[str, Any]) -> None:
        _send(self._inlet, fds, notes)

    def replace(self, fds: dict[str, int], notes: dict[str, Any]) -> None:
        """The new message goes in before the old one comes out, so a kill loses neither."""
        self.deposit(fds, notes)
        _close(_receive(self._outlet)[0])

    def open(self) -> tuple[dict[str, int], dict[str, Any]]:
        """Copies of what the vault holds."""
        fds, notes = _receive(self._outlet)
        try:
            newer = _receive(self._outlet)
        except BlockingIOError:
            pass
        else:  # The last recorder died inside `replace`.
            _close(fds)
            fds, notes = newer
        self.deposit(fds, notes)
        return fds, notes

    def hand_back(self, fds: dict[str, int]) -> None:
        """Send descriptors the other way, from the recorder to the session."""
        _send(self._outlet, fds, {})
        _close(fds)

    def collect(self) -> dict[str, int]:
        return _receive(self._inlet)[0]

    def detach(self) -> None:
        """Leave the closing of `fds` to the caller."""
        self._inlet.detach()
        self._outlet.detach()


def _send(end: socket.socket, fds: dict[str, int], notes: dict[str, Any]) -> None:
    message = json.dumps([list(fds), notes]).encode()
    if len(message) > _MAX_MESSAGE:  # The descriptors matter more than the notes.
        message = json.dumps([list(fds), {}]).encode()
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds.values()))]
    end.setblocking(False)
    end.sendmsg([message], rights if fds else [])


def _receive(end: socket.socket) -> tuple[dict[str, int], dict[str, Any]]:
    end.setblocking(False)
    message, fds, _, _ = socket.recv_fds(end, _MAX_MESSAGE, _MAX_FDS)
    for fd in fds:
        os.set_inheritable(fd, False)
    names, notes = json.loads(message)
    return dict(zip(names, fds, strict=True)), notes


def _close(fds: dict[str, int]) -> None:
    for fd in fds.values():
        os.close(fd)
