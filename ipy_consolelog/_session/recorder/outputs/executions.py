"""Turns a kernel's output events into stored ones, and keeps them within the session's cap."""

from __future__ import annotations

import contextlib
import json
import time

from ...._journal import messages
from ...._journal.journal import Journal
from ...._journal.mask_data import DataMasker
from ...._store import paths
from ...._store.outputs import layout
from ... import events
from . import session_cap
from .execution_files import ExecutionFiles
from .masking import StreamMasker, mask_content
from .pending_writes import PendingWrites
from .shared_cap import SharedCap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...._store.outputs.building import Json

# A thread's message can name a request just before that starts. Most requests that are named and
# have not started never will, since they are no cells, so little is remembered of them.
_MAX_UNSTARTED_REQUESTS = 8
_MAX_UNSTARTED_BYTES = 2 << 20
_GONE = "These outputs were deleted, to stay within max_output_bytes."

_Sequel = events.Streamed | events.Cleared | events.Prompted | events.Answered | events.Replied


class Executions:
    """The writer of one session's kept outputs: its index, and the files of each execution."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._masker = DataMasker(journal.masker)
        self._log_id = journal.record.id
        self._index = PendingWrites(paths.outputs_folder(self._log_id))
        self._by_request: dict[str, ExecutionFiles] = {}
        self._unstarted: dict[str, ExecutionFiles] = {}  # By request, the oldest first.
        self._running: list[ExecutionFiles] = []
        self._holding: dict[int, ExecutionFiles] = {}  # Those that have files.
        self._showing: dict[str, set[ExecutionFiles]] = {}  # By display: those that have shown it.
        self._latest: dict[str, ExecutionFiles] = {}  # By cell.
        self._unwritten: set[ExecutionFiles] = set()
        self._time = 0.0
        self._last_number = 0
        self._shared_cap = SharedCap()
        self._is_full = False

    @property
    def _cap(self) -> int:
        return self._journal.options.max_output_bytes

    def resume(self) -> None:
        """Carry on from a recorder that was killed, if there was one."""
        self._index.scan()
        if not self._index.sizes:
            return
        from ...._store.outputs.index import open_index

        for execution in open_index(self._journal.record).executions:
            kept = self._open(execution.request, execution.number, execution.cell or execution.hash)
            kept.resume()
            self._holding[kept.number] = kept
            for display in kept.displays:
                self._showing.setdefault(display, set()).add(kept)
            kept.has_ended = execution.ended is not None
            if not kept.has_ended:
                self._running.append(kept)
        self._index.append(layout.INDEX, b"\n")  # Its last line may be torn.
        self.add_gap("Some output may be missing here: the recorder was restarted.")

    def apply(self, event: events.OutputEvent, now: float) -> None:
        self._time = max(now, self._time + 1e-6)
        if isinstance(event, events.Started):
            self._start(event)
        elif isinstance(event, events.Unkept):
            reason = f"Session {self._log_id} ran some cells with record_outputs off."
            self._note(type="trouble", reason=f"{reason} Their outputs were not kept.")
        elif isinstance(event, events.Shown):
            self._show(self._execution_of(event.request) if event.request else None, event)
        elif isinstance(event, events.Streamed | events.Cleared):
            if event.request:
                self._continue(self._execution_of(event.request), event)
        elif kept := self._by_request.get(event.request):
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
        self._shared_cap.note_size(size, self._cap)

    def _execution_of(self, request: str) -> ExecutionFiles:
        kept = self._by_request.get(request) or self._unstarted.setdefault(
            request, ExecutionFiles()
        )
        if len(self._unstarted) > _MAX_UNSTARTED_REQUESTS:
            self._unstarted.pop(next(iter(self._unstarted))).drop_all()
        return kept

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
            source = self._masker.mask_source(source)
        fields = {"request": start.request, "cell": start.cell, "hash": start.hash}
        self._note(
            type="start", number=number, **fields, source=source, count=start.count, time=self._time
        )

    def _open(self, request: str, number: int, cell: str) -> ExecutionFiles:
        kept = self._unstarted.pop(request, None) or ExecutionFiles()
        kept.start(self._index.folder, number, cell)
        if kept.files.size:
            self._touch(kept)
        self._by_request[request] = self._latest[cell] = kept
        self._last_number = number
        return kept

    def _continue(self, kept: ExecutionFiles, event: _Sequel) -> None:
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

    def _finish(self, kept: ExecutionFiles, state: str, message: str | None) -> None:
        with contextlib.suppress(ValueError):
            self._running.remove(kept)
        kept.has_ended = True
        fields = {"state": state, "message": message, "has_outputs": bool(kept.files.size)}
        self._note(type="end", number=kept.number, **fields, time=self._time)

    def _add_text(self, kept: ExecutionFiles, name: str, text: str) -> None:
        if not text:
            return
        if kept.clear_is_waiting:
            kept.clear(self._time, self._cap)
        kept.note_text(name, text)
        if kept.stream is None or kept.stream.name != name:
            kept.stream = StreamMasker(name)
        erase = 0
        if self._journal.options.mask_secrets:
            erase, text = kept.stream.mask(text, self._masker)
        step = max(1000, min(self._cap // 128, 1 << 20))  # A segment ends only between events.
        for start in range(0, len(text) or 1, step):
            event = {"type": "stream", "time": self._time, "name": name}
            event |= {"erase": erase} if erase and not start else {}
            self._add(kept, event | {"text": text[start : start + step]})

    def _show(self, kept: ExecutionFiles | None, shown: events.Shown) -> None:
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
            return event | _in_place_of_an_output(f"it is larger than {limit:,} bytes")
        raw = json.loads(shown.content, parse_constant=lambda _: None)  # No browser reads NaN.
        if layout.is_nested_too_deeply(raw):
            return event | _in_place_of_an_output(layout.TOO_DEEP)
        if shown.type != "error":
            raw = {"data": raw.get("data") or {}, "metadata": raw.get("metadata") or {}}
        content, sums = raw, [shown.stands_for or layout.sum_of_output(raw)]
        if self._journal.options.mask_secrets:
            content = mask_content(raw, self._masker)
        if shown.stands_for or content != raw:
            sums.append(layout.sum_of_output(content))
            event["bar" if shown.stands_for else "masked"] = True
        if images := [each for each in content.get("data", ()) if each.startswith("image/")]:
            event["images"] = images
        return event | {"content": content, "sums": sums}

    def _mask(self, text: str) -> str:
        return self._masker.mask_text(text) if self._journal.options.mask_secrets else text

    def _add(self, kept: ExecutionFiles, event: Json) -> None:
        kept.add(event, self._cap)
        self._touch(kept)

    def _touch(self, kept: ExecutionFiles) -> None:
        """Note that an execution's outputs have changed."""
        if not kept.has_started:
            while kept.files.size > _MAX_UNSTARTED_BYTES and kept.has_a_middle:
                kept.drop_from_the_middle()
            return
        if kept.has_ended and not kept.changed_late:
            kept.changed_late = True
            self._note(type="late", number=kept.number)
        self._holding[kept.number] = kept
        self._unwritten.add(kept)

    def _note(self, **entry: object) -> None:
        self._index.append(layout.INDEX, layout.to_line(entry))

    def _keep_within_cap(self) -> int:
        """Returns the size that is left."""
        excess = self._size() - self._cap
        if excess > 0:
            for kept in session_cap.shrink(self._holding.values(), self._latest, excess):
                self._unwritten.add(kept)
                if not kept.files.size and not kept.is_noted_as_gone:
                    kept.is_noted_as_gone = True
                    self._note(type="gone", number=kept.number, reason=_GONE)
        return self._size()

    def _size(self) -> int:
        return self._index.size + sum(each.files.size for each in self._holding.values())


def _in_place_of_an_output(why: str) -> Json:
    content = {"data": {"text/plain": f"[This output was not kept: {why}.]"}, "metadata": {}}
    return {"type": "display_data", "content": content, "sums": [], "lost": True}
