"""Starts and stops recording. A process has at most one recording, and nothing here raises.

This module is imported even while recording is off, so it imports the rest only when that is
needed.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..._config import notices, switch
from ..._config.shell import find_shell
from ..._os.process import CAN_FORK
from ..._store.errors import ConsoleLogError
from . import parent_recorder
from .redirect_detection import why_redirected

if TYPE_CHECKING:
    from ..._config.settings import ConsoleLog
    from ..._store.queries.log import Log
    from .recording import SessionRecording

_lock = threading.RLock()
_recording: SessionRecording | None = None
# Why nothing is being recorded, if a recording was stopped or failed to start.
_why_off: str | None = None


def start(**settings: Any) -> Log | None:
    """Record this process, whatever the switch says. The keywords are `ConsoleLog`'s settings.

    If the process is already being recorded with these settings, that recording goes on. Returns
    the log. If recording cannot start, warns and returns None.
    """
    # A spawned worker imports the main script again, and so repeats its parent's call.
    if parent_recorder.is_preparing_a_worker():
        if not parent_recorder.joined_log:
            parent_recorder.join_by_record()
        if log := current():
            return log
    with _lock:
        _start(settings)
        return _own_log()


def _start(settings: dict[str, Any], *, is_startup: bool = False) -> None:
    global _recording, _why_off
    from ..._config.settings import settings_for, values_of
    from .recording import SessionRecording

    with _lock:
        shell = find_shell()
        wanted = settings_for(shell, **settings)
        if _recording and _own_log():
            running = values_of(_recording.settings)
            if all(running[name] == getattr(wanted, name) for name in settings.keys() & running):
                return
            stop()
        try:
            _recording, _why_off = SessionRecording(shell, wanted, is_startup=is_startup), None
        except Exception as error:
            _why_off = _explain(error)
            notices.warn(f"not recording: {_why_off}.")


def stop() -> None:
    """Stop recording, and undo every patch. The log is complete when this returns."""
    global _recording, _why_off
    with _lock:
        recording, _recording = _recording, None
        if recording:
            _why_off = "it was stopped"
            notices.never_raises(recording.stop)()


def current() -> Log | None:
    """The log that this process is being recorded to, if any."""
    if (log := _own_log()) or not parent_recorder.joined_log:
        return log
    from ..._store.queries.log import Log

    return Log(*parent_recorder.joined_log)


def session_log() -> Log | None:
    """Like `current`, but inside a `capture` block it is the log of the whole session."""
    return _recording.logs[0] if _recording and _own_log() else None


def settings_in_use() -> ConsoleLog:
    """The settings of this process's recording or, without one, those that it would get."""
    from ..._config.settings import settings_for

    return _recording.settings if _recording else settings_for(find_shell())


def has_begun() -> bool:
    """Whether a recording has begun. Unlike `current`, this does not wait for the recorder."""
    return _recording is not None


def _own_log() -> Log | None:
    """The innermost log of this process's recording. A worker that joined its parent's has none."""
    if recording := _recording:
        recording.channel.wait_for_start()  # Until then, the log does not exist.
    return recording.logs[-1] if recording and recording.logs else None


@contextlib.contextmanager
def capture(**settings: Any) -> Iterator[Log | None]:
    """Record a block to a log of its own, which is complete when the block ends.

    A recording that is under way goes on, and has the block's output too.
    """
    outer = _recording if _own_log() else None
    if outer is None or outer.is_inherited:
        with _capture_with_own_recorder(outer, settings) as log:
            yield log
        return
    from ..._config.settings import settings_for

    try:
        log = outer.add_log(settings_for(find_shell(), **settings))
    except Exception as error:
        notices.warn(f"not recording this block: {_explain(error)}.")
        log = None
    try:
        yield log
    finally:
        if log:
            notices.never_raises(outer.stop_log)(log)


@contextlib.contextmanager
def _capture_with_own_recorder(
    inherited: SessionRecording | None, settings: dict[str, Any]
) -> Iterator[Log | None]:
    """Record a block with a recorder of its own.

    In a forked child, `inherited` is the parent's recording, which is put back afterwards.
    """
    global _recording
    _recording = None
    _start(settings)
    started = _recording
    try:
        yield _own_log()
    finally:
        # A child that was forked inside the block may leave it too, which must not end the log.
        if started and _recording is started and not started.is_inherited:
            stop()
            _recording = inherited


def start_if_switched_on(shell: Any, enabled: bool, *, is_startup: bool = False) -> None:
    """Start recording if the switch is on, unless the output is already kept somewhere else."""
    if current() or parent_recorder.is_preparing_a_worker():
        return
    if switch.is_on(enabled) and not why_redirected(shell):
        _start({}, is_startup=is_startup)


def why_not_recording(shell: Any, enabled: bool) -> str:
    """The words that follow "Not recording:" in the magic's status."""
    if _why_off:
        return _why_off
    if _recording and _recording.channel.why_not_started:
        return _recording.channel.why_not_started
    if not switch.is_on(enabled):
        if variable := switch.switch_variable():
            return f"{variable} is off"
        return f"it has not been enabled, and {switch.SWITCH_VARIABLE} is not set"
    return why_redirected(shell) or "it has not been started"


def _explain(error: Exception) -> str:
    if isinstance(error, ConsoleLogError):
        return str(error)
    return f"{error!r}; `jupyter consolelog doctor` checks the set-up"


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()  # Another thread may have had it locked at the fork.
    if _recording:
        _recording.leave_to_parent()


if CAN_FORK:
    os.register_at_fork(after_in_child=notices.never_raises(_after_fork))
