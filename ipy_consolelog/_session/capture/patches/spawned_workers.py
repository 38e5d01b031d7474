"""Leads the output of workers that `multiprocessing` starts by spawn or forkserver to the log.

Unlike a forked child, such a worker has none of our patches. A forkserver's worker also has the
descriptors that the forkserver began with, which may not be the current ones. So an invitation is
added to the first data that each worker is sent. Unpickling the invitation calls
`capture.worker.join`, before any of the program's code runs.
"""

import os
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from ...._config.patching import patch
from ...._os import devices, fds
from ...._os.interruptions import ignoring
from .. import parent_recorder
from ..transport.channel import Channel
from ..transport.redirection import Redirection

SPAWN_MODULE = "multiprocessing.spawn"
_IMPORT_ROOT = __file__.rsplit(os.sep, __name__.count(".") + 1)[0]
# The invitation is source code, since the worker has yet to get its parent's `sys.path`, and may
# run a Python that lacks this package.
_JOIN_SOURCE = """
import contextlib, sys
sys.path.append(packages)
with contextlib.suppress(Exception):
    from ipy_consolelog._session.capture.worker import join
    join(**arguments)
sys.path.pop()
"""
# By the identity of a terminal or pipe: the identity of every relay that has stood in for it.
_relays: dict[str, list[str]] = {}


class SpawnedWorkers:
    """Invites each worker that this process spawns to write to this process's log."""

    def __init__(
        self,
        find_log: Callable[[], parent_recorder.LogName],
        channel: Channel | None,
        descriptors: Redirection | None = None,
    ) -> None:
        """Give a `channel` only if the workers' descriptors would not lead to the log."""
        self._find_log = find_log
        self._channel = channel
        # By descriptor: the identities of the original, of earlier relays, and last of the current
        # relay.
        self._stands_for: dict[int, list[str]] = {}
        for fd in (1, 2):
            if descriptors and (original := descriptors.original(fd)):
                original_identity = devices.identify(original)
                _relays.setdefault(original_identity, []).append(devices.identify(fd))
                self._stands_for[fd] = [original_identity, *_relays[original_identity]]

    def invite(self, undo: ExitStack, spawn: ModuleType) -> None:
        """Patch `multiprocessing.spawn` so that it sends each worker an invitation."""
        if (
            spawn.__name__ != SPAWN_MODULE
        ):  # `torch.multiprocessing.spawn` matches too, and is unrelated.
            return
        get_data = spawn.get_preparation_data

        def get_preparation_data(*args: Any, **kwargs: Any) -> Any:
            return get_data(*args, **kwargs) | {"ipy_consolelog": _Invitation(self)}

        patch(undo, spawn, "get_preparation_data", get_preparation_data)

    def arguments(self, hand_over: Callable[[int], object]) -> dict[str, object]:
        """The arguments of `worker.join`. `hand_over` makes a descriptor picklable."""
        return {
            "log": self._find_log(),
            "channel_ends": [hand_over(fd) for fd in self._channel.ends] if self._channel else [],
            "relays": {
                fd: (hand_over(fd), names[:-1])
                for fd, names in self._stands_for.items()
                if devices.identify(fd) == names[-1]  # Otherwise the program has redirected it.
            },
            "known_relays": os.environ.get(parent_recorder.VARIABLE),
        }


class _Invitation:
    """An object that calls `worker.join` when it is unpickled."""

    def __init__(self, workers: SpawnedWorkers) -> None:
        self._workers = workers
        # The descriptors are copied, since another thread may stop the recording before the worker
        # has started.
        self._copies = fds.OwnedDescriptors()
        weakref.finalize(self, self._copies.close)

    def __reduce__(self) -> tuple[Any, ...]:
        with ignoring(Exception):  # The recording has stopped, or there are no descriptors left.
            arguments = self._workers.arguments(self._hand_over)
            return exec, (_JOIN_SOURCE, {"packages": _IMPORT_ROOT, "arguments": arguments})
        return int, ()

    def _hand_over(self, fd: int) -> object:

        return fds.wrap_for_worker(self._copies.add(fds.duplicate(fd)))
