"""The recorder's ends of a session's descriptors: the relays, crash reports and replies."""

import contextlib
import os
import time

from ..._journal import messages
from ..._os.devices import is_file_or_null
from ..._os.fd_store import DescriptorStore
from ..._os.fds import stop_blocking, wait
from ..events import Reply, Setup
from .crash_report import condense
from .relay import Relay

_REPLY_FD = 1
_CRASH_REPORT_SECONDS = 0.5


class Connections:
    """The descriptors that a session has passed to its recorder, and the unanswered barriers."""

    def __init__(self, setup: Setup, *, is_successor: bool) -> None:
        self._store = None
        self._fds: dict[str, int] = {}
        # An encoded `Handover`. It is stored with the descriptors, where a successor will find it.
        self.handover = b""
        if setup.store:
            self._store = DescriptorStore(*setup.store)
            self._fds, self.handover = self._store.open()
        # This says whether anyone is likely to read a notice.
        self.has_audience = "notices" not in self._fds or not is_file_or_null(self._fds["notices"])
        self._crash_fd = self._fds.get("faults")
        self._crash_output = b""
        self._crash_report_due = 0.0
        # For each barrier: its number, and how many bytes each relay must first have passed on.
        self._barriers: list[tuple[int, list[tuple[Relay, int]]]] = []
        self.relays = {
            name: self._make_relay(name, setup) for name in self._fds if f"{name} sink" in self._fds
        }
        stop_blocking(_REPLY_FD)
        if self._store and not is_successor:
            self._store.hand_back(self._open_aliases(setup.ptys))

    def _make_relay(self, name: str, setup: Setup) -> Relay:
        source, sink = self._fds[name], self._fds[f"{name} sink"]
        if name.startswith("child "):  # A cell must not wait if the server's terminal stalls.
            return Relay(name.removeprefix("child "), source, sink, into_kernel=True)
        if not os.isatty(source):
            return Relay(name, source, sink, into_kernel=setup.kernel_reads_descriptors)
        from .terminal_relay import TerminalRelay

        return TerminalRelay(name, source, sink, setup.log.pid)

    @staticmethod
    def _open_aliases(ptys: dict[str, str]) -> dict[str, int]:
        """Open each pty under the name /dev/tty, for the session to use as its descriptor."""
        aliases = {}
        for name, path in ptys.items():
            from ..._os.ptys import open_as_dev_tty

            with contextlib.suppress(OSError):  # The session then uses the pty's own name.
                aliases[name] = open_as_dev_tty(path)
        return aliases

    def wait(self, timeout: float, others: list[int | None]) -> set[int]:
        """Wait until a relay has work or one of `others` is readable. Returns what is ready."""
        relays = self.relays.values()
        read = [fd for fd in (*others, self._crash_fd) if fd is not None]
        read += (relay.source for relay in relays if relay.wants_input)
        write = [relay.sink for relay in relays if relay.pending]
        # An idle sink is watched only for a hang-up. macOS does not report that, so there the next
        # write finds out.
        idle = [relay.sink for relay in relays if not relay.pending]
        ready = wait(timeout, read, write, hang_up=idle)
        for relay in relays:
            relay.sink_broken |= relay.sink in idle and relay.sink in ready
        return ready

    def pump(self, ready: set[int]) -> None:
        """Give each relay one turn, and read any crash report."""
        for relay in self.relays.values():
            if relay.sink_broken:
                relay.drain()
            else:
                relay.pump()
        if self._crash_fd in ready:
            self._read_crash_output()

    def drain(self) -> None:
        """Read all that has been written to the descriptors so far."""
        for relay in self.relays.values():
            relay.drain()
        self._read_crash_output()
        self._crash_report_due = 0.0

    def take_crash_report(self) -> bytes:
        """What faulthandler has printed, condensed, once it has had time to finish."""
        if not self._crash_output or time.monotonic() < self._crash_report_due:
            return b""
        report, self._crash_output = self._crash_output, b""
        return condense(report)

    def _read_crash_output(self) -> None:
        while self._crash_fd is not None and wait(0, [self._crash_fd]):
            data = os.read(self._crash_fd, 1 << 16)
            if not self._crash_output:  # A report comes in many small writes.
                self._crash_report_due = time.monotonic() + _CRASH_REPORT_SECONDS
            self._crash_output += data
            if not data:
                self._crash_fd = None

    @property
    def attention_interval(self) -> float:
        """The most seconds that may pass before the next call of `attend`."""
        return min((each.attention_interval or 1.0 for each in self.relays.values()), default=1.0)

    def attend(self) -> None:
        for relay in self.relays.values():
            relay.attend()
        if self._barriers:
            # This tells a session at a barrier that the recorder is not stuck, but waiting for the
            # user's terminal.
            self.reply(Reply())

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
        self.store_handover(self.handover)
        for relay in done.values():
            relay.close()

    def add_barrier(self, serial: int) -> None:
        """Answer this barrier once all that has been read so far has been passed on."""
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
            os.write(_REPLY_FD, messages.encode(reply) + b"\n")

    def show_notice(self, message: str) -> None:
        """Write a warning to the user's stderr if possible, or else send it to the session."""
        fd = self._fds.get("notices")
        if fd is None or not wait(0, write=[fd]):
            self.reply(Reply(notice=message[:400]))
            return
        with contextlib.suppress(OSError):
            os.write(fd, f"ipy_consolelog: {message}\n".encode(errors="replace"))

    def close_notices(self) -> None:
        """Close our copy of the user's stderr, or its reader would wait for the recorder."""
        self.has_audience = False
        if (fd := self._fds.pop("notices", None)) is not None:
            self.store_handover(self.handover)
            os.close(fd)

    def store_handover(self, handover: bytes) -> None:
        """Store the open descriptors and this handover, in case this recorder is killed."""
        self.handover = handover
        if self._store:
            with contextlib.suppress(OSError):
                self._store.replace(self._fds, handover)
