"""Starts a session's recorder under its guard, and keeps output flowing if both are killed."""

import os
import sys
import threading
from collections.abc import Callable

from ..._journal import messages
from ..._os import fd_store, fds, guard, signals
from ..._os.detach import python_command
from ..._os.waiting import wait
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._user import notices
from ..events import SETUP_VARIABLE, Setup, StopLogs
from .channel import Channel

_MAIN = "ipy_consolelog._session.recorder.main"
_START_SECONDS = 20.0


class RecorderProcess:
    def __init__(self, setup: Setup, lent: dict[str, int], on_loss: Callable[[], None]) -> None:
        """`lent` are descriptors for the recorder, which the caller may close afterwards."""
        self._on_loss = on_loss
        self._giving_up = threading.Lock()  # Never released: the first to notice does it.
        self._lasting, self._private, theirs = fds.Owned(), fds.Owned(), fds.Owned()
        self._store: fd_store.DescriptorStore | None = None
        self._stop_listening: Callable[[], None] = lambda: None
        try:
            self.channel = Channel(self._lasting, self._private, theirs)
            self._start(setup, lent, theirs)
            self._wait_until_ready(setup.log.id)
            self.aliases: dict[str, int] = self._store.collect() if self._store else {}
            self.channel.on_recorder_lost = self._give_up
            self._stop_listening = signals.notify_when_closed(self._lifeline, self._give_up)
        except BaseException:
            theirs.close()
            self.close()
            raise

    def leave_to_parent(self) -> None:
        """In a forked child, which only sends."""
        self.channel.adopt()
        self._private.close()
        self._stop_listening()

    def close(self) -> None:
        self._private.close()
        self._stop_listening()
        self._lasting.close()

    def _start(self, setup: Setup, lent: dict[str, int], theirs: fds.Owned) -> None:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise ConsoleLogError("this program has no Python interpreter to run a recorder with")
        # Only the guard and the recorder hold the other end, and neither writes to it.
        self._lifeline, lifeline_inlet = self._private.pipe(writer=theirs)
        if guard.IS_AVAILABLE:
            # Holding the channel's outlet too means that no write to it raises SIGPIPE.
            self._lasting.add(fds.duplicate(self.channel.outlet))
            self._store = fd_store.DescriptorStore.create(self._private, lent)
            setup = messages.replace(setup, store=[self._store.inlet, self._store.outlet])
        paths.state_home()  # Makes a relative one absolute, since recorders run in the root folder.
        guard.start(
            python_command(_MAIN, stdlib_only=True),
            {**os.environ, SETUP_VARIABLE: messages.encode(setup).decode()},
            self.channel.outlet,
            self.channel.reply_inlet,
            lifeline_inlet,
            *setup.store or (),
        )
        theirs.close()

    def _wait_until_ready(self, log_id: str) -> None:
        try:
            if not wait(_START_SECONDS, [self.channel.replies]):
                raise ConsoleLogError(f"the recorder did not start in {_START_SECONDS:g} s")
            if not os.read(self.channel.replies, 1 << 16):
                raise ConsoleLogError(f"the recorder could not be run with {sys.executable}")
        except BaseException:
            self.channel.event(StopLogs(ids=[log_id]))  # It may start yet.
            raise

    def _give_up(self) -> None:
        is_lost = self._lifeline in self._private and wait(0, [self._lifeline])
        if not is_lost or not self._giving_up.acquire(blocking=False):
            return
        self._keep_output_flowing()
        self._private.close()
        self._on_loss()
        notices.warn(
            "recording has stopped: the recorder and its guard were killed. "
            "Start it again to go on in a new log."
        )

    @notices.harmless
    def _keep_output_flowing(self) -> None:
        """Running children still write to the relays."""
        held = self._store.open()[0] if self._store else {}
        for name in held.keys() & {"out", "err"}:
            guard.leave_cat(held[name], held[f"{name} sink"])
        for fd in held.values():
            os.close(fd)
