"""Turns a kernel's messages into the events from which the recorder keeps each cell's outputs."""

import json
from typing import Any

from ...._config.settings import ConsoleLog
from ...._config.shell import is_cell_request
from ...._store.outputs import layout
from ... import events
from ..transport.channel import Channel
from .widget_bars import WidgetBars
from .widget_events import WidgetEventSender

_STATES = {"ok": "ok", "error": "error", "aborted": "skipped"}
_CONTENT_KEYS = ("data", "metadata", "ename", "evalue", "traceback")
_MAX_SOURCE_LENGTH = 1 << 20
# A huge print is sent in pieces, so that the recorder never has all of it in memory.
_STREAM_CHARS = 1 << 18
_PASSWORD_ECHO = "········"  # This is how JupyterLab shows a password.


class OutputEventSender:
    """Sends an event for each output, naming the request whose cell shows that output."""

    def __init__(
        self,
        kernel: Any,
        channel: Channel,
        settings: ConsoleLog,
        bars: WidgetBars,
        widgets: WidgetEventSender,
    ) -> None:
        self._kernel = kernel
        self._channel = channel
        self._settings = settings
        self._bars = bars
        self._widgets = widgets
        # By displayed progress bar: the checksum of the output that shows it as a widget.
        self._widget_checksums: dict[str, str] = {}
        self._running: set[str] = set()
        self._has_kept = False  # Whether any execution was kept since the last `Unkept`.
        self._prompt: events.Prompted | None = None

    def sent(self, message_type: str, content: dict[str, Any], parent: dict[str, Any]) -> None:
        """Handle a message that the kernel is sending, unless it is a widget's."""
        request = parent.get("header", parent).get("msg_id", "")
        if not self._settings.record_outputs and request not in self._running:
            if self._has_kept and message_type == "execute_input" and is_cell_message(parent):
                self._has_kept = False
                self._send(events.Unkept(request=request))
            return
        match message_type:
            case "execute_input":
                self._start(request, parent, content["execution_count"])
            case "stream":
                self._stream(request, content["name"], content["text"])
            case "display_data" | "execute_result" | "error":
                self._show(request, message_type, content)
            case "update_display_data":
                self._show(None, "display_data", content)
            case "clear_output":
                wait, captured_by = bool(content.get("wait")), self._widgets.capturing(request)
                self._send(events.Cleared(request=request, wait=wait, captured_by=captured_by))
            case "input_request":
                text, password = str(content["prompt"]), bool(content.get("password"))
                self._prompt = events.Prompted(request=request, text=text, password=password)
                self._send(self._prompt)
            case "execute_reply":
                self._finish(request, content, parent)

    def bar_changed(self, bar: str, text: str, *, is_last: bool) -> None:
        """Replace the text that is kept for a displayed progress bar."""
        stands_for = self._widget_checksums.get(bar)
        if is_last:
            self._widget_checksums.pop(bar, None)
        if stands_for:
            self._send(
                events.Shown(
                    request=None,
                    type="display_data",
                    content=_to_json(_text_content(text)),
                    display_id=bar,
                    stands_for=stands_for,
                    is_last=is_last,
                )
            )

    def answered(self, value: object) -> None:
        prompt, self._prompt = self._prompt, None
        if prompt:
            answer = str(value) if self._settings.record_input else "***"
            echo = f"{prompt.text} {_PASSWORD_ECHO if prompt.password else answer}\n"
            self._send(events.Answered(request=prompt.request, echo=echo))

    def _send(self, event: events.OutputEvent) -> None:
        self._channel.event(event)

    def _start(self, request: str, parent: dict[str, Any], count: int | None) -> None:
        if not is_cell_message(parent):
            return
        source, cell = parent["content"]["code"], (parent.get("metadata") or {}).get("cellId")
        self._running.add(request)
        self._has_kept = True
        is_kept = self._settings.record_input and len(source) <= _MAX_SOURCE_LENGTH
        self._send(
            events.Started(
                request=request,
                cell=None if cell is None else str(cell),
                hash=layout.hash_source(source),
                source=source if is_kept else None,
                count=count,
                kernel=json.dumps({"language_info": self._kernel.language_info}, default=str),
            )
        )

    def _finish(self, request: str, reply: dict[str, Any], parent: dict[str, Any]) -> None:
        state = _STATES.get(reply.get("status", ""), "unknown")
        if state == "skipped":
            self._start(request, parent, None)
        # The request was not a cell, or it was the cell that started the recording.
        if request not in self._running:
            return
        self._running.remove(request)
        # Only a notebook shows the pager's text, as from `len?`, among a cell's outputs.
        if (parent.get("metadata") or {}).get("cellId"):
            for page in (each for each in reply.get("payload") or () if each["source"] == "page"):
                self._show(request, "display_data", {"data": page["data"], "metadata": {}})
        self._send(events.Replied(request=request, state=state))

    def _stream(self, request: str, name: str, text: str) -> None:
        captured_by = self._widgets.capturing(request)
        for start in range(0, len(text), _STREAM_CHARS):
            piece = text[start : start + _STREAM_CHARS]
            self._send(
                events.Streamed(request=request, name=name, text=piece, captured_by=captured_by)
            )

    def _show(self, request: str | None, output_type: str, message: dict[str, Any]) -> None:
        """Send a result, display or error. A progress bar that is a widget is sent as its text."""
        display_id = (message.get("transient") or {}).get("display_id")
        if not (request or display_id):
            return
        content = {key: message[key] for key in _CONTENT_KEYS if key in message}
        stands_for = view = None
        if widget := layout.widget_in(content):
            display_id = display_id or widget
            if self._bars.is_displayed(widget):
                stands_for = self._widget_checksums[widget] = layout.sum_of_output(content)
                view, content = _to_json(content), _text_content(self._bars.text(widget))
        self._send(
            events.Shown(
                request=request,
                type=output_type,
                content=_to_json(content),
                display_id=None if display_id is None else str(display_id),
                count=message.get("execution_count"),
                stands_for=stands_for,
                view=view,
                captured_by=self._widgets.capturing(request) if request else None,
            )
        )


def is_cell_message(request: dict[str, Any]) -> bool:
    silent = request["content"].get("silent", False)
    return is_cell_request(
        silent=silent,
        store_history=request["content"].get("store_history", not silent),
        cell_id=(request.get("metadata") or {}).get("cellId"),
    )


def _text_content(text: str) -> dict[str, Any]:
    return {"data": {"text/plain": text}, "metadata": {}}


def _to_json(content: dict[str, Any]) -> str | None:
    """An output's content as JSON, or None if it is too large to keep."""
    values = content.get("data", {}).values()
    if sum(len(each) for each in values if isinstance(each, str | bytes)) > layout.MAX_BUNDLE_BYTES:
        return None
    text = json.dumps(content, default=str, ensure_ascii=False)
    return text if len(text) <= layout.MAX_BUNDLE_BYTES else None
