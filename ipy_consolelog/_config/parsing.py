"""Parses each kind of setting from a value or its text.

A parser's ValueError lists what is allowed, in words that complete the sentence "Use ...".
"""

import os
import re
from collections.abc import Sequence
from typing import Any

from .._journal.notify_urls import is_url, scheme_only, split_urls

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


def parse_job_limit(value: object) -> int:
    """A number of jobs, where 0 means no limit."""
    if (text := str(value).strip().lower()) == "none":
        return 0
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    raise ValueError("a whole number from 1 up, or 0 for no limit")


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


def parse_duration(value: object) -> float:
    """A number of seconds, from a value such as 90, "5 min" or "1h30m"."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text := str(value).strip()):
        return float(text)
    from .._store.queries.times import parse_age  # Every kernel would pay for this import.

    if (seconds := parse_age(text)) is not None and seconds < 10**9:
        return seconds
    raise ValueError('a number of seconds or a time such as "5 min"')


class SecretUrls(list[str]):
    """URLs that print as their schemes, so that `%config` saves none in a notebook."""

    def __repr__(self) -> str:
        return repr(self.schemes())

    def schemes(self) -> list[str]:
        return [scheme_only(url) for url in self]


def parse_urls(value: object) -> SecretUrls:
    """Apprise URLs, from a text that has any number of them or from a list of such texts."""
    texts: Sequence[Any] = value if isinstance(value, list | tuple) else [value or ""]
    if all(isinstance(text, str) for text in texts):
        urls = SecretUrls(dict.fromkeys(url for text in texts for url in split_urls(text)))
        if all(map(is_url, urls)):
            return urls
    raise ValueError("Apprise URLs, each with a scheme as in ntfys://TOPIC, and %20 for a space")
