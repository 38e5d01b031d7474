"""What `restore` and `export` need from whoever runs them, and how both open a session."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from .._os import process
from .._store.errors import ConsoleLogError
from .._store.outputs.building import Json
from .._store.outputs.index import ExecutionIndex, open_index
from .._store.runs import liveness
from .._store.runs.records import Record

_RECORDER_DELAY = 3.0  # Seconds to wait for a recorder to write what it has been sent.
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Command:
    """One invocation of `restore` or `export`, from a shell or from the magic."""

    say: Callable[[str], None]
    # This brings the saved forms of our live views up to date, as the server does at a page's save.
    refresh_views: Callable[[list[Json]], list[Json]]
    request: str | None = None  # The kernel's request that runs the magic.
    session_id: str | None = None  # The session that records that request.

    def wait_for_own_session(self) -> None:
        """In the magic, wait until this cell's start is stored, and so all that came before it."""
        record = liveness.load(self.session_id) if self.session_id else None
        if record is None:
            return
        index, deadline = ExecutionIndex(record.id), time.monotonic() + _RECORDER_DELAY
        while time.monotonic() < deadline:
            with contextlib.suppress(FileNotFoundError):
                index.refresh(record)
            if any(each.request == self.request for each in index.executions):
                return
            time.sleep(_POLL_SECONDS)


def open_session(command: Command, record: Record) -> ExecutionIndex:
    wait_for_last_outputs(record)
    index = open_index(record)
    if index.trouble and not index.executions:
        raise ConsoleLogError(index.trouble)
    if index.trouble:
        command.say(index.trouble)
    return index


def wait_for_last_outputs(record: Record) -> None:
    """A recorder writes its last outputs just after its kernel has exited, and then exits too."""
    deadline = (record.ended or time.time()) + _RECORDER_DELAY
    while time.time() < deadline and process.is_running(record.recorder):
        if process.is_running(record.process) is not False:
            return
        time.sleep(_POLL_SECONDS)
