"""Records what a kernel sends other than through its streams: results, displays and errors."""

from contextlib import ExitStack
from typing import Any

from ..._user.notices import harmless
from ..events import Area, Clear, Leaving, Redraw
from .channel import Channel
from .display_text import display_text
from .patching import patch
from .widget_bars import WidgetBars

_OUR_VIEW = "application/vnd.ipy-consolelog.view+json"
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class KernelTap:
    def __init__(self, undo: ExitStack, shell: Any, channel: Channel) -> None:
        self._channel = channel
        self._bars = WidgetBars()
        session = shell.kernel.session
        send, observe = session.send, harmless(self._observe)

        def tapped_send(stream: Any, msg_or_type: Any, *args: Any, **kwargs: Any) -> Any:
            observe(msg_or_type, *args, **kwargs)
            return send(stream, msg_or_type, *args, **kwargs)

        patch(undo, session, "send", tapped_send)

    def _observe(
        self, message: Any, content: Any = None, parent: Any = None, *_: Any, **__: Any
    ) -> None:
        if isinstance(message, dict):
            message, content = message["header"]["msg_type"], message["content"]
        match message, content:
            case "display_data" | "update_display_data" | "execute_result", dict():
                self._display(content)
            case "error", dict():
                summary = f"{content.get('ename')}: {content.get('evalue')}"
                self._lines("exc", "\n".join(content.get("traceback") or [summary]))
            case "clear_output", dict():
                self._channel.event(Clear(wait=bool(content.get("wait"))))
            case "input_request", {"prompt": prompt}:
                self._lines("out", prompt)  # The answer is never logged.
            case "execute_reply", {"payload": [*payloads]}:
                for page in (each for each in payloads if each.get("source") == "page"):
                    self._lines("res", display_text(page["data"]))
            case "comm_open", {"target_name": "jupyter.widget", "comm_id": widget}:
                self._bars.opened(widget, _widget_state(content))
            case "comm_msg", {"comm_id": widget}:
                self._widget_changed(widget, _widget_state(content))
            case "comm_close", {"comm_id": widget} if self._bars.closed(widget):
                self._channel.event(Redraw(key=widget, text="", final=True))
            case "status", _ if _type_of(parent) == "shutdown_request":
                self._channel.event(Leaving(how="shutdown"))

    def _lines(self, kind: str, text: str) -> None:
        if text:
            self._channel.text(kind, text if text.endswith("\n") else text + "\n")

    def _display(self, content: dict[str, Any]) -> None:
        data = content.get("data") or {}
        if _OUR_VIEW in data:  # What a tail shows is in a log already.
            return
        widget = data.get(_WIDGET_VIEW, {}).get("model_id")
        if widget and self._bars.displayed(widget):
            self._channel.event(Redraw(key=widget, text=self._bars.text(widget)))
        elif display_id := (content.get("transient") or {}).get("display_id"):
            self._channel.event(Redraw(key=str(display_id), text=display_text(data)))
        elif not (widget and data.get("text/plain") == "Output()"):  # Its text comes by itself.
            self._lines("res", display_text(data))

    def _widget_changed(self, widget: str, changes: dict[str, Any]) -> None:
        if "msg_id" in changes:
            self._channel.event(Area(widget=widget, is_entered=bool(changes["msg_id"])))
        elif bar := self._bars.updated(widget, changes):
            is_finished = self._bars.is_finished(bar)
            self._channel.event(Redraw(key=bar, text=self._bars.text(bar), final=is_finished))
            if is_finished:
                self._bars.closed(bar)


def _widget_state(content: dict[str, Any]) -> dict[str, Any]:
    data = content.get("data")
    state = data.get("state") if isinstance(data, dict) else None
    return state if isinstance(state, dict) else {}


def _type_of(parent: Any) -> object:
    return parent.get("header", parent).get("msg_type") if isinstance(parent, dict) else None
