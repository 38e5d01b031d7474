"""The `Log` that a recorded process gets of itself, as from `current()`."""

from typing import Any

from ..._store.queries.log import Line, Log
from ..events import RecordWanted
from .patches.streams import flush_streams
from .transport.channel import Channel


class OwnLog(Log):
    """This process's own log. Reading it first waits until what has just been printed is in it."""

    def __init__(self, path: str, id: str, channel: Channel) -> None:
        super().__init__(path, id)
        self._channel = channel

    def read(self, *, inputs: bool = False) -> str:
        self._catch_up()
        return super().read(inputs=inputs)

    def tail(self, n: int = 10, *, inputs: bool = False) -> list[Line]:
        self._catch_up()
        return super().tail(n, inputs=inputs)

    def info(self) -> dict[str, Any]:
        self._channel.barrier(RecordWanted(), settle=True)
        return super().info()

    def __reduce__(self) -> tuple[type[Log], tuple[str, str | None]]:
        return Log, (str(self.path), self.id)

    def _catch_up(self) -> None:
        if self._channel.can_hear_recorder:
            flush_streams()
            self._channel.barrier(settle=True)
