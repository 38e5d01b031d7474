"""Starts a session's recorder under its guard, and keeps output flowing if both are killed."""

import os
import sys
import threading
from collections.abc import Callable

from ...._config import notices
from ...._journal import messages
from ...._os import fd_store, fds, guard, signals, system
from ...._os.detach import python_command
from ...._os.waiting import wait
from ...._store import paths
from ...._store.errors import ConsoleLogError
from ...events import SETUP_VARIABLE, Setup, StopLogs
from .channel import Channel

_MAIN = "ipy_consolelog._session.recorder.main"


class RecorderProcess:
    def __init__(self, setup: Setup, lent: dict[str, int], *, waits: bool) -> None:
        """`lent` are descriptors for the recorder, which the caller may close afterwards.

        Unless it `waits` for the recorder to start, output waits in the pipes until it has.
        """
        self.aliases: dict[str, int] = {}
        self._log_id = setup.log.id
        self._on_loss: Callable[[], None] = lambda: None
        self._giving_up = threading.Lock()  # Never released: the first to notice does it.
        self._lasting, self._private, theirs = (
            fds.OwnedDescriptors(),
            fds.OwnedDescriptors(),
            fds.OwnedDescriptors(),
        )
        self._store: fd_store.DescriptorStore | None = None
        self._stop_listening: Callable[[], None] = lambda: None
        try:
            self.channel = Channel(self._lasting, self._private, theirs)
            self._start(setup, lent, theirs)
            if waits:
                self._wait_until_ready()
        except BaseException:
            theirs.close()
            self.close()
            raise

    def watch(self, on_loss: Callable[[], None]) -> None:
        """`on_loss` may be called at any moment from now on, this one included."""
        self._on_loss = on_loss
        self.channel.on_recorder_lost = self._give_up
        self._stop_listening = signals.notify_when_closed(self._lifeline, self._give_up)
        if system.CAN_GUARD:  # Otherwise nobody holds the lifeline, and only the channel can tell.
            self._give_up()

    def leave_to_parent(self) -> None:
        """In a forked child, which only sends."""
        self.channel.adopt()
        self._private.close()
        self._stop_listening()

    def close(self) -> None:
        self._private.close()
        self._stop_listening()
        self._lasting.close()

    def _start(self, setup: Setup, lent: dict[str, int], theirs: fds.OwnedDescriptors) -> None:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise ConsoleLogError("this program has no Python interpreter to run a recorder with")
        # Only the guard and the recorder hold the other end, and neither writes to it.
        self._lifeline, lifeline_inlet = self._private.pipe(writer=theirs)
        if system.CAN_GUARD:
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

    def _wait_until_ready(self) -> None:
        try:
            self.channel.wait_for_start()
            if self.channel.why_not_started:
                raise ConsoleLogError(self.channel.why_not_started)
        except BaseException:
            self._call_off()
            raise
        if self._store:
            self.aliases = self._store.collect()

    def _call_off(self) -> None:
        self.channel.event(StopLogs(ids=[self._log_id]))  # It may start yet.

    def _give_up(self) -> None:
        if has_gone := self._lifeline in self._private and wait(0, [self._lifeline]):
            self.channel.wait_for_start()  # At once, and it tells whether there was one.
        why_not_started = self.channel.why_not_started
        if not (has_gone or why_not_started) or not self._giving_up.acquire(blocking=False):
            return
        self._keep_output_flowing()
        if why_not_started:
            self._call_off()
        self._private.close()
        self._on_loss()
        notices.warn(
            f"not recording: {why_not_started}."
            if why_not_started
            else "recording has stopped: the recorder and its guard were killed. "
            "Start it again to go on in a new log."
        )

    @notices.never_raises
    def _keep_output_flowing(self) -> None:
        """Running children still write to the relays."""
        held = self._store.open()[0] if self._store else {}
        for name, source in held.items():
            if f"{name} sink" in held:
                guard.leave_cat(source, held[f"{name} sink"])
        for fd in held.values():
            os.close(fd)
