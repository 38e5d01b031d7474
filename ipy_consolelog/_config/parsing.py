"""Parses each kind of setting from a value or its text.

A parser's ValueError lists what is allowed, in words that complete the sentence "Use ...".
"""

import os
import re

_MIN_BYTES = 4000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_flag(value: object) -> bool:
    word = str(value).strip().lower()
    if word in ("1", "true", "yes", "on"):
        return True
    if word in ("0", "false", "no", "off", ""):
        return False
    raise ValueError("1, true, yes or on; or 0, false, no or off")


def parse_size(value: object) -> int:
    """A number of bytes, from a value such as 4000, "50 MB" or "1.5GiB"."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *((?:[kmg]i?)?)b?", str(value).strip().lower())
    if match and (size := int(float(match[1]) * _UNITS[match[2]])) >= _MIN_BYTES:
        return size
    raise ValueError('a number of bytes or a size such as "50 MB", at least 4 KB')


def parse_part_count(value: object) -> int | str:
    if str(value).strip().lower() == "auto":
        return "auto"
    # 1 is refused: the first part is always kept, and the newest needs a part too.
    if re.fullmatch(r"[0-9]{1,9}", text := str(value).strip()) and int(text) != 1:
        return int(text)
    raise ValueError("a whole number from 2 up, 0 to keep every part, or auto")


def parse_folder(value: object) -> str:
    if isinstance(value, str | os.PathLike) and "\0" not in (folder := os.fsdecode(value)):
        return folder
    raise ValueError("the path of a folder")


def parse_flag_or_auto(value: object) -> object:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return parse_flag(value)
    except ValueError:
        raise ValueError("auto, true or false") from None
