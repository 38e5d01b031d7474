"""The names and checksums that the writer and the readers of kept outputs agree on. No I/O."""

from __future__ import annotations

import json
import os
import re

from .hashing import sha256_hex

TYPE_CHECKING = False  # A recorder stays small by not importing `typing`.
if TYPE_CHECKING:
    from typing import Any

    from .building import Json

FORMAT = 1
MAX_BUNDLE_BYTES = 100_000_000
LIVE_VIEW = "application/vnd.ipy-consolelog.view+json"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
OUTPUT_MODEL = "OutputModel"
PASSWORD_MODEL = "PasswordModel"
# In a widget's state, an object with only this key stands for a binary buffer, given in base64.
BYTES_KEY = "\0bytes"

# Jupyter reads and writes notebooks by recursion, and fails on JSON that is not much deeper.
MAX_NESTING = 300
NESTING_AROUND_AN_OUTPUT = 4  # These are the notebook, `cells`, the cell and `outputs`.
TOO_DEEP = f"it has JSON that is nested more than {MAX_NESTING} levels deep"

INDEX = "index.jsonl"
# Each folder has a manifest, which says what its other files should hold.
MANIFEST = "manifest"
# These two are in an execution's folder. Other names there start with their segment's number.
SUPERSEDED = "superseded"
WIDGETS_CHANGED = "widgets-changed"
# These two are folders in a session's folder, and so is each of `output_widget_folder`.
WIDGETS = "widgets"
STATIC_SUMS = "widgets-written"
_SEGMENT_FILE = re.compile(r"(\d+)(?:\.jsonl|-\w+\.(frame|bundle))")

_FIRST_LINE_CHARS = 1000
_decoder = json.JSONDecoder(parse_constant=lambda _: None)


def segment_name(segment: int) -> str:
    return f"{segment}.jsonl"


def frame_name(segment: int, display: str) -> str:
    """The file that has the latest update of a display that was shown in that segment."""
    return f"{segment}-{display}.frame"


def bundle_name(segment: int, data: bytes) -> str:
    return f"{segment}-{sha256_hex(data)}.bundle"


def output_widget_folder(session_folder: str, widget: str) -> str:
    """Where an Output widget's contents are. A program can choose any text for a widget's id."""
    return os.path.join(session_folder, f"widget-{checksum(widget)}")


def is_widget_folder(name: str) -> bool:
    return name.startswith("widget")


def parse_name(name: str) -> tuple[int, str] | None:
    """The segment that a file belongs to, and "segment", "frame" or "bundle"."""
    match = _SEGMENT_FILE.fullmatch(name)
    return (int(match[1]), match[2] or "segment") if match else None


def gap_event(reason: str, time: float = 0.0) -> Json:
    return {"type": "gap", "time": time, "reason": reason}


def to_line(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def parse_json(text: str) -> Any:
    """Parse what a kernel has sent. NaN becomes null, since no browser reads it."""
    return _decoder.decode(text)


def hash_source(source: str) -> str:
    return sha256_hex(source.encode(errors="replace"))


def checksum(text: str) -> str:
    return hash_source(text)[:24]


def sum_of_output(content: Json) -> str:
    """A checksum of a result, display or error that stays the same when a front end saves it."""
    if "data" not in content:
        return checksum(json.dumps([content.get("ename"), content.get("evalue")]))
    if view := live_view_in(content):  # A live view's text changes as its log grows.
        return checksum(_canonical(view))
    data = content["data"]
    if any(mime_type.endswith("+json") for mime_type in data):  # Plotly's renderer adds a PNG.
        data = {key: value for key, value in data.items() if key != "image/png"}
    parts = (f"{key}\0{_canonical(data[key])}" for key in sorted(data))
    return checksum("\0".join(parts))


def live_view_in(output: Json) -> object:
    """The id and path of the log that an output shows live. A `LogWidget` has them in metadata."""
    bundles = (output.get("data"), output.get("metadata"))
    views = (each.get(LIVE_VIEW) for each in bundles if isinstance(each, dict))
    return next(filter(None, views), None)


def widget_in(output: Json) -> str | None:
    """The id of the widget that an output shows, unless that is our own live view."""
    match output:
        case {"data": {"application/vnd.jupyter.widget-view+json": {"model_id": str(widget)}}}:
            return None if live_view_in(output) else widget
    return None


def is_nested_too_deeply(value: object, outer_levels: int = 0) -> bool:
    """Whether JSON has more than `MAX_NESTING` levels below its outer ones. It does not recurse."""
    level = [value]
    for _ in range(outer_levels + MAX_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return False
        level = []
        for each in containers:
            level.extend(each.values() if isinstance(each, dict) else each)
    return True


def sum_of_stream(name: str, text: str) -> str:
    """A checksum of a stream's first line. All first lines that were redrawn get the same one."""
    line = text.partition("\n")[0].rstrip("\r")[:_FIRST_LINE_CHARS]
    return checksum(f"{name}\0{'' if is_redrawn(line) else line}")


def is_redrawn(line: str) -> bool:
    return "\r" in line or "\b" in line


def _canonical(value: object) -> str:
    if isinstance(value, str):
        return value.rstrip("\n")
    # JavaScript cannot tell 1.0 from 1.
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)
