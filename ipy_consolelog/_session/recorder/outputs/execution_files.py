"""The files of one execution's kept outputs.

An execution's events go into numbered files called segments. So clearing the cell, or dropping part
of its outputs, only ever deletes files. A large output goes in a file of its own, called a bundle.
The latest update of a display goes in a file called a frame, which each update replaces.
"""

from __future__ import annotations

import os
import re

from ...._store.outputs import layout
from .masking import StreamMasker
from .pending_writes import PendingWrites

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...._store.outputs.building import Json

_MAX_SEGMENT_BYTES = 1 << 20
# A flood keeps its first and last segments, so those must be a small part of the session's cap.
_MIN_SEGMENTS_IN_CAP = 64
_INLINE_BYTES = 4096
_MAX_REMEMBERED_CHECKSUMS = 4096
_DISPLAY = re.compile(rb'"display":"(\w+)"')
_WIDGET = re.compile(rb'"widget":"([^"\\]+)","display":"(\w+)"')


class ExecutionFiles:
    """The files of one execution, and what its recorder must remember in order to add to them."""

    def __init__(self) -> None:
        """Outputs can come before their execution starts. They wait in memory until `start`."""
        self.number = 0
        self.cell = ""  # The cell's id or, failing that, the hash of its source.
        self.files = PendingWrites("")
        self.displays: dict[str, int] = {}  # The segment that each display's frame belongs to.
        self.stream: StreamMasker | None = None  # This is set while the last output is a stream.
        self.clear_is_waiting = self.has_ended = self.changed_late = False
        self.has_lost_its_middle = self.is_noted_as_gone = False
        self.has_shown_a_widget = self.is_noted_with_widgets = False
        self.resumed_widgets: dict[str, str] = {}  # By display: the widget that `resume` found.
        self._closed_segments: list[int] = []  # These segments are kept, and no longer written to.
        self._segment = self._segment_bytes = 0
        self._checksums: list[str] = []  # The checksums of the outputs that the cell shows now.
        self._first_lines: dict[str, str] = {}

    @property
    def has_started(self) -> bool:
        return self.number > 0

    @property
    def has_a_middle(self) -> bool:
        """Whether there is a segment between the first and the one that is being written."""
        return len(self._closed_segments) > 1

    def start(self, session_folder: str, number: int, cell: str) -> None:
        self.number, self.cell = number, cell
        self.files.folder = os.path.join(session_folder, str(number))

    def resume(self) -> None:
        """Take over the files that an earlier recorder wrote."""
        self.files.scan()
        parsed = filter(None, map(layout.parse_name, self.files.sizes))
        self._closed_segments = sorted(number for number, kind in parsed if kind == "segment")
        for number in reversed(self._closed_segments):
            with open(os.path.join(self.files.folder, layout.segment_name(number)), "rb") as file:
                data = file.read()
            self.displays |= {key.decode(): number for key in _DISPLAY.findall(data)}
            self.resumed_widgets |= {
                key.decode(): id_.decode() for id_, key in _WIDGET.findall(data)
            }
        self._segment = max(self._closed_segments, default=-1) + 1

    def add(self, event: Json, cap: int) -> None:
        """Append an event to the current segment. `cap` is the session's `max_output_bytes`."""
        if self.clear_is_waiting and event["type"] != "update":
            self.clear(event["time"], cap)
        elif self._segment_bytes >= min(_MAX_SEGMENT_BYTES, cap // _MIN_SEGMENTS_IN_CAP):
            self._begin_segment()
        self.has_shown_a_widget |= "widget" in event
        if event["type"] not in ("stream", "update"):
            self.stream = None
            self._checksums += event.get("sums", ())
            if "display" in event and not self._is_in_first_segment(event["display"]):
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
        """Note the checksum of a stream's first line.

        If the notebook is saved now and the cell is cleared later, that checksum identifies the
        saved output.
        """
        start = self._first_lines.get(name, "")
        if "\n" not in start and len(start) < _INLINE_BYTES:
            start = self._first_lines[name] = start + text[:_INLINE_BYTES]
            self._checksums.append(layout.sum_of_stream(name, start))

    def update(self, event: Json, cap: int, *, is_last: bool) -> None:
        """Store the new state of a display that this execution has shown."""
        display = event["display"]
        self.has_shown_a_widget |= "widget" in event
        if not event.get("bar"):  # A bar has thousands of texts, and is known by its widget.
            self._supersede(event["sums"], cap)
        # A display's last state goes into the current segment, since nested bars come in thousands,
        # which is too many for a file each. A display in the first segment keeps its frame, since
        # the current segment may be dropped as part of the middle.
        if is_last and not self._is_in_first_segment(display):
            self._remove_frame(display)
            self.add(event, cap)
        else:
            name = layout.frame_name(self.displays[display], display)
            self.files.replace(name, layout.to_line(event))

    def note_widgets_changed(self, time: float) -> None:
        """Tell readers that a widget among the outputs has changed, though no event has."""
        self.files.replace(layout.WIDGETS_CHANGED, repr(time).encode())

    def clear(self, time: float, cap: int) -> None:
        self._supersede(self._checksums, cap)
        self._checksums, self._first_lines = [], {}
        self.clear_is_waiting, self.stream, self.has_lost_its_middle = False, None, False
        self._remove_every_segment()
        self.add({"type": "clear", "time": time, "wait": False}, cap)

    def drop_from_the_middle(self) -> None:
        """Delete the oldest segment after the first. Call this only if `has_a_middle` is true."""
        self._remove_segments({self._closed_segments[1]})
        self.has_lost_its_middle = True
        del self._checksums[:-_MAX_REMEMBERED_CHECKSUMS]

    def drop_all(self) -> None:
        self._remove_every_segment()
        self.files.remove(layout.SUPERSEDED)
        self.files.remove(layout.WIDGETS_CHANGED)
        self.stream = None

    def _begin_segment(self) -> None:
        self._closed_segments.append(self._segment)
        self._segment, self._segment_bytes = self._segment + 1, 0

    def _is_in_first_segment(self, display: str) -> bool:
        """Whether the display is in the first of several segments."""
        return (
            bool(self._closed_segments) and self.displays.get(display) == self._closed_segments[0]
        )

    def _supersede(self, checksums: list[str], cap: int) -> None:
        """Store the checksums of replaced outputs, which a saved notebook may still have."""
        limit = min(2 << 20, cap // _MIN_SEGMENTS_IN_CAP)
        if checksums and self.files.sizes.get(layout.SUPERSEDED, 0) < limit:
            self.files.append(
                layout.SUPERSEDED, "".join(f"{each}\n" for each in checksums).encode()
            )

    def _remove_frame(self, display: str) -> None:
        if display in self.displays:
            self.files.remove(layout.frame_name(self.displays[display], display))

    def _remove_every_segment(self) -> None:
        self._begin_segment()
        self._remove_segments(set(self._closed_segments))

    def _remove_segments(self, segments: set[int]) -> None:
        for name in list(self.files.sizes):
            if (parsed := layout.parse_name(name)) and parsed[0] in segments:
                self.files.remove(name)
        self.displays = {key: each for key, each in self.displays.items() if each not in segments}
        self._closed_segments = [each for each in self._closed_segments if each not in segments]
