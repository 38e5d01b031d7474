"""Detects output that is already kept elsewhere. The switch does not start a recording then."""

import os
import sys
from typing import Any

from ..._os.devices import is_file_or_null
from . import host, parent_recorder
from .dual_writer import underlying

_JOB_VARIABLES = ("IPY_CONSOLELOG_JOB", "RAY_JOB_CONFIG_JSON_ENV_VAR")


def why_redirected(shell: Any) -> str | None:
    """Why this session should not be recorded unless the user asks, or None if it should be."""
    for name in ("stdout", "stderr"):
        stream = _beneath_colorama(underlying(getattr(sys, name)))
        if stream is None:
            return f"there is no sys.{name}"
        if not host.is_own_stream(stream, name):
            return f"sys.{name} has been replaced by a {type(stream).__name__}"
    if host.runner(shell) == "kernel":
        return None  # A kernel's output goes to a notebook, wherever its descriptors lead.
    if any(os.environ.get(variable) for variable in _JOB_VARIABLES):
        return "this is a submitted job, which has a log of its own"
    for fd, name in ((1, "stdout"), (2, "stderr")):
        if is_file_or_null(fd):
            return f"{name} is redirected to a file or the null device"
    if parent_recorder.leads_to_recorder(1) and parent_recorder.leads_to_recorder(2):
        return "its parent's log already has this output"
    return None


def _beneath_colorama(stream: Any) -> Any:
    """The stream inside colorama's wrapper, which only passes text on and so is no redirection.

    On Windows, IPython itself puts such a wrapper on each stream.
    """
    while (wrapped := getattr(stream, "__dict__", {}).get("_StreamWrapper__wrapped")) is not None:
        stream = underlying(wrapped)
    return stream
