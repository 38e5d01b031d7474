"""What the state folder keeps about a run's notifications. None of it is secret.

A request is a file, so that it reaches a recorder on any host that shares the state folder. Each
delivery is a file named after its occasion. Creating that file is what entitles a sender to send.
"""

from __future__ import annotations

import contextlib
import json
import os
import time

from .._store import paths
from .._store.files import read_whole, write_whole
from .._store.struct import Struct

_REQUEST = "request"
_DELIVERY_SUFFIX = ".delivery"


class NotificationRequest(Struct):
    """The user has asked to be told when the run's present work ends, however short it is."""

    time: float
    # True if `%consolelog notify` stood in a cell with no other work. If no cell was queued with
    # that one, the request is kept for the next batch, since the work has not begun yet.
    is_whole_cell: bool = False


class Delivery(Struct):
    """One notification that a sender has taken on."""

    title: str
    time: float
    is_finished: bool = False  # False while it is being sent, and if its sender was killed.
    failure: str = ""


def save_request(run_id: str, *, is_whole_cell: bool = False) -> None:
    _write(run_id, _REQUEST, NotificationRequest(time.time(), is_whole_cell))


def load_request(run_id: str) -> NotificationRequest | None:
    # NFS caches that a name was absent, but checks again when the folder is listed.
    with contextlib.suppress(OSError, ValueError, TypeError):
        if _REQUEST in os.listdir(paths.notifications_folder(run_id)):
            return NotificationRequest(**json.loads(read_whole(_path(run_id, _REQUEST))))
    return None


def delete_request(run_id: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_path(run_id, _REQUEST))


def claim_delivery(run_id: str, key: str, title: str) -> bool:
    """Whether the caller is the first to take on this occasion."""
    try:
        _write(run_id, key + _DELIVERY_SUFFIX, Delivery(title, time.time()), exclusive=True)
    except OSError:
        # A full disk may be the very reason why the run has died, so the user is told regardless.
        return not os.path.exists(_path(run_id, key + _DELIVERY_SUFFIX))
    return True


def finish_delivery(run_id: str, key: str, title: str, failure: str) -> None:
    with contextlib.suppress(OSError):
        _write(run_id, key + _DELIVERY_SUFFIX, Delivery(title, time.time(), True, failure))


def latest_delivery(run_id: str) -> Delivery | None:
    deliveries = []
    with contextlib.suppress(OSError):
        for name in os.listdir(paths.notifications_folder(run_id)):
            if name.endswith(_DELIVERY_SUFFIX):
                with contextlib.suppress(OSError, ValueError, TypeError):
                    deliveries.append(Delivery(**json.loads(read_whole(_path(run_id, name)))))
    return max(deliveries, key=lambda each: each.time, default=None)


def _write(run_id: str, name: str, content: object, *, exclusive: bool = False) -> None:
    paths.make_private_folder(paths.notifications_folder(run_id))
    write_whole(_path(run_id, name), json.dumps(vars(content)).encode(), exclusive=exclusive)


def _path(run_id: str, name: str) -> str:
    return os.path.join(paths.notifications_folder(run_id), name)
