"""The relay for a pty, which must behave like the real terminal behind it. Linux only.

The program still reads keys from the real terminal. So the modes that it sets on the pty are copied
to the real terminal, and the real terminal's size is copied to the pty.

Ctrl-C makes a terminal discard what it has yet to show. So this relay keeps few bytes pending, and
discards those too when two things show that Ctrl-C was pressed. The program was interrupted in a
write, and a terminal that had been full suddenly took more bytes than its reader could have read.
"""

import contextlib
import fcntl
import os
import re
import signal
import termios
import time

from ..._os.process import group_if_in_foreground
from ..._os.ptys import EXTPROC, LOCAL_FLAGS, OUTPUT_FLAGS, KeyForwarder, size_of
from .relay import ATTEND_SECONDS, Relay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ADD_RETURNS = termios.OPOST | termios.ONLCR
_ECHO_CONTROLS = termios.ECHO | termios.ECHOCTL
_COOKED_LINES = re.compile(rb"(?:(?:[^\r\n\x1b]|\x1b\[[0-9;]*m)*\n)+")
_KEY_SECONDS = 0.02  # How often to check the terminal while the program may be waiting for keys.
# curses misses a signal that comes while it is still redrawing for the one before.
_REDRAW_SECONDS = 0.2
_STALL_SECONDS = 0.01  # A terminal that takes nothing for this long is full.
# A full terminal that then takes this many bytes, this quickly, has discarded its contents.
_DISCARD_SECONDS = 0.05
_DISCARD_BYTES = 8192  # This is twice what a terminal's reader can take at once.
_INTERRUPT_SECONDS = 0.5  # An interrupt this soon after such a discard is taken for Ctrl-C.


class TerminalRelay(Relay):
    """A relay from a pty to the real terminal, which also keeps their modes and sizes the same."""

    is_terminal = True

    def __init__(self, kind: str, source: int, sink: int, session_pid: int) -> None:
        super().__init__(kind, source, sink)
        self._session_pid = session_pid
        self._initial_modes = self._last_modes = termios.tcgetattr(source)
        self._size = size_of(source)
        self._resize_signal_due: float | None = None
        self._adds_returns = True
        private = self._private_sink
        self._keys = None if private is None else KeyForwarder(source, private)
        self._modes_to_restore: list[Any] | None = None
        self._modes_applied: list[Any] | None = None
        # The time at which the terminal last took text after a stall, and the value of `passed_on`
        # when it was last full.
        self._stall_end = (0.0, 0)
        self._discarded_at = 0.0

    @property
    def wants_input(self) -> bool:
        return not (self.source_ended or self.pending)

    @property
    def attention_interval(self) -> float | None:
        is_busy = self._resize_signal_due or self._last_modes != self._initial_modes
        return _KEY_SECONDS if is_busy else ATTEND_SECONDS

    def attend(self) -> None:
        with contextlib.suppress(OSError, termios.error):  # The terminal may have hung up.
            self._copy_modes()
            self._copy_size()
            keys = self._keys
            if keys and keys.has_keys and (group := group_if_in_foreground(self._session_pid)):
                keys.forward(group, modes_are_set=self._last_modes != self._initial_modes)

    def forward(self) -> None:
        if not self.pending:
            return
        with contextlib.suppress(termios.error):
            self._add_missing_carriage_returns()
        earlier, passed_on = self._progressed_at, self.passed_on
        super().forward()
        if self._progressed_at - earlier > _STALL_SECONDS:
            self._stall_end = (self._progressed_at, passed_on)
        ended, passed_on = self._stall_end
        if (
            self._progressed_at - ended < _DISCARD_SECONDS
            and self.passed_on - passed_on >= _DISCARD_BYTES
        ):
            self._discarded_at = self._progressed_at
        if self.pending:  # The terminal is full again, so the count starts afresh.
            self._stall_end = (ended, self.passed_on)

    def handle_interrupt(self) -> None:
        """Discard the pending bytes, if the terminal has just discarded its own."""
        if time.monotonic() - self._discarded_at > _INTERRUPT_SECONDS:
            return
        with contextlib.suppress(termios.error):
            termios.tcflush(self.sink, termios.TCOFLUSH)
            self.passed_on += len(self.pending)
            # The flush has also discarded the terminal's echo of the key, so that is written again.
            echoes = termios.tcgetattr(self.sink)[LOCAL_FLAGS] & _ECHO_CONTROLS == _ECHO_CONTROLS
            self.pending[:] = b"^C" if echoes else b""
            self.forward()

    def _add_missing_carriage_returns(self) -> None:
        """Add carriage returns to pending lines, if the terminal has just stopped adding them.

        A child may print some lines and then enter raw mode, before the relay has passed those
        lines on.
        """
        flags = termios.tcgetattr(self.sink)[OUTPUT_FLAGS]
        added_returns, self._adds_returns = self._adds_returns, flags & _ADD_RETURNS == _ADD_RETURNS
        if (
            added_returns
            and not self._adds_returns
            and (lines := _COOKED_LINES.match(self.pending))
        ):
            self.pending[: lines.end()] = lines[0].replace(b"\n", b"\r\n")

    def _read(self) -> bytes:
        """The pty is in packet mode, so each read gives data or reports a change, as of modes."""
        while packet := super()._read():
            if packet[0] == termios.TIOCPKT_DATA:
                return packet[1:]
            self.forward()
            self.attend()
        return b""

    def _copy_modes(self) -> None:
        """Copy the pty's modes to the real terminal, and restore its own when they are reset."""
        modes = termios.tcgetattr(self.source)
        if modes == self._last_modes:
            return
        self._last_modes = modes
        real = termios.tcgetattr(self.sink)
        if modes != self._initial_modes:
            if real != self._modes_applied:
                self._modes_to_restore = real
            wanted = list(modes)
            wanted[OUTPUT_FLAGS] |= real[OUTPUT_FLAGS] & termios.OPOST
            wanted[LOCAL_FLAGS] &= ~EXTPROC
            termios.tcsetattr(self.sink, termios.TCSANOW, wanted)
            self._modes_applied = termios.tcgetattr(self.sink)
        elif self._modes_to_restore and real == self._modes_applied:
            # If the real modes are not the ones that were applied here, a shell has taken the
            # terminal over.
            termios.tcsetattr(self.sink, termios.TCSANOW, self._modes_to_restore)

    def _copy_size(self) -> None:
        size = size_of(self.sink)
        if size != self._size:
            self._size = size
            fcntl.ioctl(self.source, termios.TIOCSWINSZ, size)
            # The terminal's own signal came before the new size did, so another must follow.
            self._resize_signal_due = time.monotonic() + _REDRAW_SECONDS
        elif self._resize_signal_due and self._resize_signal_due <= time.monotonic():
            self._resize_signal_due = None
            if group := group_if_in_foreground(self._session_pid):
                os.killpg(group, signal.SIGWINCH)
