"""Records what a kernel sends other than through its streams: results, displays and errors."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from ..._user.notices import harmless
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
        if isinstance(content, dict) and (handler := getattr(self, f"_on_{message}", None)):
            handler(content)
        elif message == "status" and _type_of(parent) == "shutdown_request":
            self._channel.event("farewell", how="shutdown")

    def _lines(self, kind: str, text: str) -> None:
        if text:
            self._channel.text(kind, text if text.endswith("\n") else text + "\n")

    def _redraw(self, key: str, text: str, *, final: bool = False) -> None:
        self._channel.event("redraw", key=key, text=text, final=final)

    def _on_display_data(self, content: dict[str, Any]) -> None:
        data = content.get("data") or {}
        if _OUR_VIEW in data:  # What a tail shows is in a log already.
            return
        widget = data.get(_WIDGET_VIEW, {}).get("model_id")
        if widget and self._bars.displayed(widget):
            self._redraw(widget, self._bars.text(widget))
        elif display_id := (content.get("transient") or {}).get("display_id"):
            self._redraw(str(display_id), display_text(data))
        elif not (widget and data.get("text/plain") == "Output()"):  # Its text comes by itself.
            self._lines("res", display_text(data))

    _on_update_display_data = _on_execute_result = _on_display_data

    def _on_error(self, content: dict[str, Any]) -> None:
        summary = f"{content.get('ename')}: {content.get('evalue')}"
        self._lines("exc", "\n".join(content.get("traceback") or [summary]))

    def _on_clear_output(self, content: dict[str, Any]) -> None:
        self._channel.event("clear", wait=bool(content.get("wait")))

    def _on_input_request(self, content: dict[str, Any]) -> None:
        self._lines("out", content.get("prompt", ""))  # The answer is never logged.

    def _on_execute_reply(self, content: dict[str, Any]) -> None:
        for payload in content.get("payload") or ():
            if payload.get("source") == "page":
                self._lines("res", display_text(payload["data"]))

    def _on_comm_open(self, content: dict[str, Any]) -> None:
        if content.get("target_name") == "jupyter.widget":
            self._bars.opened(content["comm_id"], _widget_state(content))

    def _on_comm_msg(self, content: dict[str, Any]) -> None:
        widget, changes = content["comm_id"], _widget_state(content)
        if "msg_id" in changes:  # An Output widget starts or stops taking the cell's output.
            self._channel.event("enter_area" if changes["msg_id"] else "leave_area", key=widget)
        elif bar := self._bars.updated(widget, changes):
            is_finished = self._bars.is_finished(bar)
            self._redraw(bar, self._bars.text(bar), final=is_finished)
            if is_finished:
                self._bars.closed(bar)

    def _on_comm_close(self, content: dict[str, Any]) -> None:
        if self._bars.closed(content["comm_id"]):
            self._redraw(content["comm_id"], "", final=True)


def _widget_state(content: dict[str, Any]) -> dict[str, Any]:
    data = content.get("data")
    state = data.get("state") if isinstance(data, dict) else None
    return state if isinstance(state, dict) else {}


def _type_of(parent: Any) -> object:
    return parent.get("header", parent).get("msg_type") if isinstance(parent, dict) else None
