"""In a spawned worker, or a forkserver's: accepts the invitation that workers.py has sent."""

import os
from contextlib import ExitStack
from functools import partial

from ..._os import devices, fds, worker_fds
from ..._os.process import CAN_FORK
from ..._os.quick_pipe import FAR_DESCRIPTOR
from . import parent_recorder
from .patches.import_hook import Listeners, when_imported
from .patches.pickling import teach_cloudpickle
from .patches.spawned_workers import MODULE, SpawnedWorkers
from .patches.stdlib import follow_secrets
from .patches.streams import StreamTaps
from .transport.channel import WorkerChannel


def join(
    log: parent_recorder.LogName,
    channel_ends: list[object],
    relays: dict[int, tuple[object, list[str]]],
    known_relays: str | None,
) -> None:
    parent_recorder.joined_log = log
    for fd, (relay, stands_for) in relays.items():
        _use_relay(fd, worker_fds.unwrap(relay, FAR_DESCRIPTOR), stands_for)
    if known_relays:
        os.environ[parent_recorder.VARIABLE] = known_relays
    kept = ExitStack()  # Never undone: the taps last as long as the worker.
    channel = _open_channel(channel_ends) if channel_ends else None
    listeners: Listeners = {MODULE: partial(SpawnedWorkers(lambda: log, channel).invite, kept)}
    if channel:
        StreamTaps(kept, channel, None)
        follow_secrets(kept, channel)
        listeners["cloudpickle"] = partial(teach_cloudpickle, kept)
    when_imported(kept, listeners)


def _use_relay(fd: int, relay: int, stands_for: list[str]) -> None:
    """Only if what is written is then shown where it would have been."""
    if devices.identify(fd) in stands_for:
        os.dup2(relay, fd)
    os.close(relay)


def _open_channel(channel_ends: list[object]) -> WorkerChannel:
    owned = fds.OwnedDescriptors()
    ends = [owned.add(worker_fds.unwrap(end, FAR_DESCRIPTOR)) for end in channel_ends]
    channel = WorkerChannel(owned, ends)
    if CAN_FORK:
        os.register_at_fork(after_in_child=channel.adopt)
    return channel
