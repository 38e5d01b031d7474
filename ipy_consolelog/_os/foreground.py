"""Runs a child so that, to a shell or a scheduler, this process seems to be that child.

Both are in one process group. So a signal from the terminal or to the group has reached the child
already, and only one that was sent to us alone is passed on: a second Ctrl-C often means "don't
save a checkpoint". We stop when the child stops, and end as it ended.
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
from .system import IS_LINUX
from .waiting import wait
from .watch import ProcessWatch

_PASSED_ON = ("HUP", "INT", "QUIT", "ABRT", "TERM", "USR1", "USR2", "ALRM", "XCPU", "TSTP")
_SET_PARENT_DEATH_SIGNAL = 1
_SPREAD_SECONDS = 0.02  # Slurm, systemd and `timeout` signal one process after another.
_ANSWER_SECONDS = 2.0
_LAST_OUTPUT_SECONDS = 2


class Foreground:
    """It takes over this process's signals for good."""

    def __init__(self, command: str | list[str], **options: Any) -> None:
        self._was_signalled = self._may_stop = False
        self._passed_on: list[int] = []
        if sys.platform == "win32":  # The console gives Ctrl-C to every process.
            signal.signal(signal.SIGINT, lambda *_: None)
        else:
            options["preexec_fn"] = _dies_with_us()
            self._listen()
        is_line = isinstance(command, str)
        # Our own descriptors are not inherited. The user's are, such as that of `<(sort data)`.
        self.child = subprocess.Popen(command, shell=is_line, close_fds=False, **options)
        self.watch = ProcessWatch(self.child.pid, process.identify(self.child.pid))

    def wait(self, catch_up: Callable[[], None]) -> int:
        """Its code, negative for a signal. `catch_up` follows a resize, and precedes a stop."""
        if sys.platform == "win32":
            return self.child.wait()
        while True:
            heard = self._hear(1.0)
            if signal.SIGWINCH in heard:
                catch_up()
            if heard.intersection(self._passed_on):
                self._pass_on(heard)
            pid, status = os.waitpid(self.child.pid, os.WNOHANG | os.WUNTRACED)
            if not pid:
                self.watch.sample()
            elif not os.WIFSTOPPED(status):
                self._witness.close()
                self.child.returncode = os.waitstatus_to_exitcode(status)
                return self.child.returncode
            elif os.WSTOPSIG(status) != signal.SIGSTOP or self._may_stop:
                # Whoever else stops only the child, as a profiler does, will wake only the child.
                catch_up()
                self._stop(os.WSTOPSIG(status))

    def end(self, catch_up: Callable[[], None]) -> NoReturn:
        """As the child did, after `catch_up`. Whoever signals us may have stopped reading."""
        if sys.platform != "win32":
            for number in {*self._passed_on, signal.SIGALRM} - {signal.SIGTSTP}:
                signal.signal(number, lambda *_: self._end_now())
            if self._was_signalled:
                signal.alarm(_LAST_OUTPUT_SECONDS)
        catch_up()
        self._end_now()

    def _end_now(self) -> NoReturn:
        code = self.child.returncode
        if sys.platform != "win32" and code < 0:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would replace the child's.
            _raise_unhandled(-code)
            code = 128 - code  # A container's main process is spared.
        os._exit(code - (code >> 31 << 32))  # Windows gives its codes unsigned.

    def _listen(self) -> None:
        numbers = (getattr(signal, f"SIG{name}") for name in _PASSED_ON)
        # What `nohup` has set to be ignored stays so, for the child too.
        self._passed_on = [each for each in numbers if signal.getsignal(each) != signal.SIG_IGN]
        self._witness = _Witness(self._passed_on)
        self._heard, inlet = fds.OwnedDescriptors().pipe()
        fds.stop_blocking(inlet)
        signal.set_wakeup_fd(inlet, warn_on_full_buffer=False)
        for number in (*self._passed_on, signal.SIGCHLD, signal.SIGWINCH):
            signal.signal(number, lambda *_: None)

    def _hear(self, timeout: float) -> set[int]:
        return set(os.read(self._heard, 1 << 10)) if wait(timeout, [self._heard]) else set()

    def _pass_on(self, heard: set[int]) -> None:
        time.sleep(_SPREAD_SECONDS)
        if to_the_group := self._witness.signal_that_ended_it():
            self._witness = _Witness(self._passed_on)
            heard |= self._hear(0)  # The new one has missed these.
        self._may_stop |= signal.SIGTSTP in heard
        for number in heard.intersection(self._passed_on):
            self._was_signalled |= number != signal.SIGTSTP
            if number != to_the_group:
                os.kill(self.child.pid, number)

    def _stop(self, number: int) -> None:
        self._may_stop = False
        _raise_unhandled(number)
        os.kill(self.child.pid, signal.SIGCONT)


class _Witness:
    """A shell that nobody has a reason to signal, so any signal that it gets went to our group."""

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
        """If it answers, it has had none."""
        assert self._shell.stdin is not None
        assert self._shell.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._shell.stdin.write(b"\n")
        if not wait(_ANSWER_SECONDS, [self._shell.stdout.fileno()]) or self._shell.stdout.read(1):
            return None
        self._shell.communicate()
        return abs(self._shell.returncode)

    def close(self) -> None:
        self._shell.kill()
        self._shell.communicate()


def end_as_interrupted() -> None:
    """A shell leaves its loop only if its child dies of Ctrl-C, and not if it exits."""
    if sys.platform != "win32":
        _raise_unhandled(signal.SIGINT)


def _raise_unhandled(number: int) -> None:
    if number in (signal.SIGKILL, signal.SIGSTOP):
        signal.raise_signal(number)
    else:
        handler = signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, handler)


def _dies_with_us() -> Callable[[], object] | None:
    """For the child to call, since `kill -9` cannot be passed on. Linux only.

    Python is safe between a fork and an exec only if no other thread can have held a lock.
    """
    if IS_LINUX and threading.active_count() == 1:
        with contextlib.suppress(ImportError, AttributeError):
            import ctypes

            prctl = ctypes.CDLL(None).prctl
            return lambda: prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    return None
