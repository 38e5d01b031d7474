"""Logs a kernel's results, displays, errors and prompts as text."""

import re
from collections.abc import Sequence
from typing import Any

from ...._config.settings import ConsoleLog
from ...._store.outputs.layout import LIVE_VIEW
from ...events import LIST_AREA_SUFFIX, Area, Clear, InputWait, Leaving, Redraw, Typed
from ..transport.channel import Channel
from .display_text import WIDGET_VIEW, display_text
from .output_events import OutputEventSender
from .widget_bars import WidgetBars
from .widget_events import WidgetEventSender

_ASKS_FOR_A_SECRET = r"(?i)pass(?:word|wd|phrase|code)|secret|token|credential|key|\bpin\b"


class MessageLogger:
    """Tells the recorder what a kernel's messages mean for the log and for the kept outputs."""

    def __init__(self, kernel: Any, channel: Channel, settings: ConsoleLog) -> None:
        self._channel = channel
        self._settings = settings
        self._may_log_answer = False
        self._logged_pages: list[dict[str, Any]] = []  # Those that the next reply will repeat.
        self._bars = WidgetBars()
        # The latest `outputs` list of each Output widget.
        self._output_lists: dict[str, Sequence[Any]] = {}
        self._bar_texts: dict[str, str] = {}  # By running bar: the text that was last sent.
        self._widgets = WidgetEventSender(channel, settings)
        self._outputs = OutputEventSender(kernel, channel, settings, self._bars, self._widgets)

    def on_send(
        self, message_type: str, content: Any, parent: Any, buffers: Sequence[Any] = ()
    ) -> None:
        """Handle a message that the kernel is sending. Only widgets' messages have `buffers`."""
        if message_type == "comm_msg":  # This comes first, since a loop may send a great many.
            self._widget_changed(content)
        else:
            self._log(message_type, content, parent)
        if message_type in ("comm_msg", "comm_open", "comm_close"):
            self._widgets.sent(message_type, content, buffers)
        elif isinstance(content, dict):
            self._outputs.sent(message_type, content, parent or {})

    def on_receive(self, received: Any) -> None:
        """Handle what `Session.recv` has returned. Only the answer to a prompt matters."""
        match received:
            case _, {"msg_type": "input_reply", "content": {"value": value}}:
                self._channel.event(Typed(text=str(value) if self._may_log_answer else ""))
                self._channel.event(InputWait(is_waiting=False))
                self._outputs.answered(value)

    def log_pager_text(self, payloads: list[dict[str, Any]]) -> None:
        """Log the help that a reply carries or will carry, as from `len?`, but only once."""
        for page in payloads:
            if page.get("source") == "page" and page not in self._logged_pages:
                self._logged_pages.append(page)
                self._log_lines("res", display_text(page["data"]))

    def _begin_prompt(self, prompt: str, *, is_password: bool) -> None:
        self._channel.text("out", prompt)
        self._channel.event(InputWait(is_waiting=True))
        is_secret = is_password or re.search(_ASKS_FOR_A_SECRET, prompt)
        self._may_log_answer = self._settings.record_input and not is_secret

    def _log(self, message: str, content: Any, parent: Any) -> None:
        match message, content:
            case "display_data" | "update_display_data" | "execute_result", dict():
                self._log_display(content)
            case "error", dict():
                summary = f"{content.get('ename')}: {content.get('evalue')}"
                self._log_lines("exc", "\n".join(content.get("traceback") or [summary]))
            case "clear_output", dict():
                self._channel.event(Clear(wait=bool(content.get("wait"))))
            case "input_request", {"prompt": prompt}:
                self._begin_prompt(str(prompt), is_password=bool(content.get("password")))
            case "execute_reply", {"payload": [*payloads]}:
                self.log_pager_text(payloads)
                self._logged_pages = []
            case "comm_open", {"target_name": "jupyter.widget", "comm_id": widget}:
                self._bars.opened(widget, _widget_state(content))
            case "comm_close", {"comm_id": widget}:
                self._output_lists.pop(widget, None)
                if self._bars.closed(widget):
                    self._redraw_bar(widget, "", is_last=True)
            case "status", _ if _message_type_of(parent) == "shutdown_request":
                self._channel.event(Leaving(how="shutdown"))

    def _log_lines(self, kind: str, text: str) -> None:
        if text:
            self._channel.text(kind, text if text.endswith("\n") else text + "\n")

    def _log_display(self, content: dict[str, Any]) -> None:
        data = content.get("data") or {}
        if LIVE_VIEW in data:  # This is our own live view, whose lines are in a log already.
            return
        widget = data.get(WIDGET_VIEW, {}).get("model_id")
        if widget and self._bars.displayed(widget):
            self._channel.event(Redraw(key=widget, text=self._bars.text(widget)))
        elif display_id := (content.get("transient") or {}).get("display_id"):
            self._channel.event(Redraw(key=str(display_id), text=display_text(data)))
        elif not (widget and data.get("text/plain") == "Output()"):
            # An Output widget gets no line, since its contents are logged as they are printed.
            self._log_lines("res", display_text(data))

    def _widget_changed(self, content: dict[str, Any]) -> None:
        """Handle a change of a widget's state. An Output widget has a `msg_id` while capturing."""
        widget, changes = content["comm_id"], _widget_state(content)
        if "outputs" in changes and isinstance(changes["outputs"], list | tuple):
            # An `echo_update` repeats the page's copy of outputs that were logged on their way to
            # the page.
            is_echo = content["data"].get("method") == "echo_update"
            self._output_list_changed(widget, changes["outputs"], is_logged=is_echo)
        elif "msg_id" in changes:
            self._channel.event(Area(widget=widget, is_entered=bool(changes["msg_id"])))
        elif bar := self._bars.updated(widget, changes):
            # A bar may be green or red from its start, so only a change of its style ends it.
            is_finished = "bar_style" in changes and self._bars.is_finished(bar)
            self._redraw_bar(bar, self._bars.text(bar), is_last=is_finished)
            if is_finished:
                self._bars.closed(bar)

    def _output_list_changed(self, widget: str, outputs: Sequence[Any], *, is_logged: bool) -> None:
        """Log what has been added to an Output widget's `outputs` list.

        Threads and logging handlers show text in that way, which sends no `stream` message.
        """
        previous = self._output_lists.get(widget, ())
        added = _added_outputs(list(previous), list(outputs))
        self._output_lists[widget] = outputs
        if is_logged or not added:
            return
        self._channel.event(Area(widget=widget + LIST_AREA_SUFFIX, is_entered=True))
        if previous and len(added) == len(outputs):
            self._channel.event(Clear(wait=True))
        for output in added:
            match output:
                case {"output_type": "stream", "name": name, "text": str(text)}:
                    self._channel.text("err" if name == "stderr" else "out", text)
                case {"output_type": str(output_type)}:
                    self._log(output_type, output, None)
        self._channel.event(Area(widget=widget + LIST_AREA_SUFFIX, is_entered=False))

    def _redraw_bar(self, bar: str, text: str, *, is_last: bool) -> None:
        if is_last:
            self._bar_texts.pop(bar, None)
        elif self._bar_texts.get(bar) == text:  # Most steps are too small to show in the text.
            return
        else:
            self._bar_texts[bar] = text
        self._channel.event(Redraw(key=bar, text=text, final=is_last))
        self._outputs.bar_changed(bar, text, is_last=is_last)


def _added_outputs(before: list[Any], after: list[Any]) -> list[Any]:
    """What is new in a list that has grown at one end, and may have lost items at the other."""
    for kept in range(min(len(before), len(after)), 0, -1):
        if after[0] == before[-kept] and after[:kept] == before[-kept:]:
            return after[kept:]
        if after[-1] == before[kept - 1] and after[-kept:] == before[:kept]:
            return after[:-kept]
    return [each for each in after if each not in before]


def _widget_state(content: dict[str, Any]) -> dict[str, Any]:
    data = content.get("data")
    state = data.get("state") if isinstance(data, dict) else None
    return state if isinstance(state, dict) else {}


def _message_type_of(parent: Any) -> object:
    return parent.get("header", parent).get("msg_type") if isinstance(parent, dict) else None
