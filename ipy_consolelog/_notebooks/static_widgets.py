"""The MIME bundle that stands for one widget where no kernel has it. No I/O."""

from collections.abc import Sequence
from typing import Any

from .._session.capture.kernel_messages.display_text import html_text
from .._session.capture.kernel_messages.widget_bars import bar_text, is_bar
from .._store.outputs import layout
from .._store.outputs.building import Json

_STANDARD_MODULE = "@jupyter-widgets/controls"
_PLOTLY_FIGURE = "application/vnd.plotly.v1+json"
# These keys may have large values that a bundle needs. Others, such as a widget's script, are not
# read.
LARGE_KEYS = ("value", "children", "_options_labels", "_widget_data", "_widget_layout", "_data_url")


def static_bundle(state: Json, parts: Sequence[Json]) -> Json | None:
    """`parts` has the states of a box's children. None means that we know no better than the
    bundle which the widget was displayed with, and an empty bundle that there is nothing to see.
    """
    name, value = state.get("_model_name"), state.get("value")
    if is_bar(parts or [state]) and (not parts or name == "HBoxModel"):
        return {"text/plain": bar_text(parts or [state])}
    match state:
        case {"_widget_data": [*traces], "_widget_layout": dict(figure_layout)}:
            figure = _with_plotly_arrays({"data": traces, "layout": figure_layout})
            return {_PLOTLY_FIGURE: figure, "text/plain": "FigureWidget"}
        case {"_model_name": "MPLCanvasModel", "_data_url": str(url)}:
            return {"image/png": url.rpartition(",")[2], "text/plain": state.get("_figure_label")}
        case {"_model_name": "ImageModel", "format": "png" | "jpeg" | "jpg" | "gif" as kind}:
            if isinstance(value, dict) and (data := value.get(layout.BYTES_KEY)):
                return {f"image/{kind.replace('jpg', 'jpeg')}": data, "text/plain": "Image"}
        case {"_model_name": "HTMLModel" | "HTMLMathModel", "value": str(html)}:
            html = f"{state['description']} {html}" if state.get("description") else html
            return {"text/html": html, "text/plain": html_text(html)} if html else {}
    if state.get("_model_module") != _STANDARD_MODULE or parts:
        return None
    text = _control_text(state)
    return {"text/plain": text} if text else {}


def _control_text(state: Json) -> str:
    """A slider, menu, box or button as one line, such as "rate: 0.1"."""
    label, value = str(state.get("description") or "").rstrip(": "), state.get("value")
    if state.get("_model_name") == "ButtonModel":
        return f"[{label}]"
    if state.get("_model_name") == layout.PASSWORD_MODEL:
        value = "(a password, which is not kept)"
    if isinstance(labels := state.get("_options_labels"), list):
        chosen = state.get("index")
        indexes = chosen if isinstance(chosen, list) else [chosen]
        value = [each for index, each in enumerate(labels) if index in indexes]
    if isinstance(value, dict) and "year" in value:  # A date's months are numbered from 0.
        value = f"{value['year']}-{value['month'] + 1:02}-{value['date']:02}"
    items = value if isinstance(value, list) else [value]
    text = ", ".join(str(each) for each in items if isinstance(each, str | int | float))
    return f"{label}: {text}" if label else text


def _with_plotly_arrays(value: Any) -> Any:
    """Spell each binary array as a saved plotly figure does."""
    match value:
        case {"buffer": {layout.BYTES_KEY: data}, "dtype": dtype}:
            return {"bdata": data, "dtype": dtype}
        case dict():
            return {key: _with_plotly_arrays(each) for key, each in value.items()}
        case list():
            return list(map(_with_plotly_arrays, value))
    return value
