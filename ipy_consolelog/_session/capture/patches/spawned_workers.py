"""Leads the output of workers that `multiprocessing` starts by spawn or forkserver to our log.

Unlike a forked child, such a worker has none of our taps, and a forkserver's has the descriptors
that the server began with. So an invitation is added to the data that each worker is sent first.
Unpickling that runs `worker.join`, before any code of the program's.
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

MODULE = "multiprocessing.spawn"
_PACKAGES = __file__.rsplit(os.sep, __name__.count(".") + 1)[0]
# Source, since the worker has yet to get our `sys.path`, and may be a Python that lacks us.
_JOIN = """
import contextlib, sys
sys.path.append(packages)
with contextlib.suppress(Exception):
    from ipy_consolelog._session.capture.worker import join
    join(**arguments)
sys.path.pop()
"""
# For each terminal or pipe of the program's, every relay that has stood in front of it.
_relays: dict[str, list[str]] = {}


class SpawnedWorkers:
    def __init__(
        self,
        find_log: Callable[[], parent_recorder.LogName],
        channel: Channel | None,
        descriptors: Redirection | None = None,
    ) -> None:
        """`channel` is for workers whose descriptors would not lead to the log."""
        self._find_log = find_log
        self._channel = channel
        self._stands_for: dict[int, list[str]] = {}  # The last is the descriptor's own name.
        for fd in (1, 2):
            if descriptors and (original := descriptors.original(fd)):
                behind = devices.identify(original)
                _relays.setdefault(behind, []).append(devices.identify(fd))
                self._stands_for[fd] = [behind, *_relays[behind]]

    def invite(self, undo: ExitStack, spawn: ModuleType) -> None:
        if spawn.__name__ != MODULE:  # torch has an unrelated module whose name ends so.
            return
        get_data = spawn.get_preparation_data

        def get_preparation_data(*args: Any, **kwargs: Any) -> Any:
            return get_data(*args, **kwargs) | {"ipy_consolelog": _Invitation(self)}

        patch(undo, spawn, "get_preparation_data", get_preparation_data)

    def arguments(self, hand_over: Callable[[int], object]) -> dict[str, object]:
        """Those of `worker.join`."""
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
    def __init__(self, workers: SpawnedWorkers) -> None:
        self._workers = workers
        # Copies, since another thread may stop the recording before the worker has started.
        self._copies = fds.OwnedDescriptors()
        weakref.finalize(self, self._copies.close)

    def __reduce__(self) -> tuple[Any, ...]:
        with ignoring(Exception):  # The recording has stopped, or there are no descriptors left.
            arguments = self._workers.arguments(self._hand_over)
            return exec, (_JOIN, {"packages": _PACKAGES, "arguments": arguments})
        return int, ()

    def _hand_over(self, fd: int) -> object:
        from ...._os import worker_fds

        return worker_fds.wrap(self._copies.add(fds.duplicate(fd)))
