"""Runs a child so that, to a shell or a scheduler, this process seems to be that child.

Both are in one process group. So a signal from the terminal, or one sent to the group, has reached
the child already. Only a signal that was sent to this process alone is forwarded: the child must
not get one twice, since a second Ctrl-C often means "don't save a checkpoint". This process stops
when the child stops, and ends in the way that the child ended.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from . import fds, process
from .fds import wait
from .system import IS_LINUX
from .watch import ProcessWatch

_FORWARDED_SIGNALS = ("HUP", "INT", "QUIT", "ABRT", "TERM", "USR1", "USR2", "ALRM", "XCPU", "TSTP")
_SET_PARENT_DEATH_SIGNAL = 1
# Slurm, systemd and `timeout` signal one process after another. Wait this long for a signal to
# reach the whole group.
_GROUP_SIGNAL_DELAY = 0.02
_DETECTOR_REPLY_SECONDS = 2.0
# After a signal, wait only this long for the child's last output to be passed on.
_LAST_OUTPUT_SECONDS = 2


class ForegroundChild:
    """A child process that this process stands in for.

    Creating one takes over this process's signal handlers permanently.
    """

    def __init__(self, command: str | list[str], **options: Any) -> None:
        self._was_signalled = self._is_stop_requested = False
        self._forwarded_signals: list[int] = []
        if sys.platform == "win32":  # The console gives Ctrl-C to every process.
            signal.signal(signal.SIGINT, lambda *_: None)
        else:
            options["preexec_fn"] = _make_parent_death_hook()
            self._install_signal_handlers()
        is_command_line = isinstance(command, str)
        # This package's descriptors are never inheritable. The user's must be inherited, such as
        # the one that a shell makes for `<(sort data)`.
        self.child = subprocess.Popen(command, shell=is_command_line, close_fds=False, **options)
        self.watch = ProcessWatch(self.child.pid, process.identify(self.child.pid))

    def wait(self, catch_up: Callable[[], None]) -> int:
        """Wait for the child to end, and return its exit code, which is negative for a signal.

        `catch_up` is called after the terminal is resized, and before this process stops.
        """
        if sys.platform == "win32":
            return self.child.wait()
        while True:
            received = self._wait_for_signals(1.0)
            if signal.SIGWINCH in received:
                catch_up()
            if received.intersection(self._forwarded_signals):
                self._forward(received)
            pid, status = os.waitpid(self.child.pid, os.WNOHANG | os.WUNTRACED)
            if not pid:
                self.watch.sample()
            elif not os.WIFSTOPPED(status):
                self._detector.close()
                self.child.returncode = os.waitstatus_to_exitcode(status)
                return self.child.returncode
            elif os.WSTOPSIG(status) != signal.SIGSTOP or self._is_stop_requested:
                # This process stops too, unless a bare SIGSTOP was sent to the child alone. A
                # profiler does that, and will later wake only the child.
                catch_up()
                self._stop_with_child(os.WSTOPSIG(status))

    def end(self, catch_up: Callable[[], None]) -> NoReturn:
        """Call `catch_up`, and then end this process in the way that the child ended.

        Whoever sent a signal may have stopped reading the output, so `catch_up` could block for
        ever. An alarm or a further signal therefore cuts it short.
        """
        if sys.platform != "win32":
            for number in {*self._forwarded_signals, signal.SIGALRM} - {signal.SIGTSTP}:
                signal.signal(number, lambda *_: self._end_now())
            if self._was_signalled:
                signal.alarm(_LAST_OUTPUT_SECONDS)
        catch_up()
        self._end_now()

    def _end_now(self) -> NoReturn:
        code = self.child.returncode
        if sys.platform != "win32" and code < 0:
            import resource

            # A core dump of this process would overwrite the child's.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _raise_unhandled(-code)
            # A container's main process survives the signal, so exit as a shell would.
            code = 128 - code
        # Windows reports exit codes as unsigned 32-bit numbers, but `os._exit` takes a signed one.
        os._exit(code - 2**32 if code >= 2**31 else code)

    def _install_signal_handlers(self) -> None:
        numbers = (getattr(signal, f"SIG{name}") for name in _FORWARDED_SIGNALS)
        # A signal that `nohup` has set to be ignored stays ignored, for the child too.
        self._forwarded_signals = [
            each for each in numbers if signal.getsignal(each) != signal.SIG_IGN
        ]
        self._detector = _GroupSignalDetector(self._forwarded_signals)
        self._wakeup_pipe, writing_end = fds.OwnedDescriptors().pipe()
        fds.stop_blocking(writing_end)
        signal.set_wakeup_fd(writing_end, warn_on_full_buffer=False)
        for number in (*self._forwarded_signals, signal.SIGCHLD, signal.SIGWINCH):
            signal.signal(number, lambda *_: None)

    def _wait_for_signals(self, timeout: float) -> set[int]:
        """The numbers of the signals that have arrived, which Python writes to the wakeup pipe."""
        if not wait(timeout, [self._wakeup_pipe]):
            return set()
        return set(os.read(self._wakeup_pipe, 1 << 10))

    def _forward(self, received: set[int]) -> None:
        """Send the child each received signal that did not go to the whole process group."""
        time.sleep(_GROUP_SIGNAL_DELAY)
        if group_signal := self._detector.signal_that_ended_it():
            self._detector = _GroupSignalDetector(self._forwarded_signals)
            # The new detector missed any signal sent before it started, so deal with those now.
            received |= self._wait_for_signals(0)
        self._is_stop_requested |= signal.SIGTSTP in received
        for number in received.intersection(self._forwarded_signals):
            self._was_signalled |= number != signal.SIGTSTP
            if number != group_signal:
                os.kill(self.child.pid, number)

    def _stop_with_child(self, number: int) -> None:
        """Stop this process with that signal. Once it is continued, continue the child too."""
        self._is_stop_requested = False
        _raise_unhandled(number)
        os.kill(self.child.pid, signal.SIGCONT)


class _GroupSignalDetector:
    """An idle shell in this process group, which exits with the number of any signal that it gets.

    Nobody has a reason to signal the shell itself, so such a signal was sent to the whole group.
    """

    def __init__(self, numbers: list[int]) -> None:
        traps = "".join(f"trap 'exit {number:d}' {number:d}; " for number in numbers)
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"{traps}while read _; do echo; done"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
        )

    def signal_that_ended_it(self) -> int | None:
        """The signal that the shell got. None if the shell still answers, and so has had none."""
        assert self._shell.stdin is not None
        assert self._shell.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._shell.stdin.write(b"\n")
        if not wait(
            _DETECTOR_REPLY_SECONDS, [self._shell.stdout.fileno()]
        ) or self._shell.stdout.read(1):
            return None
        self._shell.communicate()
        return abs(self._shell.returncode)

    def close(self) -> None:
        self._shell.kill()
        self._shell.communicate()


def end_as_interrupted() -> None:
    """Die of SIGINT. A shell leaves a loop only if its child dies of Ctrl-C, not if it exits."""
    if sys.platform != "win32":
        _raise_unhandled(signal.SIGINT)


def _raise_unhandled(number: int) -> None:
    """Send this process a signal with its default effect, whatever handler is installed."""
    if number in (signal.SIGKILL, signal.SIGSTOP):
        signal.raise_signal(number)
    else:
        handler = signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, handler)


def _make_parent_death_hook() -> Callable[[], object] | None:
    """A `preexec_fn` that has Linux kill the child when this process dies, or else None.

    It is needed because `kill -9` cannot be forwarded. It is used only while there is one thread,
    since Python is unsafe between a fork and an exec if another thread may have owned a lock.
    """
    if IS_LINUX and threading.active_count() == 1:
        with contextlib.suppress(ImportError, AttributeError):
            import ctypes

            prctl = ctypes.CDLL(None).prctl
            return lambda: prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    return None
