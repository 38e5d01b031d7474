"""Turns a session's events, and what its descriptors carry, into one log."""

from __future__ import annotations

import contextlib
import math
import os
import re
import time

from ..._journal.journal import Journal
from ..._journal.options import LogOptions
from ..._store import paths
from ..._store.status import Record, Status
from .displays import Displays, Writer
from .ending import Ending
from .full_screen import PlainTail
from .writers import Writers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What a kernel tells a front end that reconnects. No notebook shows it.
_COMM_CHATTER = re.compile(rb"^No such comm(?:: [-0-9a-f]{32,36}| target registered: \S+)\n", re.M)
_SWEEP_SECONDS = 1.0


class Transcript:
    def __init__(self, spec: dict[str, Any], secrets: list[str], resumed: Record | None) -> None:
        self._options = LogOptions(**spec["options"])
        self._encoding = spec["encoding"]
        record = resumed or Record.from_dict(spec["record"])
        self.journal = Journal(
            record, self._options, secrets, resume=bool(resumed), start_fields=spec["start"]
        )
        self._cells = {record.cell["id"]: record.cell} if record.cell else {}
        self._writers = Writers(self.journal)
        self._displays = Displays(self.journal)
        self._plain_tails: dict[str, PlainTail] = {}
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
            self._displays.keep_expired_frames()
            self._writers.finish_lines_of_ended_processes()
        return self.journal.tick()

    def stop(self) -> None:
        self.end(Ending(Status.STOPPED, "end", {}, "Recording was stopped."))
        self.close(patience=0)

    def end(self, ending: Ending) -> None:
        self._recover_from_full_screen(math.inf)
        self.journal.close_sources()
        self._displays.forget_frames()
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
        kind, data, writer = event["kind"], event["data"], _writer_of(event)
        if kind == "err":
            data = _COMM_CHATTER.sub(b"", data)
        if self._is_prompt_spacing(data) and not self._writers.is_mid_line(event["pid"], kind):
            return
        if data and not self._displays.take(writer, kind, data):
            self._writers.write(writer, kind, data)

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
            self._writers.finish_lines(_writer_of(event))
            self._displays.forget_frames()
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
        self._displays.redraw(event["key"], event["text"], final=event["final"])

    def _on_enter_area(self, event: dict[str, Any]) -> None:
        self._displays.enter(_writer_of(event), event["key"])

    def _on_leave_area(self, event: dict[str, Any]) -> None:
        self._displays.leave(_writer_of(event), event["key"])

    def _on_clear(self, event: dict[str, Any]) -> None:
        self._displays.clear(_writer_of(event), wait=event["wait"])


def _writer_of(event: dict[str, Any]) -> Writer:
    return event["pid"], event["thread"]
