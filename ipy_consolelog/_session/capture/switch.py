"""Decides whether a session is recorded unasked: the switch, then the redirection rules."""

import os
import sys
from typing import Any

from ..._os.devices import is_file_or_null
from ..._user import notices
from ..._user.parsing import parse_flag
from . import host, parent_recorder
from .dual_writer import underlying

SWITCH = "IPY_CONSOLELOG_TO_FILE"
_RAY_SWITCH = "RAY_DRIVER_CONSOLE_LOG_TO_FILE"
_JOB_VARIABLES = ("IPY_CONSOLELOG_JOB", "RAY_JOB_CONFIG_JSON_ENV_VAR")
_warned_of: set[str] = set()


def switch_variable() -> str | None:
    """The variable that decides, if either is set."""
    return next((name for name in (SWITCH, _RAY_SWITCH) if name in os.environ), None)


def is_on(default: bool) -> bool:
    variable = switch_variable()
    if variable is None:
        return default
    value = os.environ[variable]
    try:
        return parse_flag(value)
    except ValueError as allowed:
        if value not in _warned_of:
            _warned_of.add(value)
            notices.warn(f"{variable} cannot be {value!r}, so recording is off. Use {allowed}.")
        return False


def is_enabled_by_default() -> bool:
    from ..._store.paths import enabled_flag_path

    return os.path.exists(enabled_flag_path())


def why_redirected(shell: Any) -> str | None:
    """Why the output is already kept elsewhere, or None if it is ours to record."""
    for name in ("stdout", "stderr"):
        stream = _beneath_colorama(underlying(getattr(sys, name)))
        if stream is None:
            return f"there is no sys.{name}"
        if not host.is_own_stream(stream, name):
            return f"sys.{name} has been replaced by a {type(stream).__name__}"
    if host.runner(shell) == "kernel":
        return None  # Its output goes to a notebook, whatever its descriptors lead to.
    if any(os.environ.get(variable) for variable in _JOB_VARIABLES):
        return "this is a submitted job, which has a log of its own"
    for fd, name in ((1, "stdout"), (2, "stderr")):
        if is_file_or_null(fd):
            return f"{name} is redirected to a file or the null device"
    if parent_recorder.leads_to_recorder(1) and parent_recorder.leads_to_recorder(2):
        return "its parent's log already has this output"
    return None


def _beneath_colorama(stream: Any) -> Any:
    """Its wrapper only passes text on. On Windows, IPython itself puts one on each stream."""
    while (wrapped := getattr(stream, "__dict__", {}).get("_StreamWrapper__wrapped")) is not None:
        stream = underlying(wrapped)
    return stream
