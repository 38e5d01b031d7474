"""Turns a session's events into a journal: whose line is whose, cells, and redrawn displays."""

from __future__ import annotations

import contextlib
import math
import os
import re
import sys
import time
from collections.abc import Hashable

from .._store import paths
from .._store.limits import LogOptions
from .._store.status import Record, Status
from .ending import Ending
from .full_screen import PlainTail
from .journal import Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REDRAWS = re.compile(rb"\r(?!\n)|\x1b\[\d*[AK]")
# What a kernel tells a front end that reconnects. No notebook shows it.
_COMM_CHATTER = re.compile(rb"^No such comm(?:: [-0-9a-f]{32,36}| target registered: \S+)\n", re.M)
# A cleared output area that grows past this is ordinary output, and is never erased.
_MAX_FRAME_LINES = 200
_MAX_FRAME_BYTES = 1 << 16
# `clear_output()` without `wait` is also used once, to tidy up. Only quick repeats are redraws.
_QUICK_FRAME_SECONDS = 2.0
_SWEEP_SECONDS = 1.0


class _Frame:
    """What an output area has shown since it was cleared."""

    def __init__(self) -> None:
        self.lines = self.size = 0
        self.is_stale = True
        self.expires: float | None = None


class Transcript:
    def __init__(self, spec: dict[str, Any], secrets: list[str], resumed: Record | None) -> None:
        self._options = LogOptions(**spec["options"])
        self._encoding = spec["encoding"]
        record = resumed or Record.from_dict(spec["record"])
        self.journal = Journal(
            record, self._options, secrets, resume=bool(resumed), start_fields=spec["start"]
        )
        self._cells = {record.cell["id"]: record.cell} if record.cell else {}
        self._line_owners: dict[tuple[int, str], int] = {}
        self._areas: dict[tuple[int, int], list[str]] = {}
        self._plain_tails: dict[str, PlainTail] = {}
        self._frames: dict[Hashable, _Frame] = {}
        self._swept = time.monotonic()
        self._unwritten_end: tuple[str, dict[str, object]] | None = None

    def apply(self, event: dict[str, Any]) -> None:
        if handler := getattr(self, f"_on_{event['op']}", None):
            handler(event)

    def relayed(self, name: str, kind: str, data: bytes, *, terminal: bool) -> None:
        """Bytes from a descriptor."""
        screen = self.journal.source(name, terminal=terminal, encoding=self._encoding).screen
        if not self._is_prompt_spacing(data) or screen.is_mid_line:
            self.journal.feed(name, kind, data)
        if screen.full_screen:
            self._plain_tails.setdefault(name, PlainTail()).add(data, time.monotonic())
        else:
            self._plain_tails.pop(name, None)

    def tick(self) -> float:
        self._recover_from_full_screen(time.monotonic())
        if time.monotonic() - self._swept >= _SWEEP_SECONDS:
            self._swept = time.monotonic()
            self._sweep()
        return self.journal.tick()

    def stop(self) -> None:
        self.end(Ending(Status.STOPPED, "end", {}, "Recording was stopped."))
        self.close(patience=0)

    def end(self, ending: Ending) -> None:
        self._recover_from_full_screen(math.inf)
        self.journal.close_sources()
        self._frames.clear()
        died = ending.keyword == "died"
        fields = ending.fields if died else {"status": ending.status, **ending.fields}
        outcome = {
            "message": ending.message,
            "exit_code": ending.exit_code,
            "death": fields if died else None,
        }
        if self.journal.is_blank and not (died and self.journal.record.runner == "script"):
            # No file for a session that did nothing, unless a child of it has yet to print.
            self._unwritten_end = (ending.keyword, fields)
            self.journal.update(status=ending.status, ended=time.time(), **outcome)
        else:
            self.journal.finish(ending.status, ending.keyword, fields, **outcome)

    def close(self, *, patience: float) -> None:
        self.journal.close_sources()
        if self._unwritten_end and not self.journal.is_blank:
            self.journal.marker(self._unwritten_end[0], **self._unwritten_end[1])
        self._unwritten_end = None
        self.journal.close(patience)
        if self.journal.is_blank:
            self.journal.wait_for_record(1.0)
            with contextlib.suppress(OSError):  # No file, so nothing to list.
                os.unlink(paths.record_path(self.journal.record.id))

    def _recover_from_full_screen(self, now: float) -> None:
        for name, tail in list(self._plain_tails.items()):
            source = self.journal.sources.get(name)
            if source and source.screen.full_screen and (data := tail.take(now)):
                source.screen.full_screen = False
                self.journal.feed(name, name, data)

    def _is_prompt_spacing(self, data: bytes) -> bool:
        return data == b"\n" and self.journal.record.runner == "terminal" and not self._cells

    def _on_text(self, event: dict[str, Any]) -> None:
        kind, data = event["kind"], event["data"]
        if kind == "err" and not (data := _COMM_CHATTER.sub(b"", data)):
            return
        # Warnings stay ordinary lines: they matter most in the very loops that clear them.
        if kind in ("out", "res") and self._feed_frame(self._area_of(event), kind, data):
            return
        stream, thread = (event["pid"], kind), event["thread"]
        own = (*stream, thread)
        # Threads share their stream's screen, as they share its bars. One that would break into
        # another's plain line gets a screen of its own until its line is finished.
        if own in self.journal.sources or self._would_interrupt(stream, thread, data):
            self.journal.feed(own, kind, data)
            if not self.journal.sources[own].screen.is_mid_line:
                self.journal.close_source(own)
            return
        if self._is_prompt_spacing(data) and not self.journal.source(stream).screen.is_mid_line:
            return
        self.journal.feed(stream, kind, data)
        if data.endswith(b"\n") or _REDRAWS.search(data, data.rfind(b"\n") + 1):
            self._line_owners.pop(stream, None)
        else:
            self._line_owners[stream] = thread

    def _would_interrupt(self, stream: tuple[int, str], thread: int, data: bytes) -> bool:
        source = self.journal.sources.get(stream)
        is_taken = self._line_owners.get(stream, thread) != thread
        return bool(is_taken and source and source.screen.is_mid_line and not _REDRAWS.search(data))

    def _on_cell_start(self, event: dict[str, Any]) -> None:
        cell = {"n": event["n"], "id": event["id"], "started": time.time()}
        self._cells[event["id"]] = cell
        self.journal.marker("cell", n=event["n"], state="running", id=event["id"])
        if source := event["source"]:
            # A stray CR or escape in the source must not fold any of it away.
            source = re.sub(r"\r\n?", "\n", source).replace("\x1b", "␛").replace("\b", "␈")
            if self._options.mask_secrets:
                source = self.journal.masker.mask_source(source)
            self.journal.feed("in", "in", source.encode(errors="replace"))
            self.journal.close_source("in")
        self.journal.update_soon(cell=cell)

    def _on_cell_end(self, event: dict[str, Any]) -> None:
        self._cells.pop(event["id"], None)
        self._recover_from_full_screen(math.inf)
        if not self._cells:  # Otherwise a subshell's cell is still drawing.
            self._close_cell_sources(event["pid"], event["thread"])
        fields = {key: event[key] for key in ("n", "state", "id", "seconds", "error")}
        self.journal.marker("cell", **fields)
        self.journal.update_soon(cell=next(iter(self._cells.values()), None))

    def _on_gap(self, event: dict[str, Any]) -> None:
        self.journal.marker("gap", reason=event["reason"], lost_writes=event.get("lost_writes"))

    def _on_secrets(self, event: dict[str, Any]) -> None:
        self.journal.masker.add(event["values"])

    def _on_options(self, event: dict[str, Any]) -> None:
        if event["id"] == self.journal.record.id:
            self.journal.close_sources()  # A screen keeps the colour setting that it began with.
            vars(self._options).update(event["options"])

    def _on_label(self, event: dict[str, Any]) -> None:
        # A program that crashes in full screen never leaves it, and its traceback must be kept.
        if event["kind"] in ("err", "exc"):
            for source in self.journal.sources.values():
                source.screen.full_screen = False

    def _on_redraw(self, event: dict[str, Any]) -> None:
        """A display that is updated in place. Empty text removes it."""
        key = ("display", event["key"])
        source = self.journal.source(key)
        source.held = True
        source.screen.clear()
        self.journal.feed(key, "res", event["text"].encode(errors="replace"))
        if event["final"] or len(event["text"]) > _MAX_FRAME_BYTES:
            self.journal.close_source(key)

    def _on_enter_area(self, event: dict[str, Any]) -> None:
        """The thread's output now goes to an Output widget."""
        areas = self._areas.setdefault((event["pid"], event["thread"]), [])
        areas.append(event["key"])
        del areas[:-_MAX_FRAME_LINES]

    def _on_leave_area(self, event: dict[str, Any]) -> None:
        writer = (event["pid"], event["thread"])
        self._areas[writer] = [key for key in self._areas.get(writer, ()) if key != event["key"]]
        if not self._areas[writer]:
            del self._areas[writer]

    def _on_clear(self, event: dict[str, Any]) -> None:
        frame = self._frames.setdefault(self._area_of(event), _Frame())
        frame.is_stale = True  # It is erased when something replaces it, and kept otherwise.
        frame.expires = None if event["wait"] else time.monotonic() + _QUICK_FRAME_SECONDS

    def _area_of(self, event: dict[str, Any]) -> Hashable:
        writer = (event["pid"], event["thread"])
        return ("area", self._areas[writer][-1] if writer in self._areas else writer)

    def _feed_frame(self, area: Hashable, kind: str, data: bytes) -> bool:
        frame = self._frames.get(area)
        if frame is None:
            return False
        source = self.journal.source(area)
        source.held = True
        if frame.is_stale:
            source.screen.clear()
            frame.is_stale, frame.lines, frame.size = False, 0, 0
        self.journal.feed(area, kind, data)
        frame.lines += data.count(b"\n")
        frame.size += len(data)
        if frame.lines > _MAX_FRAME_LINES or frame.size > _MAX_FRAME_BYTES:
            self._keep_frame(area)
        return True

    def _keep_frame(self, area: Hashable) -> None:
        source = self.journal.sources.get(area)
        if source and source.screen.is_mid_line and self._frames[area].size <= _MAX_FRAME_BYTES:
            return
        del self._frames[area]
        self.journal.close_source(area)

    def _close_cell_sources(self, pid: int, thread: int) -> None:
        """Finish every line, but for those that another thread or process is still writing."""
        self._sweep()
        for key in list(self.journal.sources):
            match key:
                case (int(writer), str(kind)):
                    owner = (writer, self._line_owners.get((writer, kind), thread))
                case (int(writer), str(), int(own_thread)):
                    owner = (writer, own_thread)
                case _:
                    owner = (pid, thread)
            if owner == (pid, thread):
                self.journal.close_source(key)
        self._frames.clear()

    def _sweep(self) -> None:
        for area, frame in list(self._frames.items()):
            if frame.expires is not None and time.monotonic() > frame.expires:
                self._keep_frame(area)
        for key in list(self.journal.sources):
            if isinstance(key, tuple) and isinstance(key[0], int) and not _exists(key[0]):
                self.journal.close_source(key)
        self._line_owners = {
            key: thread for key, thread in self._line_owners.items() if key in self.journal.sources
        }


def _exists(pid: int) -> bool:
    if sys.platform == "win32":  # Only the session itself writes, and signal 0 would be Ctrl-C.
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
