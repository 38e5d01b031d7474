"""Reads console logs straight from the disk, independently of the package's own reader."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from ipy_consolelog._os.files import retry_on_sharing_violation
from support import wait_until

LINE = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d) (...) ([|~+]) (.*)", re.S)


class Entry(NamedTuple):
    time: str
    kind: str
    mark: str
    text: str


def log_files(folder="."):
    return sorted(Path(folder).glob("console_*.log"))


def entries(folder="."):
    """Every whole line of every log in a folder. Each must be valid UTF-8 in format 1."""
    found = []
    for file in log_files(folder):
        for line in file.read_bytes().split(b"\n")[:-1]:
            match = LINE.fullmatch(line.decode())
            assert match, f"not a log line: {line[:200]!r}"
            found.append(Entry(match[1], match[2].strip(), match[3], match[4]))
    return found


def texts(*kinds, folder="."):
    """The finished lines of these kinds; by default, all that were shown."""
    kinds = kinds or ("out", "err", "res", "exc")
    return [each.text for each in entries(folder) if each.kind in kinds and each.mark == "|"]


def markers(keyword, folder="."):
    return [text for text in texts("log", folder=folder) if text.split()[0] == keyword]


def wait_for_line(text, *kinds, folder="."):
    wait_until(lambda: text in texts(*kinds, folder=folder), what=f"the log line {text!r}")


def wait_for_marker(keyword, folder="."):
    return wait_until(lambda: markers(keyword, folder), what=f"a {keyword} line")[-1]


def records():
    """The status records, oldest first."""
    folder = Path(os.environ["IPY_CONSOLELOG_HOME"], "records")
    found = [
        json.loads(retry_on_sharing_violation(file.read_text)) for file in folder.glob("*.json")
    ]
    return sorted(found, key=lambda record: record["created"])
