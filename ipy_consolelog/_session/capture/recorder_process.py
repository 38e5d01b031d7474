"""Starts a session's recorder, and sees that there always is one.

A one-line shell loop, the guard, restarts a recorder that is killed. A thread here could not: it
would need the GIL, and would make a single-threaded program unsafe to fork. If the guard is killed
too, a signal wakes the session, which starts both again.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from ..._os import fds
from ..._os.detach import python_command
from ..._os.fd_store import Vault
from ..._os.waiting import wait
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._user import notices
from ..framing import SPEC_VARIABLE
from ..recorder import lane
from .channel import Channel

# In the background, so that the recorder is not the program's child and `os.wait` never sees it.
# It gives up after a hundred kills, or three failures of the recorder's own.
_GUARD = (
    "trap '' HUP INT TERM; "
    '(n=0; again=; until "$@" $again; do n=$((n + ($? > 128 ? 1 : 40))); '
    "[ $n -lt 100 ] || exit; again=again; done) &"
)
_CAT = "exec 3<&0; cat <&3 &"
_START_SECONDS = 20.0
_MAX_REVIVALS = 20


class Link:
    def __init__(self, spec: dict[str, Any], lent: dict[str, int], *, sends_text: bool) -> None:
        """`lent` are descriptors for the recorder, which the caller may close afterwards."""
        self.on_failure: Callable[[], None] = lambda: None
        self._spec = spec
        self._revivals = 0
        self._is_reviving = False
        self._current = fds.Owned()  # Those that belong to one guard's lifetime.
        self._lifeline = -1
        self._lasting = fds.Owned()  # Forked children keep these.
        self._private = fds.Owned()
        self._vault: Vault | None = None
        try:
            self._open_channel(lent, sends_text)
        except BaseException:
            self._let_go()
            self._lasting.close()
            raise
        try:
            self._start(is_successor=False)
            self.aliases: dict[str, int] = self._vault.collect() if self._vault else {}
            self._listen_for_loss()
        except BaseException:
            self.channel.event("stop", ids=[spec["record"]["id"]])  # It may have started.
            self.close()
            raise

    def _open_channel(self, lent: dict[str, int], sends_text: bool) -> None:
        # Holding the reading end too means no SIGPIPE, and no loss, between two recorders. On
        # Windows it would only make a write to a dead recorder block.
        outlet_owner = self._private if sys.platform == "win32" else self._lasting
        self._channel_outlet, inlet = outlet_owner.pipe(writer=self._lasting)
        lane_writer = None
        if sends_text and lane.is_available():
            with contextlib.suppress(OSError):  # A sandbox may forbid it; the pipe is only slower.
                memory = self._lasting.add(fds.move_up(lane.create()))
                lane_writer, lent = lane.LaneWriter(memory), {**lent, "lane": memory}
        self.channel = Channel(self._lasting, inlet, lane_writer)
        self.channel.on_recorder_lost = self._revive
        if sys.platform != "win32":
            self._vault = Vault.create(lambda fd: self._private.add(fds.move_up(fd)))
            self._vault.deposit(lent, {})

    def leave_to_parent(self) -> None:
        """In a forked child, which only sends."""
        self.channel.adopt()
        self._let_go()

    def close(self) -> None:
        self._let_go()
        self.channel.leave_lane()
        self._lasting.close()

    def _let_go(self) -> None:
        self._current.close()
        if self._vault:
            self._vault.detach()
        self._private.close()
        if sys.platform == "linux" and signal.getsignal(signal.SIGURG) == self._on_signal:
            with contextlib.suppress(ValueError):  # Not the main thread: it stays, and is inert.
                signal.signal(signal.SIGURG, signal.SIG_DFL)

    def _start(self, *, is_successor: bool) -> None:
        self._current.close()
        self._current, theirs = fds.Owned(), fds.Owned()
        try:
            replies, reply_inlet = self._current.pipe(writer=theirs)
            self._lifeline, lifeline_inlet = self._current.pipe(writer=theirs)
            self._spawn({**self._spec, "is_successor": is_successor}, reply_inlet, lifeline_inlet)
        finally:
            theirs.close()
        deadline = time.monotonic() + _START_SECONDS
        while not wait(1.0, [replies]):
            if time.monotonic() > deadline:
                raise ConsoleLogError(f"the recorder did not start in {_START_SECONDS:g} s")
        if not os.read(replies, 1 << 16):
            raise ConsoleLogError(f"the recorder could not be run with {sys.executable}")
        if sys.platform != "win32":
            os.set_blocking(replies, False)
        self.channel.listen_on(self._current, replies)

    def _spawn(self, spec: dict[str, Any], replies: int, lifeline: int) -> None:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise ConsoleLogError("this program has no Python interpreter to run a recorder with")
        paths.state_home()
        command = python_command("ipy_consolelog._session.recorder.main", stdlib_only=True)
        if sys.platform == "win32":
            spec |= {"channel": 0, "replies": 1, "vault": None}
            self._process = subprocess.Popen(
                command,
                stdin=self._channel_outlet,
                stdout=replies,
                stderr=subprocess.DEVNULL,
                env={**os.environ, SPEC_VARIABLE: json.dumps(spec)},
                creationflags=subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
            )
            self._private.close()
            return
        assert self._vault
        spec |= {"channel": self._channel_outlet, "replies": replies, "vault": self._vault.fds}
        _run_detached(
            _GUARD,
            *command,
            env={**os.environ, SPEC_VARIABLE: json.dumps(spec)},
            pass_fds=(self._channel_outlet, replies, lifeline, *self._vault.fds),
        )

    def _listen_for_loss(self) -> None:
        """Have the lifeline's closing send SIGURG, which is ignored if nothing handles it."""
        if sys.platform != "linux":
            return
        import fcntl

        with contextlib.suppress(ValueError, OSError):  # Only the main thread may set a handler.
            if signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
                signal.signal(signal.SIGURG, self._on_signal)
            if signal.getsignal(signal.SIGURG) == self._on_signal:
                fcntl.fcntl(self._lifeline, fcntl.F_SETOWN, os.getpid())
                fcntl.fcntl(self._lifeline, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(self._lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def _on_signal(self, *_: object) -> None:
        self._revive()

    def _revive(self) -> None:
        if self._is_reviving or self._lifeline not in self._current:
            return
        self._is_reviving = True
        try:
            if sys.platform != "win32" and not wait(0, [self._lifeline]):
                return
            self._revivals += 1
            if sys.platform == "win32" or self._revivals > _MAX_REVIVALS:
                raise ConsoleLogError("the recorder has died")
            self._start(is_successor=True)
            self._listen_for_loss()
        except (ConsoleLogError, OSError) as error:
            self._current.close()
            self._keep_output_flowing()
            self.on_failure()
            notices.warn(f"recording has stopped: {error}. Start it again to go on in a new log.")
        finally:
            self._is_reviving = False

    @notices.harmless
    def _keep_output_flowing(self) -> None:
        """Running children still write to the relays, so leave a `cat` on each."""
        held = self._vault.open()[0] if self._vault else {}
        for name in held.keys() & {"out", "err"}:
            if os.isatty(held[name]):
                from ..recorder.terminal_relay import set_packet_mode

                set_packet_mode(held[name], on=False)
            os.set_blocking(held[name], True)
            _run_detached(_CAT, stdin=held[name], stdout=held[f"{name} sink"])
        for fd in held.values():
            os.close(fd)


def _run_detached(script: str, *arguments: str, **options: Any) -> None:
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
    command = ["/bin/sh", "-c", script, "consolelog-guard", *arguments]
    subprocess.run(command, cwd="/", start_new_session=True, check=False, **options)
