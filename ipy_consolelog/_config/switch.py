"""The switch: whether sessions are recorded automatically.

An environment variable decides if one is set. Otherwise the default does, which is on once `jupyter
consolelog enable` has written its file.
"""

import os
from collections.abc import Mapping

from .._store.paths import enabled_flag_path
from . import notices
from .parsing import parse_flag

SWITCH_VARIABLE = "IPY_CONSOLELOG_TO_FILE"
# This has the id of the job, or of the command under `run`, whose log a batch kernel's lines go to.
RUN_VARIABLE = "IPY_CONSOLELOG_RUN"
_RAY_SWITCH_VARIABLE = "RAY_DRIVER_CONSOLE_LOG_TO_FILE"
_warned_of: set[str] = set()


def switch_variable(environ: Mapping[str, str] = os.environ) -> str | None:
    """The name of the environment variable that decides, or None if neither is set."""
    return next((name for name in (SWITCH_VARIABLE, _RAY_SWITCH_VARIABLE) if name in environ), None)


def is_on(default: bool) -> bool:
    """Whether the switch is on. A variable with a bad value warns once, and counts as off."""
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
    """Whether the user has run `jupyter consolelog enable`."""
    return os.path.exists(enabled_flag_path())
