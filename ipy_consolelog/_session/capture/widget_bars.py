"""Follows progress bars that are widgets, such as tqdm's, through the messages that they send."""

import html
import re
from typing import Any

_MAX_WIDGETS = 3000
_BAR_WIDTH = 10
_LABELS = ("HTMLModel", "LabelModel")
_BARS = ("FloatProgressModel", "IntProgressModel")
_KEYS = ("_model_name", "bar_style", "children", "description", "max", "min", "value")


class WidgetBars:
    """A bar is a progress widget, or a row of labels around one."""

    def __init__(self) -> None:
        self._states: dict[str, dict[str, Any]] = {}
        self._bar_of: dict[str, str] = {}

    def opened(self, widget: str, state: dict[str, Any]) -> None:
        if state.get("_model_name") in (*_LABELS, *_BARS, "HBoxModel"):
            self._states[widget] = {}
            self.updated(widget, state)
            if len(self._states) > _MAX_WIDGETS:
                # Bars on show go last: the outermost one is the oldest, and matters most.
                unseen = (each for each in self._states if each not in self._bar_of)
                self.closed(next(unseen, widget))

    def displayed(self, widget: str) -> bool:
        """True if the widget is a bar, which is then followed."""
        models = [self._states.get(part, {}).get("_model_name") for part in self._parts(widget)]
        if sum(model in _BARS for model in models) != 1 or None in models:
            return False
        self._bar_of |= dict.fromkeys((widget, *self._parts(widget)), widget)
        return True

    def is_on_show(self, widget: str) -> bool:
        return self._bar_of.get(widget) == widget

    def updated(self, widget: str, changes: dict[str, Any]) -> str | None:
        """The bar that this changes, if any."""
        if (state := self._states.get(widget)) is None:
            return None
        state.update({key: changes[key] for key in _KEYS if key in changes})
        if isinstance(state.get("value"), str):
            state["value"] = state["value"][:1000]
        return self._bar_of.get(widget)

    def closed(self, widget: str) -> bool:
        """Forget a widget. True if it was a bar on show."""
        is_bar = self.is_on_show(widget)
        for part in (widget, *self._parts(widget)) if is_bar else (widget,):
            self._states.pop(part, None)
            self._bar_of.pop(part, None)
        return is_bar

    def is_finished(self, bar: str) -> bool:
        styles = (self._states.get(part, {}).get("bar_style") for part in self._parts(bar))
        return any(style in ("success", "danger") for style in styles)

    def text(self, bar: str) -> str:
        states = (self._states.get(part, {}) for part in self._parts(bar))
        return "".join(map(_text_of, states)).strip()

    def _parts(self, widget: str) -> list[str]:
        children = self._states.get(widget, {}).get("children")
        return [child.removeprefix("IPY_MODEL_") for child in children] if children else [widget]


def _text_of(state: dict[str, Any]) -> str:
    if state.get("_model_name") not in _BARS:
        text = html.unescape(re.sub(r"<[^>]*>", "", str(state.get("value", ""))))
        return text.replace("\u2007", " ")  # tqdm's figure spaces keep HTML from collapsing them.
    span = (state["max"] - state["min"]) or 1
    filled = int(_BAR_WIDTH * max(0, min(1, (state["value"] - state["min"]) / span)))
    return f"{state.get('description', '')}|{'█' * filled:<{_BAR_WIDTH}}|"
