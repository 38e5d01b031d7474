"""Follows progress bars that are widgets, such as tqdm's, through the messages that they send."""

import html
import re
from collections.abc import Iterable
from typing import Any

from ...._store.terminal.progress_bars import may_be_at_end, restarted_lines

_MAX_WIDGETS = 3000
_BAR_WIDTH = 10
_LABELS = ("HTMLModel", "LabelModel")
_BARS = ("FloatProgressModel", "IntProgressModel")
_KEYS = ("_model_name", "bar_style", "children", "description", "max", "min", "value")


class WidgetBars:
    """The state of each displayed progress bar: a progress widget, or a row of labels around one.

    A bar is identified by the id of its outermost widget.
    """

    def __init__(self) -> None:
        self._states: dict[str, dict[str, Any]] = {}
        self._bar_of: dict[str, str] = {}  # By widget: the displayed bar that it is a part of.
        # tqdm resets a bar with one message for the bar and one for each label. The states between
        # these mix two epochs, so the text that the bar had at its end stands in for them.
        self._text_before_reset: dict[str, str] = {}

    def opened(self, widget: str, state: dict[str, Any]) -> None:
        """Remember a new widget, if it is of a type that can be part of a bar."""
        if state.get("_model_name") in (*_LABELS, *_BARS, "HBoxModel"):
            self._states[widget] = {}
            self.updated(widget, state)
            if len(self._states) > _MAX_WIDGETS:
                # Displayed bars are forgotten last, since the outermost of nested bars is the
                # oldest and matters most.
                not_displayed = (each for each in self._states if each not in self._bar_of)
                self.closed(next(not_displayed, widget))

    def displayed(self, widget: str) -> bool:
        """Note that a widget is displayed. Returns whether it is a bar, which is then followed."""
        if not is_bar(self._states.get(part, {}) for part in self._parts(widget)):
            return False
        self._bar_of |= dict.fromkeys((widget, *self._parts(widget)), widget)
        return True

    def is_displayed(self, widget: str) -> bool:
        return self._bar_of.get(widget) == widget

    def updated(self, widget: str, changes: dict[str, Any]) -> str | None:
        """Apply changes to a widget. Returns the displayed bar that it is part of, if any."""
        if (state := self._states.get(widget)) is None:
            return None
        if (bar := self._bar_of.get(widget)) and state.get("_model_name") in _BARS:
            self._note_reset(bar, state, changes)
        state.update({key: changes[key] for key in _KEYS if key in changes})
        if isinstance(state.get("value"), str):
            state["value"] = state["value"][:1000]
        return self._bar_of.get(widget)

    def closed(self, widget: str) -> bool:
        """Forget a widget. Returns whether it was a displayed bar."""
        was_bar = self.is_displayed(widget)
        self._text_before_reset.pop(widget, None)
        for part in (widget, *self._parts(widget)) if was_bar else (widget,):
            self._states.pop(part, None)
            self._bar_of.pop(part, None)
        return was_bar

    def is_finished(self, bar: str) -> bool:
        styles = (self._states.get(part, {}).get("bar_style") for part in self._parts(bar))
        return any(style in ("success", "danger") for style in styles)

    def text(self, bar: str) -> str:
        text = bar_text(self._states.get(part, {}) for part in self._parts(bar))
        if before := self._text_before_reset.get(bar):
            if not restarted_lines([before], [text]) and not self.is_finished(bar):
                return before
            del self._text_before_reset[bar]
        return text

    def _note_reset(self, bar: str, state: dict[str, Any], changes: dict[str, Any]) -> None:
        """Call this with a progress widget's changes, before they are applied to its state."""
        value = changes.get("value", state["value"])
        is_reset = state["value"] >= state["max"] and (value < state["value"] or "max" in changes)
        if value > state["value"]:
            self._text_before_reset.pop(bar, None)
        elif is_reset and may_be_at_end(text := self.text(bar)):
            self._text_before_reset[bar] = text

    def _parts(self, widget: str) -> list[str]:
        children = self._states.get(widget, {}).get("children")
        return [child.removeprefix("IPY_MODEL_") for child in children] if children else [widget]


def is_bar(parts: Iterable[dict[str, Any]]) -> bool:
    """Whether these are the states of one progress widget, and of nothing else but labels."""
    others = [name for each in parts if (name := each.get("_model_name")) not in _LABELS]
    return len(others) == 1 and others[0] in _BARS


def bar_text(parts: Iterable[dict[str, Any]]) -> str:
    """A bar as one line of text, much as tqdm draws it in a terminal."""
    return "".join(map(_text_of, parts)).strip()


def _text_of(state: dict[str, Any]) -> str:
    if state.get("_model_name") not in _BARS:
        text = html.unescape(re.sub(r"<[^>]*>", "", str(state.get("value", ""))))
        return text.replace("\u2007", " ")  # tqdm's figure spaces keep HTML from collapsing them.
    value, least, most = (state.get(key) or 0 for key in ("value", "min", "max"))
    filled = int(_BAR_WIDTH * max(0, min(1, (value - least) / ((most - least) or 1))))
    return f"{state.get('description', '')}|{'█' * filled:<{_BAR_WIDTH}}|"
