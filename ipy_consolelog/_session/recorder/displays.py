"""Folds what a notebook redraws: updated displays, and areas that `clear_output` empties."""

import time
from collections.abc import Hashable

from ..._journal.journal import Journal

Writer = tuple[int, int]  # A process and one of its threads.

# An area that grows past this since it was cleared is ordinary output, and is never erased.
_MAX_FRAME_LINES = 200
_MAX_FRAME_BYTES = 1 << 16
_MAX_NESTING = 100
# `clear_output()` without `wait` is also used once, to tidy up. Only quick repeats are redraws.
_QUICK_FRAME_SECONDS = 2.0


class _Frame:
    """What an area has shown since it was cleared."""

    def __init__(self) -> None:
        self.lines = self.size = 0
        self.is_stale = True
        self.expires: float | None = None


class Displays:
    """An area is a cell's output, or the Output widget that a thread is inside."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._widgets: dict[Writer, list[str]] = {}
        self._frames: dict[Hashable, _Frame] = {}

    def redraw(self, display_id: str, text: str, *, final: bool) -> None:
        """Empty text removes the display."""
        key = ("display", display_id)
        source = self._journal.source(key)
        source.held = True
        source.screen.clear()
        self._journal.feed(key, "res", text.encode(errors="replace"))
        if final or len(text) > _MAX_FRAME_BYTES:
            self._journal.close_source(key)

    def enter(self, writer: Writer, widget: str) -> None:
        self._widgets[writer] = [*self._widgets.get(writer, ()), widget][-_MAX_NESTING:]

    def leave(self, writer: Writer, widget: str) -> None:
        if others := [each for each in self._widgets.pop(writer, ()) if each != widget]:
            self._widgets[writer] = others

    def clear(self, writer: Writer, *, wait: bool) -> None:
        frame = self._frames.setdefault(self._area_of(writer), _Frame())
        frame.is_stale = True  # It is erased when something replaces it, and kept otherwise.
        frame.expires = None if wait else time.monotonic() + _QUICK_FRAME_SECONDS

    def take(self, writer: Writer, kind: str, data: bytes) -> bool:
        """True if this output belongs to a frame, and has been added to it."""
        area = self._area_of(writer)
        frame = self._frames.get(area)
        # Warnings stay ordinary lines: they matter most in the very loops that clear them.
        if frame is None or kind not in ("out", "res"):
            return False
        source = self._journal.source(area)
        source.held = True
        if frame.is_stale:
            source.screen.clear()
            frame.is_stale, frame.lines, frame.size = False, 0, 0
        self._journal.feed(area, kind, data)
        frame.lines += data.count(b"\n")
        frame.size += len(data)
        if frame.lines > _MAX_FRAME_LINES or frame.size > _MAX_FRAME_BYTES:
            self._keep(area)
        return True

    def keep_expired_frames(self) -> None:
        for area, frame in list(self._frames.items()):
            if frame.expires is not None and time.monotonic() > frame.expires:
                self._keep(area)

    def forget_frames(self) -> None:
        self._frames.clear()

    def _area_of(self, writer: Writer) -> Hashable:
        return ("area", self._widgets[writer][-1] if writer in self._widgets else writer)

    def _keep(self, area: Hashable) -> None:
        source = self._journal.sources.get(area)
        if source and source.screen.is_mid_line and self._frames[area].size <= _MAX_FRAME_BYTES:
            return
        del self._frames[area]
        self._journal.close_source(area)
