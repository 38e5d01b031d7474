"""Checks a stored record's values, so that no reader trips over a damaged one. No I/O."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LAST_TIME = 1 << 35
_LIVE_TYPES = {"kind": "str", "text": "str", "time": "float | None"}


def check(stored: dict[str, Any], types: dict[str, str], log_id: str) -> None:
    """`types` has each key's annotation. Raises ValueError, TypeError or KeyError."""
    checks = [(key, value, types[key]) for key, value in stored.items() if key != "status"]
    checks += (("losses", each, "str") for each in stored.get("losses", ()))
    checks += (("command", each, "str") for each in stored.get("command") or ())
    for line in stored.get("live", ()):
        checks += (("live", line[key], kind) for key, kind in _LIVE_TYPES.items())
    for key, value, annotation in checks:
        if not _fits(value, annotation) or (key == "id" and value != log_id):
            raise ValueError(f"{key} cannot be {json.dumps(value):.40}")


def _fits(value: object, annotation: str) -> bool:
    if value is None:
        return annotation.endswith("None")
    if annotation.startswith("float"):  # Each is a time, and must be one that has a date.
        return isinstance(value, int | float) and 0 <= value < _LAST_TIME
    return annotation.startswith(type(value).__name__)
