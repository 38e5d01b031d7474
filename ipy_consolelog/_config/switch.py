"""Whether the user wants sessions recorded unasked: a variable, or else `enable`'s file."""

import os

from .._store.paths import enabled_flag_path
from . import notices
from .parsing import parse_flag

SWITCH = "IPY_CONSOLELOG_TO_FILE"
_RAY_SWITCH = "RAY_DRIVER_CONSOLE_LOG_TO_FILE"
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
    return os.path.exists(enabled_flag_path())
