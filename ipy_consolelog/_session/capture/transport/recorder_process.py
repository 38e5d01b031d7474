"""Starts a session's recorder under its guard, and keeps output flowing if both are killed."""

import os
import sys
import threading
from collections.abc import Callable

from ...._config import notices
from ...._journal import messages
from ...._os import fd_store, fds, guard, signals, system
from ...._os.daemons import python_command
from ...._os.fds import wait
from ...._store import paths
from ...._store.errors import ConsoleLogError
from ...events import SETUP_VARIABLE, Setup, StopLogs
from .channel import Channel

_MAIN = "ipy_consolelog._session.recorder.main"


class RecorderProcess:
    """The session's handle on its recorder and guard, and the channel to them."""

    def __init__(self, setup: Setup, recorder_fds: dict[str, int], *, waits: bool) -> None:
        """Start the recorder, and pass it `recorder_fds`. The caller may close those afterwards.

        If `waits` is false, this returns at once, and output stays in the pipes until the recorder
        has started.
        """
        # By relay: a descriptor for its pty that the recorder has opened under the name /dev/tty.
        self.aliases: dict[str, int] = {}
        self._log_id = setup.log.id
        self._on_loss: Callable[[], None] = lambda: None
        # This is never released, so only the first caller to notice the loss acts on it.
        self._stopping = threading.Lock()
        self._shared_with_forks = fds.OwnedDescriptors()
        self._private = fds.OwnedDescriptors()
        for_recorder = fds.OwnedDescriptors()
        self._store: fd_store.DescriptorStore | None = None
        self._stop_listening: Callable[[], None] = lambda: None
        try:
            self.channel = Channel(self._shared_with_forks, self._private, for_recorder)
            self._start(setup, recorder_fds, for_recorder)
            if waits:
                self._wait_until_ready()
        except BaseException:
            for_recorder.close()
            self.close()
            raise

    def watch(self, on_loss: Callable[[], None]) -> None:
        """Have `on_loss` called if the recorder is lost for good, which may be during this call."""
        self._on_loss = on_loss
        self.channel.on_recorder_lost = self._stop_if_lost
        self._stop_listening = signals.notify_when_closed(self._lifeline, self._stop_if_lost)
        # The recorder may be lost already. Without a guard no process has the lifeline open, so
        # only the channel can tell.
        if system.CAN_GUARD:
            self._stop_if_lost()

    def leave_to_parent(self) -> None:
        """Call this in a forked child, which only sends and must not read its parent's replies."""
        self.channel.use_current_pid()
        self._private.close()
        self._stop_listening()

    def close(self) -> None:
        self._private.close()
        self._stop_listening()
        self._shared_with_forks.close()

    def _start(
        self, setup: Setup, recorder_fds: dict[str, int], for_recorder: fds.OwnedDescriptors
    ) -> None:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise ConsoleLogError("this program has no Python interpreter to run a recorder with")
        # The lifeline is a pipe that nothing writes to. Only the guard and the recorder have its
        # writing end, so it ends when both have gone.
        self._lifeline, lifeline_write_end = self._private.pipe(writer=for_recorder)
        if system.CAN_GUARD:
            self._store = fd_store.DescriptorStore.create(self._private, recorder_fds)
            setup = messages.replace(setup, store=[self._store.inlet, self._store.outlet])
        # This call makes a relative state folder absolute, since recorders run in the root folder.
        paths.state_home()
        guard.start(
            python_command(_MAIN, stdlib_only=True),
            {**os.environ, SETUP_VARIABLE: messages.encode(setup).decode()},
            self.channel.read_end,
            self.channel.reply_write_end,
            lifeline_write_end,
            *setup.store or (),
        )
        for_recorder.close()

    def _wait_until_ready(self) -> None:
        try:
            self.channel.wait_for_start()
            if self.channel.why_not_started:
                raise ConsoleLogError(self.channel.why_not_started)
        except BaseException:
            self._cancel_log()
            raise
        if self._store:
            self.aliases = self._store.collect()

    def _cancel_log(self) -> None:
        # The recorder may still start, too late, and must then end its log.
        self.channel.event(StopLogs(ids=[self._log_id]))

    def _stop_if_lost(self) -> None:
        """Stop recording and warn, if the recorder never started or has gone with its guard."""
        if has_gone := self._lifeline in self._private and wait(0, [self._lifeline]):
            # This returns at once, and finds out whether the recorder had ever started.
            self.channel.wait_for_start()
        why_not_started = self.channel.why_not_started
        if not (has_gone or why_not_started) or not self._stopping.acquire(blocking=False):
            return
        self._keep_output_flowing()
        if why_not_started:
            self._cancel_log()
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
        """Put a `cat` in the place of each relay, since running children still write to them."""
        stored_fds = self._store.open()[0] if self._store else {}
        for name, source in stored_fds.items():
            if f"{name} sink" in stored_fds:
                guard.start_cat(source, stored_fds[f"{name} sink"])
        for fd in stored_fds.values():
            os.close(fd)
