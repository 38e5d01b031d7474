"""Folds what a notebook redraws: displays that are updated, and those that `clear_output` replaces.

An area is a cell's own output, or an Output widget. A frame, here, is the displays that an area
shows between two clears. Clearing never takes a printed line out of the log.
"""

import math
import time
from collections.abc import Hashable

from ..._journal.journal import Journal
from .display_updates import UpdatedDisplay
from .writer_lines import WriterId, WriterLines

# An area that shows more than this between two clears is ordinary output from then on.
_MAX_FRAME_WRITES = 200
_MAX_FRAME_BYTES = 1 << 16
_MAX_NESTING = 100
_MAX_DISPLAYS = 256
# `clear_output()` without `wait` is also used once, to tidy up. Only quick repeats are redraws.
_QUICK_FRAME_SECONDS = 2.0


class _ClearedArea:
    """An area that has been cleared, so that its displays may be the frames of an animation."""

    def __init__(self, journal: Journal, name: Hashable) -> None:
        self.displays = UpdatedDisplay(journal, ("displays", name))
        # The displays of the current frame, or None while they are logged as ordinary output.
        self._frame: list[bytes] | None = None
        self._cleared_at = -math.inf
        self.has_printed = False

    def clear(self, *, wait: bool) -> None:
        now = time.monotonic()
        if wait or now - self._cleared_at < _QUICK_FRAME_SECONDS:
            # The last frame is erased only when another replaces it, so the final one is logged.
            self._frame = []
        else:
            self._stop_folding()
        self._cleared_at = now
        self.has_printed = False

    def take_display(self, data: bytes) -> bool:
        """Add a display to the current frame. Returns False if the area is not being folded."""
        if self._frame is None:
            return False
        self._frame.append(data)
        frame = b"".join(self._frame)
        self.displays.draw(frame.decode(errors="replace"))
        is_large = len(self._frame) > _MAX_FRAME_WRITES or len(frame) > _MAX_FRAME_BYTES
        if is_large and data.endswith(b"\n"):
            self._stop_folding()
        return True

    def _stop_folding(self) -> None:
        self.displays.finish()
        self._frame = None


class Displays:
    """The displays of one log that may be redrawn, and the area that each thread writes to."""

    def __init__(self, journal: Journal, writers: WriterLines) -> None:
        self._journal = journal
        self._writers = writers
        self._widgets: dict[WriterId, list[str]] = {}  # The Output widgets that a thread is inside.
        self._areas: dict[Hashable, _ClearedArea] = {}
        # These are the displays that have an id. They outlast their cell, since later cells may
        # update them.
        self._updated: dict[str, UpdatedDisplay] = {}

    def redraw(self, display_id: str, text: str, *, final: bool) -> None:
        """Give the display with this id new text. Empty text removes the display."""
        display = self._updated.pop(display_id, None) or UpdatedDisplay(
            self._journal, ("display", display_id)
        )
        display.draw(text)
        if final:
            display.finish()
            return
        self._updated[display_id] = display
        if len(self._updated) > _MAX_DISPLAYS:
            self._updated.pop(next(iter(self._updated))).finish()

    def enter(self, writer: WriterId, widget: str) -> None:
        """Note that a thread has entered `with widget:`."""
        self._widgets[writer] = [*self._widgets.get(writer, ()), widget][-_MAX_NESTING:]

    def leave(self, writer: WriterId, widget: str) -> None:
        if others := [each for each in self._widgets.pop(writer, ()) if each != widget]:
            self._widgets[writer] = others

    def clear(self, writer: WriterId, *, wait: bool) -> None:
        name = self._area_of(writer)
        area = self._areas.get(name) or self._areas.setdefault(
            name, _ClearedArea(self._journal, name)
        )
        # Clearing a widget does not end a line that the cell itself is printing.
        if area.has_printed or name == writer:
            self._writers.finish_line(writer, "out")
        area.clear(wait=wait)

    def take(self, writer: WriterId, kind: str, data: bytes) -> bool:
        """If this output is part of a frame, add it there and return True."""
        area = self._areas.get(self._area_of(writer))
        if area and kind == "out":
            area.has_printed = True
        if area and kind == "res" and area.take_display(data):
            return True
        # Rows that a display has added so far belong before this result. It takes one check to find
        # new rows, and a second to log them.
        if kind in ("res", "exc"):
            self._log_new_rows()
            self._log_new_rows()
        return False

    def sweep(self) -> None:
        """Log the rows that displays have added. Call this about once a second."""
        self._log_new_rows()

    def forget_frames(self) -> None:
        self._areas.clear()

    def _log_new_rows(self) -> None:
        for display in (*self._updated.values(), *(each.displays for each in self._areas.values())):
            display.log_new_rows()

    def _area_of(self, writer: WriterId) -> Hashable:
        """The key of a thread's area: its innermost Output widget, or else the thread itself."""
        return self._widgets[writer][-1] if writer in self._widgets else writer
