"""Turns a kernel's widget messages into the events from which the recorder keeps widgets.

It needs only the messages, and none of the kernel's objects. It does little with each, because a
loop may update a widget thousands of times a second. The recorder folds the updates.
"""

import json
from base64 import b64encode
from collections.abc import Sequence
from json.encoder import encode_basestring_ascii as _quote
from math import isfinite
from numbers import Integral, Real
from typing import Any

from ...._config.settings import ConsoleLog
from ...._store.outputs import layout
from ... import events
from ..transport.channel import Channel

_WIDGET_TARGET = "jupyter.widget"  # Only a `comm_open` names its target.
_SHORT_TEXT_CHARS = 10_000


class WidgetEventSender:
    """Sends each change of a widget's model, and knows which Output widgets are capturing."""

    def __init__(self, channel: Channel, settings: ConsoleLog) -> None:
        self._channel = channel
        self._settings = settings
        self._model_names: dict[str, str] = {}  # By id: the models that are being kept.
        # By Output widget: the request whose outputs it is capturing. The innermost comes last.
        self._captured_requests: dict[str, str] = {}
        # By Output widget: its `outputs` list in the kernel, which lacks what it has captured
        # until a page sends that back.
        self._kernel_lists: dict[str, list[Any]] = {}

    def capturing(self, request: str) -> str | None:
        """The Output widget that shows this request's outputs now, in place of its cell."""
        for widget, captured in reversed(list(self._captured_requests.items())):
            if captured == request:
                return widget
        return None

    def sent(self, message_type: str, content: dict[str, Any], buffers: Sequence[Any]) -> None:
        """Handle a `comm_open`, `comm_msg` or `comm_close` that the kernel is sending."""
        widget, data = content["comm_id"], content.get("data")
        if message_type == "comm_close":
            self._captured_requests.pop(widget, None)
            self._kernel_lists.pop(widget, None)
            if self._model_names.pop(widget, None):
                self._channel.event(events.WidgetClosed(widget=widget))
            return
        is_of_a_widget = content.get("target_name", _WIDGET_TARGET) == _WIDGET_TARGET
        if is_of_a_widget and isinstance(data, dict) and isinstance(data.get("state"), dict):
            self._update(widget, data, buffers)

    def _update(self, widget: str, data: dict[str, Any], buffers: Sequence[Any]) -> None:
        state = data["state"]
        model_name = self._model_names.get(widget)
        if "msg_id" in state and model_name in (None, layout.OUTPUT_MODEL):
            self._captured_requests.pop(widget, None)
            if state["msg_id"] and isinstance(state["msg_id"], str):
                self._captured_requests[widget] = state["msg_id"]
        if not self._settings.record_outputs:
            if self._model_names.pop(widget, None):  # What is kept of it would now be stale.
                self._channel.event(events.WidgetChanged(widget=widget, state=None))
            return
        if model_name is None:
            # A model that was made before recording began is kept once a page asks for all of it.
            if "_model_name" not in state or _is_our_live_view(state):
                return
            model_name = self._model_names[widget] = str(state["_model_name"])
        if buffers:
            state = _with_buffers(state, data.get("buffer_paths", ()), buffers)
        if model_name == layout.PASSWORD_MODEL:
            state = state | {"value": ""}
        if model_name != layout.OUTPUT_MODEL:
            self._channel.event(events.WidgetChanged(widget=widget, state=_state_to_json(state)))
            return
        if rest := {key: each for key, each in state.items() if key not in ("msg_id", "outputs")}:
            self._channel.event(events.WidgetChanged(widget=widget, state=_to_json(rest)))
        if "outputs" in state:
            is_echo = data.get("method") == "echo_update"
            self._list_changed(widget, list(state["outputs"]), is_echo=is_echo)

    def _list_changed(self, widget: str, outputs: list[Any], *, is_echo: bool) -> None:
        """Send what `append_stdout` or the like has added, or the list that was assigned.

        An echo repeats a page's copy of what the widget has captured, which is kept already.
        """
        before, self._kernel_lists[widget] = self._kernel_lists.get(widget, []), outputs
        if is_echo or outputs == before:
            return
        replaces = outputs[: len(before)] != before
        new = _to_json(outputs if replaces else outputs[len(before) :])
        self._channel.event(events.WidgetOutputsSet(widget=widget, outputs=new, replaces=replaces))


def _is_our_live_view(state: dict[str, Any]) -> bool:
    """Whether this is a `LogWidget`, whose lines are in a log already."""
    return str(state.get("_anywidget_id")).startswith("ipy_consolelog.")


def _with_buffers(state: Any, paths: Sequence[Sequence[Any]], buffers: Sequence[Any]) -> Any:
    """A copy of the state, with each of the message's binary buffers in its place as base64."""
    for path, buffer in zip(paths, buffers, strict=False):
        state = _with_value(state, path, {layout.BYTES_KEY: b64encode(bytes(buffer)).decode()})
    return state


def _with_value(container: Any, path: Sequence[Any], value: Any) -> Any:
    copy: Any = dict(container) if isinstance(container, dict) else list(container)
    key, *rest = path
    copy[key] = _with_value(container[key], rest, value) if rest else value
    return copy


def _to_plain_value(value: object) -> object:
    """What `Session` would send for a value that JSON lacks, such as one of NumPy's numbers."""
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return list(value) if isinstance(value, set | frozenset) else str(value)


_encoder = json.JSONEncoder(default=_to_plain_value, skipkeys=True, separators=(",", ":"))


def _state_to_json(state: dict[str, Any]) -> str | None:
    """A loop mostly sets one number or short text, and the encoder is slow to set up for that."""
    if len(state) == 1:
        ((key, value),) = state.items()
        kind = type(value)
        if kind is int or (kind is float and isfinite(value)):
            return f"{{{_quote(key)}:{value!r}}}"
        if kind is str and len(value) < _SHORT_TEXT_CHARS:
            return f"{{{_quote(key)}:{_quote(value)}}}"
    return _to_json(state)


def _to_json(value: object) -> str | None:
    """None if the value is too large to keep."""
    text = _encoder.encode(value)
    return text if len(text) <= layout.MAX_BUNDLE_BYTES else None
