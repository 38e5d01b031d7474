"""Folds what a notebook redraws: updated displays, and those that `clear_output` wipes.

Clearing never takes a printed line out of the log.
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
    """A cell's output, or an Output widget, once it has been cleared."""

    def __init__(self, journal: Journal, name: Hashable) -> None:
        self.displays = UpdatedDisplay(journal, ("displays", name))
        self._shown: list[bytes] | None = None  # None while displays are ordinary output.
        self._cleared = -math.inf
        self.has_printed = False

    def clear(self, *, wait: bool) -> None:
        now = time.monotonic()
        if wait or now - self._cleared < _QUICK_FRAME_SECONDS:
            self._shown = []  # They are erased when something replaces them, and kept otherwise.
        else:
            self._stop_folding()
        self._cleared = now
        self.has_printed = False

    def take_display(self, data: bytes) -> bool:
        if self._shown is None:
            return False
        self._shown.append(data)
        frame = b"".join(self._shown)
        self.displays.draw(frame.decode(errors="replace"))
        is_large = len(self._shown) > _MAX_FRAME_WRITES or len(frame) > _MAX_FRAME_BYTES
        if is_large and data.endswith(b"\n"):
            self._stop_folding()
        return True

    def _stop_folding(self) -> None:
        self.displays.finish()
        self._shown = None


class Displays:
    """The displays of one session that may still be redrawn, and who is writing into which."""

    def __init__(self, journal: Journal, writers: WriterLines) -> None:
        self._journal = journal
        self._writers = writers
        self._widgets: dict[WriterId, list[str]] = {}  # The Output widgets that a thread is inside.
        self._areas: dict[Hashable, _ClearedArea] = {}
        self._updated: dict[str, UpdatedDisplay] = {}  # Later cells may update them too.

    def redraw(self, display_id: str, text: str, *, final: bool) -> None:
        """Empty text removes the display."""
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
        self._widgets[writer] = [*self._widgets.get(writer, ()), widget][-_MAX_NESTING:]

    def leave(self, writer: WriterId, widget: str) -> None:
        if others := [each for each in self._widgets.pop(writer, ()) if each != widget]:
            self._widgets[writer] = others

    def clear(self, writer: WriterId, *, wait: bool) -> None:
        name = self._area_of(writer)
        area = self._areas.get(name) or self._areas.setdefault(
            name, _ClearedArea(self._journal, name)
        )
        if area.has_printed or name == writer:  # A widget's clear leaves the cell's line alone.
            self._writers.finish_line(writer, "out")
        area.clear(wait=wait)

    def take(self, writer: WriterId, kind: str, data: bytes) -> bool:
        """True if this output belongs to a frame, and has been added to it."""
        area = self._areas.get(self._area_of(writer))
        if area and kind == "out":
            area.has_printed = True
        if area and kind == "res" and area.take_display(data):
            return True
        if kind in ("res", "exc"):  # The rows so far come before a result.
            self._look()
            self._look()
        return False

    def sweep(self) -> None:
        """Call it about once a second."""
        self._look()

    def forget_frames(self) -> None:
        self._areas.clear()

    def _look(self) -> None:
        for display in (*self._updated.values(), *(each.displays for each in self._areas.values())):
            display.look()

    def _area_of(self, writer: WriterId) -> Hashable:
        return self._widgets[writer][-1] if writer in self._widgets else writer
