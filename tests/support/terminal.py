"""A real pty, with an emulated screen behind it."""

import contextlib
import re
import sys
import time

import pexpect
import pyte

from support import child_env

TIMEOUT = 90
IPYTHON = (sys.executable, "-m", "IPython", "--no-banner", "--HistoryManager.enabled=False")


class _Screen(pyte.Screen):
    """Adds the alternate screen, and answers a program that asks where the cursor is."""

    saved = None

    def set_mode(self, *modes, **kwargs):
        if 1049 in modes:
            rows = {y: row.copy() for y, row in self.buffer.items()}
            self.saved = (rows, self.cursor.x, self.cursor.y)
            self.erase_in_display(2)
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes, **kwargs):
        if 1049 in modes and self.saved:
            (rows, self.cursor.x, self.cursor.y), self.saved = self.saved, None
            self.buffer.clear()
            for y, row in rows.items():
                self.buffer[y].update(row)
            self.dirty.update(range(self.lines))
        super().reset_mode(*modes, **kwargs)

    def select_graphic_rendition(self, *attributes, private=False):
        if not private:
            super().select_graphic_rendition(*attributes)


class Terminal:
    """Use as a context manager. Keywords are environment variables."""

    def __init__(self, *command, rows=50, columns=100, emulate=True, **env):
        environment = child_env(TERM="xterm", LANG="C.UTF-8") | env
        for name in ("COLUMNS", "LINES", "PAGER", "LESS", "EDITOR", "VISUAL"):
            if name not in env:
                environment.pop(name, None)
        self.child = pexpect.spawn(
            command[0], list(command[1:]), env=environment, dimensions=(rows, columns)
        )
        self.child.delaybeforesend = None
        self.screen = _Screen(columns, rows)
        self.screen.write_process_input = self.send
        self._stream = pyte.ByteStream(self.screen) if emulate else None
        self._text = ""
        self.output = bytearray()
        self.has_ended = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    @property
    def pid(self):
        return self.child.pid

    @property
    def lines(self):
        return self.text.split("\n")

    @property
    def text(self):
        if self.screen.dirty:  # Rendering takes milliseconds.
            self._text = "\n".join(line.rstrip() for line in self.screen.display).rstrip()
            self.screen.dirty.clear()
        return self._text

    def send(self, keys):
        self.child.send(keys)

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def until(self, condition, what=None):
        """Keep the screen up to date until `condition()` holds."""
        deadline = time.monotonic() + TIMEOUT
        goal = f"waiting for {what or condition}; the screen has:\n"
        while not (value := condition()):
            assert not self.has_ended, f"ended while {goal}{self.text}"
            assert time.monotonic() < deadline, f"timed out {goal}{self.text}"
            self._read()
        return value

    def wait_for(self, pattern):
        return self.until(lambda: re.search(pattern, self.text, re.MULTILINE), repr(pattern))

    def wait_for_prompt(self, number):
        """Wait until IPython is ready for this cell, and has the keyboard."""
        self.wait_for(rf"In \[{number}\]:\Z")
        self.until(lambda: not self.child.getecho(), "raw mode")

    def read_slowly(self, size, bytes_a_second=20_000):
        """Take this much more, or all there is, as a terminal at the end of a poor line would."""
        goal = len(self.output) + size
        with contextlib.suppress(pexpect.EOF):
            while len(self.output) < goal:
                self.output += self.child.read_nonblocking(bytes_a_second // 50, timeout=TIMEOUT)
                time.sleep(1 / 50)

    def finish(self):
        """Read to the end. Returns the exit code, negative for a signal."""
        self.until(lambda: self.has_ended, "the end")
        self.child.wait()
        return (
            self.child.exitstatus if self.child.signalstatus is None else -self.child.signalstatus
        )

    def _read(self):
        try:
            data = self.child.read_nonblocking(1 << 16, timeout=0.05)
        except pexpect.TIMEOUT:
            return
        except pexpect.EOF:
            self.has_ended = True
            return
        self.output += data
        if self._stream:
            self._stream.feed(data)
