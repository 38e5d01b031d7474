"""A recorder's ends of its session's descriptors: the relays, crash reports and replies."""

import contextlib
import os
import time

from ..._journal import messages
from ..._os.devices import is_file_or_null
from ..._os.fd_store import DescriptorStore
from ..._os.fds import stop_blocking
from ..._os.waiting import wait
from ..events import Reply, Setup
from .crash_report import condense
from .relay import Relay

_REPLIES = 1
_CRASH_REPORT_SECONDS = 0.5


class Connections:
    """The descriptors that a session has lent to its recorder, and the open barriers."""

    def __init__(self, setup: Setup, *, is_successor: bool) -> None:
        self._store = None
        self._fds: dict[str, int] = {}
        self.note = b""  # What is left for a successor, along with the open descriptors.
        if setup.store:
            self._store = DescriptorStore(*setup.store)
            self._fds, self.note = self._store.open()
        # Whether anyone is likely to read a notice.
        self.has_audience = "notices" not in self._fds or not is_file_or_null(self._fds["notices"])
        self._faults = self._fds.get("faults")
        self._fault_output = b""
        self._fault_due = 0.0
        self._barriers: list[tuple[int, list[tuple[Relay, int]]]] = []
        self.relays = {
            name: self._make_relay(name, setup) for name in self._fds if f"{name} sink" in self._fds
        }
        stop_blocking(_REPLIES)
        if self._store and not is_successor:
            self._store.hand_back(self._open_aliases(setup.ptys))

    def _make_relay(self, name: str, setup: Setup) -> Relay:
        source, sink = self._fds[name], self._fds[f"{name} sink"]
        if name.startswith("child "):  # A server's terminal that stalls must not hold up a cell.
            return Relay(name.removeprefix("child "), source, sink, into_kernel=True)
        if not os.isatty(source):
            return Relay(name, source, sink, into_kernel=setup.kernel_reads_descriptors)
        from .terminal_relay import TerminalRelay

        return TerminalRelay(name, source, sink, setup.log.pid)

    @staticmethod
    def _open_aliases(ptys: dict[str, str]) -> dict[str, int]:
        aliases = {}
        for name, path in ptys.items():
            from ..._os.ptys import open_as_dev_tty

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
            else:
                relay.pump()
        if self._faults in ready:
            self._read_faults()

    def drain(self) -> None:
        for relay in self.relays.values():
            relay.drain()
        self._read_faults()
        self._fault_due = 0.0

    def take_crash_report(self) -> bytes:
        if not self._fault_output or time.monotonic() < self._fault_due:
            return b""
        report, self._fault_output = self._fault_output, b""
        return condense(report)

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
            self.reply(Reply())  # We are alive, and the wait is for the user's terminal.

    @property
    def has_pending_output(self) -> bool:
        return any(relay.pending for relay in self.relays.values())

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
        self.leave_note(self.note)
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
            self.reply(Reply(barrier=serial))

    def reply(self, reply: Reply) -> None:
        with contextlib.suppress(OSError):  # The session has gone, or has stopped listening.
            os.write(_REPLIES, messages.encode(reply) + b"\n")

    def show_notice(self, message: str) -> None:
        """Show a warning now if we can reach the user's stderr, or else through the session."""
        fd = self._fds.get("notices")
        if fd is None or not wait(0, write=[fd]):
            self.reply(Reply(notice=message[:400]))
            return
        with contextlib.suppress(OSError):
            os.write(fd, f"ipy_consolelog: {message}\n".encode(errors="replace"))

    def close_notices(self) -> None:
        """Holding the user's stderr open would keep its reader waiting."""
        self.has_audience = False
        if (fd := self._fds.pop("notices", None)) is not None:
            self.leave_note(self.note)
            os.close(fd)

    def leave_note(self, note: bytes) -> None:
        self.note = note
        if self._store:
            with contextlib.suppress(OSError):
                self._store.replace(self._fds, note)
