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
from .masking import StreamMasker, mask_content, mask_widget_value
from .pending_writes import PendingWrites
from .shared_cap import SharedCap
from .widgets import OutputWidgetFiles, SessionWidgets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...._store.outputs.building import Json

# A thread's output can name a request just before that request starts. But most requests that are
# named and have not started are not cells, and never will start, so little is kept of them.
_MAX_UNSTARTED_REQUESTS = 8
_MAX_UNSTARTED_BYTES = 2 << 20
_DELETED_REASON = "These outputs were deleted, to stay within max_output_bytes."
_WIDGET_NOT_SENT = "This widget was not kept: it is too large, or changed with record_outputs off."

# These events add to an execution that has been seen before.
_FollowingEvent = (
    events.Streamed | events.Cleared | events.Prompted | events.Answered | events.Replied
)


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
        self._with_files: dict[
            int, ExecutionFiles
        ] = {}  # By number: the executions that have files.
        # By display: the executions that have shown it.
        self._by_display: dict[str, set[ExecutionFiles]] = {}
        self._latest_by_cell: dict[str, ExecutionFiles] = {}  # By cell: its latest execution.
        self._unwritten: set[ExecutionFiles] = set()
        self._widgets = SessionWidgets(self._index.folder, self._mask_widget_value)
        # By Output widget: the list that was last assigned to it, as JSON. A loop may assign a long
        # list for each line that it logs, so a list is stored only when it has to be.
        self._assigned_lists: dict[str, str] = {}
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

        for stored in open_index(self._journal.record).executions:
            execution = self._open(stored.request, stored.number, stored.cell or stored.hash)
            execution.resume()
            self._with_files[execution.number] = execution
            for display in execution.displays:
                self._by_display.setdefault(display, set()).add(execution)
            execution.has_ended = stored.ended is not None
            execution.is_noted_with_widgets = stored.shows_widgets
            if not execution.has_ended:
                self._running.append(execution)
        self._widgets.resume(list(self._with_files.values()))
        self._index.append(layout.INDEX, b"\n")  # The killed recorder may have left half a line.
        self.add_gap("Some output may be missing here: the recorder was restarted.")

    def apply(self, event: events.OutputEvent, now: float) -> None:
        """Apply one event in memory. Nothing reaches the disk until `write`."""
        self._time = max(now, self._time + 1e-6)
        if isinstance(event, events.WidgetEvent):
            self._apply_to_widget(event)
        elif isinstance(event, events.Started):
            self._start(event)
        elif isinstance(event, events.Unkept):
            reason = f"Session {self._log_id} ran some cells with record_outputs off."
            self._add_to_index(type="trouble", reason=f"{reason} Their outputs were not kept.")
        elif isinstance(event, events.Shown):
            self._show(self._destination_of(event), event)
        elif isinstance(event, events.Streamed | events.Cleared):
            if destination := self._destination_of(event):
                self._continue(destination, event)
        elif execution := self._by_request.get(event.request):
            self._continue(execution, event)

    def add_gap(self, reason: str) -> None:
        """Note in every running execution that some output is missing."""
        for execution in self._running:
            self._add(execution, layout.gap_event(reason, self._time))

    def drop_widget(self, widget: str, reason: str) -> None:
        self._widgets.states.drop(widget, reason)

    def end(self, state: str, message: str, unsent_text: dict[str, str]) -> None:
        """End every running execution. `unsent_text` was printed but never sent to a client."""
        self._time = max(time.time(), self._time)
        if self._running:
            for name, text in unsent_text.items():
                self._add_text(self._running[-1], name, text)
        for execution in list(self._running):
            self._finish(execution, state, message)

    def write(self) -> None:
        self._fold_widgets()
        self._unwritten.update(self._widgets.drop_closed_contents())
        size = self._keep_within_cap()
        # A reader finds an Output widget's contents by its model, and a model by an execution's
        # outputs. So each is written before what leads to it, and deleted after.
        for contents in [
            each for each in self._widgets.contents.values() if each in self._unwritten
        ]:
            contents.files.write()
        self._widgets.states.files.write()
        for execution in list(self._unwritten):
            execution.files.write()
            self._unwritten.remove(execution)
        # The index is written last, so that an execution that it lists as ended has all of its
        # files.
        self._index.write()
        self._shared_cap.note_size(size, self._cap)

    def _destination_of(
        self, event: events.Streamed | events.Shown | events.Cleared
    ) -> ExecutionFiles | None:
        if event.captured_by:
            return self._contents_of(event.captured_by)
        return self._execution_of(event.request) if event.request else None

    def _apply_to_widget(self, event: events.WidgetEvent) -> None:
        match event:
            case events.WidgetChanged(state=str(state)):
                self._widgets.states.change(event.widget, state)
            case events.WidgetClosed():
                self._widgets.states.close(event.widget)
            case events.WidgetOutputsSet(outputs=str(outputs), replaces=True):
                self._assigned_lists[event.widget] = outputs
            case events.WidgetOutputsSet(outputs=str(outputs)):
                if contents := self._contents_of(event.widget):
                    self._add_list(contents, outputs)
            case _:
                self.drop_widget(event.widget, _WIDGET_NOT_SENT)

    def _fold_widgets(self) -> None:
        """Store the widgets' changes, and note them in each execution that shows those widgets."""
        for widget in list(self._assigned_lists):
            self._contents_of(widget)
        for execution in self._widgets.fold(self._cap):
            execution.note_widgets_changed(self._time)
            self._mark_changed(execution)

    def _contents_of(self, widget: str) -> OutputWidgetFiles | None:
        """An Output widget's contents, with the list that was last assigned to it."""
        is_new = widget not in self._widgets.contents
        contents = self._widgets.contents_of(widget)
        assigned = self._assigned_lists.pop(widget, None)
        # New contents start with a stored clear, since a reader takes a lack of files for damage.
        if contents and (is_new or assigned):
            contents.clear(self._time, self._cap)
            self._mark_changed(contents)
            self._add_list(contents, assigned or "[]")
        return contents

    def _add_list(self, contents: OutputWidgetFiles, outputs: str) -> None:
        """Add outputs that are in nbformat, or as near to that as the program has made them."""
        for output in layout.parse_json(outputs):
            self._time += 1e-6
            match output:
                case {"output_type": "stream", "name": str(name), "text": str() | [*_] as text}:
                    self._add_text(contents, name, "".join(map(str, text)))
                case {"output_type": "error", **content}:
                    error = events.Shown(request=None, type="error", content=json.dumps(content))
                    self._show(contents, error)
                case {"data": dict()}:
                    shown = events.Shown(
                        request=None,
                        type="display_data",
                        content=json.dumps(output),
                        display_id=layout.widget_in(output),
                    )
                    self._show(contents, shown)

    def _execution_of(self, request: str) -> ExecutionFiles:
        """The files of a request's execution, which are only in memory if that has not started."""
        execution = self._by_request.get(request) or self._unstarted.setdefault(
            request, ExecutionFiles()
        )
        if len(self._unstarted) > _MAX_UNSTARTED_REQUESTS:
            self._unstarted.pop(next(iter(self._unstarted))).drop_all()
        return execution

    def _start(self, start: events.Started) -> None:
        if not self._index.size:
            self._add_to_index(type="header", format=layout.FORMAT, kernel=json.loads(start.kernel))
        if self._index.size > self._cap // 2:
            if not self._is_full:
                self._is_full = True
                reason = f"Session {self._log_id} ran too many cells for max_output_bytes."
                self._add_to_index(type="trouble", reason=f"{reason} The later ones were not kept.")
            return
        number = self._last_number + 1
        self._running.append(self._open(start.request, number, start.cell or start.hash))
        source = start.source
        if source and self._journal.options.mask_secrets:
            source = self._masker.mask_source(source)
        fields = {"request": start.request, "cell": start.cell, "hash": start.hash}
        self._add_to_index(
            type="start", number=number, **fields, source=source, count=start.count, time=self._time
        )

    def _open(self, request: str, number: int, cell: str) -> ExecutionFiles:
        execution = self._unstarted.pop(request, None) or ExecutionFiles()
        execution.start(self._index.folder, number, cell)
        if execution.files.size:
            self._mark_changed(execution)
        self._by_request[request] = self._latest_by_cell[cell] = execution
        self._last_number = number
        return execution

    def _continue(self, execution: ExecutionFiles, event: _FollowingEvent) -> None:
        match event:
            case events.Streamed():
                self._add_text(execution, event.name, event.text)
            case events.Cleared(wait=True):
                execution.clear_is_waiting = True
            case events.Cleared():
                was_waiting = execution.clear_is_waiting
                execution.clear(self._time, self._cap)
                execution.clear_is_waiting = was_waiting
                self._mark_changed(execution)
            case events.Prompted():
                prompt = {"text": self._mask(event.text), "password": event.password}
                self._add_to_index(type="prompt", number=execution.number, prompt=prompt)
            case events.Answered():
                self._add_to_index(type="prompt", number=execution.number, prompt=None)
                self._add_text(execution, "stdout", event.echo)
            case events.Replied():
                self._finish(execution, event.state, None)
            case _:
                messages.unhandled(event)

    def _finish(self, execution: ExecutionFiles, state: str, message: str | None) -> None:
        self._fold_widgets()  # What has changed so far must not count as a change after the end.
        with contextlib.suppress(ValueError):
            self._running.remove(execution)
        execution.has_ended = True
        fields = {"state": state, "message": message, "has_outputs": bool(execution.files.size)}
        self._add_to_index(type="end", number=execution.number, **fields, time=self._time)

    def _add_text(self, execution: ExecutionFiles, name: str, text: str) -> None:
        if not text:
            return
        if execution.clear_is_waiting:
            execution.clear(self._time, self._cap)
        execution.note_text(name, text)
        if execution.stream is None or execution.stream.name != name:
            execution.stream = StreamMasker(name)
        erase = 0
        if self._journal.options.mask_secrets:
            erase, text = execution.stream.mask(text, self._masker)
        step = max(1000, min(self._cap // 128, 1 << 20))  # A segment ends only between events.
        for start in range(0, len(text) or 1, step):
            event = {"type": "stream", "time": self._time, "name": name}
            event |= {"erase": erase} if erase and not start else {}
            self._add(execution, event | {"text": text[start : start + step]})

    def _show(self, execution: ExecutionFiles | None, shown: events.Shown) -> None:
        """Add an output to its execution, if it has one, and update each display with its id."""
        display = shown.display_id and layout.checksum(shown.display_id)
        event = self._to_stored_event(shown) | ({"display": display} if display else {})
        showing = self._by_display.get(display or "", ())
        others = {each for each in showing if display in each.displays}
        # This comes first, since the same execution may be among `others`, and its update must
        # follow the output.
        if execution:
            self._add(execution, event)
        if display:
            for other in others:
                other.update(event | {"type": "update"}, self._cap, is_last=shown.is_last)
                self._mark_changed(other)
            self._by_display[display] = others | {execution} if execution else others
            if "widget" in event:
                for files in self._by_display[display]:
                    self._widgets.note_shown(event["widget"], files, display, is_bar="bar" in event)

    def _to_stored_event(self, shown: events.Shown) -> Json:
        """The stored event for a result, display or error: masked, and with its checksums."""
        event: Json = {"type": shown.type, "time": self._time, "count": shown.count}
        limit = min(layout.MAX_BUNDLE_BYTES, self._cap // 2)
        if shown.content is None or len(shown.content) > limit:
            return event | _in_place_of_an_output(f"it is larger than {limit:,} bytes")
        raw = layout.parse_json(shown.content)
        if layout.is_nested_too_deeply(raw):
            return event | _in_place_of_an_output(layout.TOO_DEEP)
        if shown.type != "error":
            raw = {"data": raw.get("data") or {}, "metadata": raw.get("metadata") or {}}
        content, checksums = raw, [shown.stands_for or layout.sum_of_output(raw)]
        if self._journal.options.mask_secrets:
            content = mask_content(raw, self._masker)
        if shown.stands_for or content != raw:
            checksums.append(layout.sum_of_output(content))
            event["bar" if shown.stands_for else "masked"] = True
        if images := [each for each in content.get("data", ()) if each.startswith("image/")]:
            event["images"] = images
        event |= {"content": content, "sums": checksums}
        return event | self._describe_widget(shown, raw)

    def _describe_widget(self, shown: events.Shown, content: Json) -> Json:
        """The keys of an event that shows a kept widget, or the text of one that is a bar."""
        view = layout.parse_json(shown.view) if shown.view else None
        widget = layout.widget_in(view or content) or (shown.stands_for and shown.display_id)
        if not (widget and self._widgets.states.is_open(widget)):
            return {}
        if view and self._journal.options.mask_secrets:
            view = mask_content(view, self._masker)
        return ({"view": view} if view else {}) | {"widget": widget}

    def _mask_widget_value(self, model_name: str, key: str, value: Any) -> Any:
        if not self._journal.options.mask_secrets:
            return value
        return mask_widget_value(model_name, key, value, self._masker)

    def _mask(self, text: str) -> str:
        return self._masker.mask_text(text) if self._journal.options.mask_secrets else text

    def _add(self, execution: ExecutionFiles, event: Json) -> None:
        execution.add(event, self._cap)
        self._mark_changed(execution)

    def _mark_changed(self, execution: ExecutionFiles) -> None:
        """Note that an execution's outputs have changed."""
        if not execution.has_started:
            while execution.files.size > _MAX_UNSTARTED_BYTES and execution.has_a_middle:
                execution.drop_from_the_middle()
            return
        self._unwritten.add(execution)
        if isinstance(execution, OutputWidgetFiles):
            self._widgets.states.note_contents(execution.widget)
            return
        if execution.has_shown_a_widget and not execution.is_noted_with_widgets:
            execution.is_noted_with_widgets = True
            self._add_to_index(type="widgets", number=execution.number)
        if execution.has_ended and not execution.changed_late:
            execution.changed_late = True
            self._add_to_index(type="late", number=execution.number)
        self._with_files[execution.number] = execution

    def _add_to_index(self, **entry: object) -> None:
        """Append an entry to the session's index."""
        self._index.append(layout.INDEX, layout.to_line(entry))

    def _keep_within_cap(self) -> int:
        """Drop outputs if the session is over its cap. Returns the size that is left."""
        excess = self._size() - self._cap
        if excess > 0:
            contents = {each.cell: each for each in self._widgets.contents.values()}
            candidates = [*self._with_files.values(), *contents.values()]
            for execution in session_cap.shrink(
                candidates, self._latest_by_cell | contents, excess
            ):
                self._unwritten.add(execution)
                if not execution.files.size and not execution.is_noted_as_gone:
                    self._note_gone(execution)
        return self._size()

    def _note_gone(self, execution: ExecutionFiles) -> None:
        execution.is_noted_as_gone = True
        if isinstance(execution, OutputWidgetFiles):
            self._widgets.states.note_contents(execution.widget, gone=_DELETED_REASON)
        else:
            self._add_to_index(type="gone", number=execution.number, reason=_DELETED_REASON)

    def _size(self) -> int:
        with_files = (*self._with_files.values(), *self._widgets.contents.values())
        size = self._index.size + self._widgets.states.files.size
        return size + sum(each.files.size for each in with_files)


def _in_place_of_an_output(why: str) -> Json:
    """The stored event that stands in for an output which cannot be kept."""
    content = {"data": {"text/plain": f"[This output was not kept: {why}.]"}, "metadata": {}}
    return {"type": "display_data", "content": content, "sums": [], "lost": True}
