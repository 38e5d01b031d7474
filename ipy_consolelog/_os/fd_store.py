"""Keeps descriptors open for a killed recorder's replacement, in a message unread in a socket.

If a recorder is killed, the program's stdout must not lose its reader. A spare copy of the
descriptor in another process would prevent that, but would also hide the broken pipe from `script |
head`. With a store, a recorder that means to close a descriptor can remove it first.
"""

from __future__ import annotations

import _socket as socket  # `socket` only wraps this, and takes 3 ms of every recorder's start.
import array
import contextlib
import os
from collections.abc import Iterator

from .fds import OwnedDescriptors, move_up

_MAX_MESSAGE = 1 << 17
_MAX_FDS = 16
_FD_BYTES = array.array("i").itemsize
_MAX_NAMES = 256


class DescriptorStore:
    """A socket pair in which one message waits, carrying named descriptors and a note of bytes.

    Messages are sent into `inlet` and received from `outlet`. The caller closes those two.
    """

    def __init__(self, inlet: int, outlet: int) -> None:
        self.inlet, self.outlet = inlet, outlet

    @classmethod
    def create(cls, owner: OwnedDescriptors, fds: dict[str, int]) -> DescriptorStore:
        """Make a store that contains `fds`. The store's two sockets are added to `owner`."""
        inlet, outlet = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        inlet.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _MAX_MESSAGE)
        outlet.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * _MAX_MESSAGE)
        store = cls(*(owner.add(move_up(end.detach())) for end in (inlet, outlet)))
        _send(store.inlet, fds)
        return store

    @staticmethod
    def has_room_for(note: bytes) -> bool:
        """Whether the note would be stored whole, beside the names of any descriptors."""
        return len(note) <= _MAX_MESSAGE - _MAX_NAMES

    def replace(self, fds: dict[str, int], note: bytes) -> None:
        """Replace the contents. The new message goes in first, so a kill cannot empty the store."""
        _send(self.inlet, fds, note)
        _close(_receive(self.outlet)[0])

    def open(self) -> tuple[dict[str, int], bytes]:
        """Return copies of the stored descriptors, and the note. The store keeps its contents."""
        fds, note = _receive(self.outlet)
        with contextlib.suppress(BlockingIOError):
            # There is a second message only if the previous recorder died inside `replace`.
            newer = _receive(self.outlet)
            _close(fds)
            fds, note = newer
        _send(self.inlet, fds, note)
        return fds, note

    def hand_back(self, fds: dict[str, int]) -> None:
        """Send descriptors to the process that created the store, and close them here."""
        _send(self.outlet, fds)
        _close(fds)

    def collect(self) -> dict[str, int]:
        """Receive the descriptors that were sent with `hand_back`."""
        return _receive(self.inlet)[0]


@contextlib.contextmanager
def _as_socket(fd: int) -> Iterator[socket.socket]:
    """Use a descriptor as a non-blocking socket, without closing it afterwards."""
    end = socket.socket(fileno=fd)
    try:
        end.setblocking(False)
        yield end
    finally:
        end.detach()


def _send(fd: int, fds: dict[str, int], note: bytes = b"") -> None:
    names = ",".join(fds).encode() + b"\n"
    # A note that is too long is left out, since the descriptors matter more.
    fits = len(names) + len(note) <= _MAX_MESSAGE
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds.values()))]
    with _as_socket(fd) as end:
        end.sendmsg([names, note if fits else b""], rights if fds else [])


def _receive(fd: int) -> tuple[dict[str, int], bytes]:
    with _as_socket(fd) as end:
        message, ancillary, _, _ = end.recvmsg(_MAX_MESSAGE, socket.CMSG_LEN(_MAX_FDS * _FD_BYTES))
    # Descriptors are the only ancillary data that is ever sent.
    fds = array.array("i", b"".join(data for _, _, data in ancillary))
    for each in fds:
        os.set_inheritable(each, False)
    names, _, note = message.partition(b"\n")
    return dict(zip(names.decode().split(","), fds, strict=False)), note


def _close(fds: dict[str, int]) -> None:
    for fd in fds.values():
        os.close(fd)
