"""The settings that shape a log file, and how each is read from text."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from .errors import ConsoleLogError

_MIN_BYTES = 4000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def variable_for(setting: str) -> str:
    return f"IPY_CONSOLELOG_{setting.upper()}"


def parse_flag(value: object) -> bool:
    word = str(value).strip().lower()
    if word in ("1", "true", "yes", "on"):
        return True
    if word in ("0", "false", "no", "off", ""):
        return False
    raise ValueError("1, true, yes or on; or 0, false, no or off")


def parse_size(value: object) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *((?:[kmg]i?)?)b?", str(value).strip().lower())
    if match and (size := int(float(match[1]) * _UNITS[match[2]])) >= _MIN_BYTES:
        return size
    raise ValueError('a number of bytes or a size such as "50 MB", at least 4 KB')


def parse_part_count(value: object) -> int:
    # The first part is always kept, so one part would leave no room for the newest.
    if re.fullmatch(r"[0-9]{1,9}", text := str(value).strip()) and int(text) != 1:
        return int(text)
    raise ValueError("a whole number from 2 up, or 0 to keep every part")


PARSERS: dict[str, Callable[[object], object]] = {
    "max_bytes": parse_size,
    "max_parts": parse_part_count,
    "color": parse_flag,
    "mask_secrets": parse_flag,
}


def parse_setting(name: str, value: object, parser: Callable[[object], object]) -> object:
    try:
        return parser(value)
    except ValueError as allowed:
        raise ConsoleLogError(f"{name} cannot be {value!r}. Use {allowed}.") from None


@dataclass
class LogOptions:
    max_bytes: int = 100_000_000
    max_parts: int = 10
    color: bool = False
    mask_secrets: bool = True

    @classmethod
    def from_environment(cls, **overrides: object) -> LogOptions:
        options = cls()
        for name, parser in PARSERS.items():
            variable = variable_for(name)
            if name in overrides:
                setattr(options, name, parse_setting(name, overrides[name], parser))
            elif os.environ.get(variable):
                setattr(options, name, parse_setting(variable, os.environ[variable], parser))
        return options
