"""Turns a kernel's output events into stored ones, and keeps them within the session's cap."""

from __future__ import annotations

import contextlib
import json
import os
import time

from ...._journal import messages
from ...._journal.journal import Journal
from ...._store import paths
from ...._store.outputs import layout
from ... import events
from . import room
from .batch import Batch
from .masking import StreamMasker, mask_content
from .segments import Segments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...._store.outputs.building import Json

_ROOM_STEP_BYTES = 32_000_000  # Other sessions are measured again each time we grow by this.
_GONE = "These outputs were deleted, to stay within max_output_bytes."

_Sequel = events.Streamed | events.Cleared | events.Prompted | events.Answered | events.Replied


class Executions:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._log_id = journal.record.id
        self._index = Batch(paths.outputs_folder(self._log_id))
        self._by_request: dict[str, Segments] = {}
        self._running: list[Segments] = []
        self._holding: dict[int, Segments] = {}  # Those that have files.
        self._showing: dict[str, set[Segments]] = {}  # By display: those that have shown it.
        self._latest: dict[str, Segments] = {}  # By cell.
        self._unwritten: set[Segments] = set()
        self._time = 0.0
        self._last_number = 0
        self._room = room.SHARED_BYTES
        self._next_survey = 0
        self._is_full = False

    @property
    def _cap(self) -> int:
        return min(self._journal.options.max_output_bytes, max(self._room, _ROOM_STEP_BYTES))

    def resume(self) -> None:
        """Carry on from a recorder that was killed, if there was one."""
        self._index.scan()
        if not self._index.sizes:
            return
        from ...._store.outputs.reading import open_outputs

        for execution in open_outputs(self._journal.record).executions:
            kept = self._open(execution.request, execution.number, execution.cell or execution.hash)
            kept.resume()
            self._touch(kept)
            for display in kept.displays:
                self._showing.setdefault(display, set()).add(kept)
            kept.has_ended = execution.ended is not None
            if not kept.has_ended:
                self._running.append(kept)
        self._index.append(layout.INDEX, b"\n")  # Its last line may be torn.
        self.add_gap("Some output may be missing here: the recorder was restarted.")

    def apply(self, event: events.OutputEvent, now: float) -> None:
        self._time = max(now, self._time + 1e-6)
        kept = self._by_request.get(event.request or "")
        if isinstance(event, events.Started):
            self._start(event)
        elif isinstance(event, events.Unkept):
            reason = f"Session {self._log_id} ran some cells with record_outputs off."
            self._note(type="trouble", reason=f"{reason} Their outputs were not kept.")
        elif isinstance(event, events.Shown):
            self._show(kept, event)
        elif kept:
            self._continue(kept, event)

    def add_gap(self, reason: str) -> None:
        for kept in self._running:
            self._add(kept, layout.gap_event(reason, self._time))

    def end(self, state: str, message: str, last_words: dict[str, str]) -> None:
        self._time = max(time.time(), self._time)
        for name, text in last_words.items() if self._running else ():
            self._add_text(self._running[-1], name, text)
        for kept in list(self._running):
            self._finish(kept, state, message)

    def write(self) -> None:
        size = self._keep_within_cap()
        for kept in list(self._unwritten):
            kept.files.write()
            self._unwritten.remove(kept)
        self._index.write()  # Last, so that an execution that has ended is all there.
        if size > self._next_survey:
            self._next_survey = size + _ROOM_STEP_BYTES
            cap = self._journal.options.max_output_bytes
            self._room = room.make_room(self._log_id, min(self._next_survey, cap), cap)

    def _start(self, start: events.Started) -> None:
        if not self._index.size:
            self._note(type="header", format=layout.FORMAT, kernel=json.loads(start.kernel))
        if self._index.size > self._cap // 2:
            if not self._is_full:
                self._is_full = True
                reason = f"Session {self._log_id} ran too many cells for max_output_bytes."
                self._note(type="trouble", reason=f"{reason} The later ones were not kept.")
            return
        number = self._last_number + 1
        self._running.append(self._open(start.request, number, start.cell or start.hash))
        source = start.source
        if source and self._journal.options.mask_secrets:
            source = self._journal.masker.mask_source(source)
        fields = {"request": start.request, "cell": start.cell, "hash": start.hash}
        self._note(
            type="start", number=number, **fields, source=source, count=start.count, time=self._time
        )

    def _open(self, request: str, number: int, cell: str) -> Segments:
        kept = Segments(os.path.join(self._index.folder, str(number)), number, cell)
        self._by_request[request] = self._latest[cell] = kept
        self._last_number = number
        return kept

    def _continue(self, kept: Segments, event: _Sequel) -> None:
        match event:
            case events.Streamed():
                self._add_text(kept, event.name, event.text)
            case events.Cleared(wait=True):
                kept.clear_is_waiting = True
            case events.Cleared():
                was_waiting = kept.clear_is_waiting
                kept.clear(self._time, self._cap)
                kept.clear_is_waiting = was_waiting
                self._touch(kept)
            case events.Prompted():
                prompt = {"text": self._mask(event.text), "password": event.password}
                self._note(type="prompt", number=kept.number, prompt=prompt)
            case events.Answered():
                self._note(type="prompt", number=kept.number, prompt=None)
                self._add_text(kept, "stdout", event.echo)
            case events.Replied():
                self._finish(kept, event.state, None)
            case _:
                messages.unhandled(event)

    def _finish(self, kept: Segments, state: str, message: str | None) -> None:
        with contextlib.suppress(ValueError):
            self._running.remove(kept)
        kept.has_ended = True
        fields = {"state": state, "message": message, "has_outputs": bool(kept.files.size)}
        self._note(type="end", number=kept.number, **fields, time=self._time)

    def _add_text(self, kept: Segments, name: str, text: str) -> None:
        if not text:
            return
        if kept.clear_is_waiting:
            kept.clear(self._time, self._cap)
        kept.note_text(name, text)
        if kept.stream is None or kept.stream.name != name:
            kept.stream = StreamMasker(name)
        erase = 0
        if self._journal.options.mask_secrets:
            erase, text = kept.stream.mask(text, self._journal.masker)
        step = max(1000, self._cap // 64)  # No one event may take up the cap.
        for start in range(0, len(text) or 1, step):
            event = {"type": "stream", "time": self._time, "name": name}
            event |= {"erase": erase} if erase and not start else {}
            self._add(kept, event | {"text": text[start : start + step]})

    def _show(self, kept: Segments | None, shown: events.Shown) -> None:
        display = shown.display_id and layout.checksum(shown.display_id)
        event = self._describe(shown) | ({"display": display} if display else {})
        showing = self._showing.get(display or "", ())
        others = {each for each in showing if display in each.displays}
        if kept:  # First, since it may be among the others, and its frame must follow.
            self._add(kept, event)
        if display:
            for other in others:
                other.update(event | {"type": "update"}, self._cap, is_last=shown.is_last)
                self._touch(other)
            self._showing[display] = others | {kept} if kept else others

    def _describe(self, shown: events.Shown) -> Json:
        event: Json = {"type": shown.type, "time": self._time, "count": shown.count}
        limit = min(layout.MAX_BUNDLE_BYTES, self._cap // 2)
        if shown.content is None or len(shown.content) > limit:
            text = f"[This output was not kept: it is larger than {limit:,} bytes.]"
            content = {"data": {"text/plain": text}, "metadata": {}}
            return event | {"type": "display_data", "content": content, "sums": [], "lost": True}
        raw = json.loads(shown.content, parse_constant=lambda _: None)  # No browser reads NaN.
        if shown.type != "error":
            raw = {"data": raw.get("data") or {}, "metadata": raw.get("metadata") or {}}
        content, sums = raw, [shown.stands_for or layout.sum_of_output(raw)]
        if self._journal.options.mask_secrets:
            content = mask_content(raw, self._journal.masker)
        if shown.stands_for or content != raw:
            sums.append(layout.sum_of_output(content))
            event["bar" if shown.stands_for else "masked"] = True
        if images := [each for each in content.get("data", ()) if each.startswith("image/")]:
            event["images"] = images
        return event | {"content": content, "sums": sums}

    def _mask(self, text: str) -> str:
        return self._journal.masker.mask(text) if self._journal.options.mask_secrets else text

    def _add(self, kept: Segments, event: Json) -> None:
        kept.add(event, self._cap)
        self._touch(kept)

    def _touch(self, kept: Segments) -> None:
        if kept.has_ended and not kept.changed_late:
            kept.changed_late = True
            self._note(type="late", number=kept.number)
        self._holding[kept.number] = kept
        self._unwritten.add(kept)

    def _note(self, **entry: object) -> None:
        self._index.append(layout.INDEX, layout.to_line(entry))

    def _keep_within_cap(self) -> int:
        """Earlier runs of a cell go first, then the oldest. Returns the size that is left."""
        size = sum(each.files.size for each in self._holding.values())
        if self._index.size + size <= self._cap:
            return self._index.size + size
        held = [each for each in self._holding.values() if each.files.size]
        for kept in sorted(held, key=lambda each: (self._latest[each.cell] is each, each.number)):
            size -= kept.files.size
            room_left = self._cap - self._index.size - size
            while kept.files.size > room_left and kept.drop_oldest():
                pass
            if kept.files.size > room_left and kept.has_ended:
                kept.drop_all()
                self._note(type="gone", number=kept.number, reason=_GONE)
            size += kept.files.size
            self._unwritten.add(kept)
            if self._index.size + size <= self._cap:
                break
        return self._index.size + size
