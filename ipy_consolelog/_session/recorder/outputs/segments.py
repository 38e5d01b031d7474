"""One execution's files. Its events go into numbered segments, so that clearing it, or dropping
its oldest outputs, only ever deletes files.
"""

from __future__ import annotations

import os
import re

from ...._store.outputs import layout
from .batch import Batch
from .masking import StreamMasker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...._store.outputs.building import Json

_MAX_SEGMENT_BYTES = 1 << 20
_INLINE_BYTES = 4096
_DISPLAY = re.compile(rb'"display":"(\w+)"')


class Segments:
    def __init__(self, folder: str, number: int, cell: str) -> None:
        """`cell` is its cell's id or, failing that, the hash of its source."""
        self.number = number
        self.cell = cell
        self.files = Batch(folder)
        self.displays: dict[str, int] = {}  # The last segment that showed each.
        self.stream: StreamMasker | None = None  # If its last output is a stream.
        self.clear_is_waiting = self.has_ended = self.changed_late = False
        self._first = self._segment = self._segment_bytes = 0
        self._sums: list[str] = []  # Of what it shows now.
        self._first_lines: dict[str, str] = {}

    def resume(self) -> None:
        self.files.scan()
        parsed = filter(None, map(layout.parse_name, self.files.sizes))
        numbers = sorted(number for number, kind in parsed if kind == "segment")
        for number in numbers:
            with open(os.path.join(self.files.folder, layout.segment_name(number)), "rb") as file:
                self.displays |= {key.decode(): number for key in _DISPLAY.findall(file.read())}
        if numbers:
            self._first, self._segment = numbers[0], numbers[-1] + 1

    def add(self, event: Json, cap: int) -> None:
        if self.clear_is_waiting and event["type"] != "update":
            self.clear(event["time"], cap)
        elif self._segment_bytes >= min(_MAX_SEGMENT_BYTES, cap // 8):
            self._segment, self._segment_bytes = self._segment + 1, 0
        if event["type"] not in ("stream", "update"):
            self.stream = None
            self._sums += event.get("sums", ())
            if "display" in event:
                self._remove_frame(event["display"])
                self.displays[event["display"]] = self._segment
        if "content" in event and len(data := layout.to_line(event["content"])) > _INLINE_BYTES:
            name = layout.bundle_name(self._segment, data)
            event = {key: value for key, value in event.items() if key != "content"}
            event |= {"file": name, "size": len(data)}
            if name not in self.files.sizes:
                self.files.replace(name, data)
        line = layout.to_line(event)
        self.files.append(layout.segment_name(self._segment), line)
        self._segment_bytes += len(line) + event.get("size", 0)

    def note_text(self, name: str, text: str) -> None:
        """A cell that was saved with this frame in it is later known by the frame's first line."""
        start = self._first_lines.get(name, "")
        if "\n" not in start and len(start) < _INLINE_BYTES:
            start = self._first_lines[name] = start + text[:_INLINE_BYTES]
            self._sums.append(layout.sum_of_stream(name, start))

    def update(self, event: Json, cap: int, *, is_last: bool) -> None:
        display = event["display"]
        self._supersede(event["sums"][:1] if event.get("bar") else event["sums"], cap)
        if is_last:  # Nested bars come in thousands, too many for a file each.
            self._remove_frame(display)
            self.add(event, cap)
        else:
            name = layout.frame_name(self.displays[display], display)
            self.files.replace(name, layout.to_line(event))

    def clear(self, time: float, cap: int) -> None:
        self._supersede(self._sums, cap)
        self._sums, self._first_lines = [], {}
        self.clear_is_waiting, self.stream = False, None
        self._segment, self._segment_bytes = self._segment + 1, 0
        self._remove_before(self._segment)
        self.add({"type": "clear", "time": time, "wait": False}, cap)

    def drop_oldest(self) -> bool:
        """False if only the segment that is being written is left."""
        if self._first >= self._segment:
            return False
        self._remove_before(self._first + 1)
        del self._sums[:-_INLINE_BYTES]
        return True

    def drop_all(self) -> None:
        self._segment, self._segment_bytes = self._segment + 1, 0
        self._remove_before(self._segment)
        self.files.remove(layout.SUPERSEDED)

    def _supersede(self, sums: list[str], cap: int) -> None:
        if sums and self.files.sizes.get(layout.SUPERSEDED, 0) < min(2 << 20, cap // 8):
            self.files.append(layout.SUPERSEDED, "".join(f"{each}\n" for each in sums).encode())

    def _remove_frame(self, display: str) -> None:
        if display in self.displays:
            self.files.remove(layout.frame_name(self.displays[display], display))

    def _remove_before(self, segment: int) -> None:
        for name in list(self.files.sizes):
            if (parsed := layout.parse_name(name)) and parsed[0] < segment:
                self.files.remove(name)
        self.displays = {key: each for key, each in self.displays.items() if each >= segment}
        self._first = segment
