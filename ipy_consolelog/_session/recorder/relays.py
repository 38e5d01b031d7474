"""The descriptors of a session's recorder: its relays, its replies, and its copy in the vault."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator

from ..._os.fd_store import Vault
from ..._os.waiting import wait
from .crash_report import condense
from .lane import LaneReader
from .relay import Relay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CRASH_REPORT_SECONDS = 0.5


class Plumbing:
    def __init__(self, spec: dict[str, Any], *, is_successor: bool) -> None:
        self._replies: int = spec["replies"]
        self._vault = Vault.from_fds(spec["vault"]) if spec["vault"] else None
        self._fds, self.notes = self._vault.open() if self._vault else ({}, {})
        self._faults = self._fds.get("faults")
        self.lane = LaneReader(self._fds["lane"]) if "lane" in self._fds else None
        self._fault_output = b""
        self._fault_due = 0.0
        self._barriers: list[tuple[int, list[tuple[Relay, int]]]] = []
        self.relays = {
            name: self._make_relay(name, spec) for name in ("out", "err") if name in self._fds
        }
        if sys.platform != "win32":
            os.set_blocking(self._replies, False)
        if self._vault and not is_successor:
            self._vault.hand_back(self._open_aliases(spec["ptys"]))

    def _make_relay(self, name: str, spec: dict[str, Any]) -> Relay:
        source, sink = self._fds[name], self._fds[f"{name} sink"]
        if not os.isatty(source):
            return Relay(name, source, sink, into_kernel=spec["kernel_reads_descriptors"])
        from .terminal_relay import TerminalRelay

        return TerminalRelay(name, source, sink, spec["record"]["pid"])

    @staticmethod
    def _open_aliases(ptys: dict[str, str]) -> dict[str, int]:
        aliases = {}
        for name, path in ptys.items():
            from .terminal_relay import open_as_dev_tty

            with contextlib.suppress(OSError):  # The session then uses the pty's own name.
                aliases[name] = open_as_dev_tty(path)
        return aliases

    def wait(self, timeout: float, others: list[int | None]) -> set[int]:
        relays = self.relays.values()
        read = [fd for fd in (*others, self._faults) if fd is not None]
        read += (relay.source for relay in relays if relay.wants_input)
        write = [relay.sink for relay in relays if relay.pending]
        # macOS reports nothing for a descriptor with no events asked; there a write finds out.
        idle = [relay.sink for relay in relays if not relay.pending]
        ready = wait(timeout, read, write, hang_up=idle)
        for relay in relays:
            relay.sink_broken |= relay.sink in idle and relay.sink in ready
        return ready

    def pump(self, ready: set[int]) -> None:
        for relay in self.relays.values():
            if relay.sink_broken:
                relay.drain()
            elif relay.source in ready:
                relay.pump()
            else:
                relay.forward()
        if self._faults in ready:
            self._read_faults()

    def drain(self) -> None:
        for relay in self.relays.values():
            relay.drain()
        self._read_faults()
        self._fault_due = 0.0

    def take_captured(self) -> Iterator[tuple[str, str, bytes, bool]]:
        """What each descriptor has received: its name, its kind, the bytes, and if it is a pty."""
        for name, relay in self.relays.items():
            if data := relay.take_captured():
                yield name, relay.kind, data, relay.is_terminal
        if self._fault_output and time.monotonic() >= self._fault_due:
            data, self._fault_output = self._fault_output, b""
            yield "faults", "exc", condense(data), False

    def _read_faults(self) -> None:
        while self._faults is not None and wait(0, [self._faults]):
            data = os.read(self._faults, 1 << 16)
            if not self._fault_output:  # A report comes in many small writes.
                self._fault_due = time.monotonic() + _CRASH_REPORT_SECONDS
            self._fault_output += data
            if not data:
                self._faults = None

    @property
    def attention_interval(self) -> float:
        return min((each.attention_interval or 1.0 for each in self.relays.values()), default=1.0)

    def attend(self) -> None:
        for relay in self.relays.values():
            relay.attend()
        if self._barriers:
            self.reply()  # We are alive, and the wait is for the user's terminal.

    @property
    def has_finished_relay(self) -> bool:
        return any(relay.is_done for relay in self.relays.values())

    @property
    def has_broken_relay(self) -> bool:
        return any(relay.sink_broken for relay in self.relays.values())

    def close_finished_relays(self) -> None:
        done = {name: relay for name, relay in self.relays.items() if relay.is_done}
        for name in done:
            del self.relays[name], self._fds[name], self._fds[f"{name} sink"]
        self.note()
        for relay in done.values():
            relay.close()

    def add_barrier(self, serial: int) -> None:
        """Answer once all that has been read so far has been shown."""
        goals = [(relay, relay.passed_on + len(relay.pending)) for relay in self.relays.values()]
        self._barriers.append((serial, goals))
        self.answer_barriers()

    def answer_barriers(self) -> None:
        while self._barriers:
            serial, goals = self._barriers[0]
            if any(relay.passed_on < goal and relay.is_worth_waiting_for for relay, goal in goals):
                return
            del self._barriers[0]
            for relay in self.relays.values():
                relay.attend()
            self.reply(barrier=serial)

    def reply(self, **fields: object) -> None:
        with contextlib.suppress(OSError):  # The session has gone, or has stopped listening.
            os.write(self._replies, json.dumps(fields).encode() + b"\n")

    def show_notice(self, message: str) -> None:
        """Show a warning now if we can reach the user's stderr, or else through the session."""
        fd = self._fds.get("notices")
        if fd is None or not wait(0, write=[fd]):
            self.reply(notice=message[:400])
            return
        with contextlib.suppress(OSError):
            os.write(fd, f"ipy_consolelog: {message}\n".encode(errors="replace"))

    def close_notices(self) -> None:
        """Holding the user's stderr open would keep its reader waiting."""
        if (fd := self._fds.pop("notices", None)) is not None:
            self.note()
            os.close(fd)

    def note(self, **notes: object) -> None:
        """Leave something for a successor, along with the descriptors that are still open."""
        self.notes.update(notes)
        if self._vault:
            with contextlib.suppress(OSError):
                self._vault.replace(self._fds, self.notes)
