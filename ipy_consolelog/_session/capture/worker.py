"""Runs in a worker that `multiprocessing` has spawned, and leads its output to the parent's log.

The invitation that `patches.spawned_workers` sends calls `join` by name, with keywords. A session
that was started before an upgrade still does so, so those names must not change.
"""

import os
from contextlib import ExitStack
from functools import partial

from ..._os import devices, fds
from ..._os.process import CAN_FORK
from ..._os.quick_pipe import HIGH_DESCRIPTOR
from . import parent_recorder
from .patches.import_hook import Listeners, when_imported
from .patches.pickling import teach_cloudpickle
from .patches.spawned_workers import SPAWN_MODULE, SpawnedWorkers
from .patches.stdlib import follow_secrets
from .patches.streams import StreamTaps
from .transport.channel import WorkerChannel


def join(
    log: parent_recorder.LogName,
    channel_ends: list[object],
    relays: dict[int, tuple[object, list[str]]],
    known_relays: str | None,
) -> None:
    """Install the patches that a worker needs.

    - `channel_ends`: the descriptors of the parent's channel, if the worker is to send its text
      there.
    - `relays`: for descriptors 1 and 2, the parent's relay, and the identities of what it stands in
      for.
    - `known_relays`: the parent's value of `parent_recorder.VARIABLE`.
    """
    parent_recorder.joined_log = log
    for fd, (relay, stands_for) in relays.items():
        _use_relay(fd, fds.unwrap_in_worker(relay, HIGH_DESCRIPTOR), stands_for)
    if known_relays:
        os.environ[parent_recorder.VARIABLE] = known_relays
    undo = ExitStack()  # This is never closed, since the patches last as long as the worker.
    channel = _open_channel(channel_ends) if channel_ends else None
    listeners: Listeners = {
        SPAWN_MODULE: partial(SpawnedWorkers(lambda: log, channel).invite, undo)
    }
    if channel:
        StreamTaps(undo, channel, None)
        follow_secrets(undo, channel)
        listeners["cloudpickle"] = partial(teach_cloudpickle, undo)
    when_imported(undo, listeners)


def _use_relay(fd: int, relay: int, stands_for: list[str]) -> None:
    """Point `fd` at the relay, but only if its text is then still shown in the same place."""
    if devices.identify(fd) in stands_for:
        os.dup2(relay, fd)
    os.close(relay)


def _open_channel(channel_ends: list[object]) -> WorkerChannel:
    owned = fds.OwnedDescriptors()
    ends = [owned.add(fds.unwrap_in_worker(end, HIGH_DESCRIPTOR)) for end in channel_ends]
    channel = WorkerChannel(owned, ends)
    if CAN_FORK:
        os.register_at_fork(after_in_child=channel.use_current_pid)
    return channel
