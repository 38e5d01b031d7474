"""The text that stands in the log for an `Output` widget, or for a box that holds one.

What such a widget shows is logged as it is printed. Its repr would only add a line of noise, or
repeat what it holds.
"""

import sys
from typing import Any

_MAX_REPR_LENGTH = 110  # ipywidgets cuts the text of a displayed widget at this length too.


def text_without_outputs(model_id: str) -> str | None:
    """A line for each other widget in the box, or None if the widget holds no `Output` at all."""
    ipywidgets = sys.modules.get("ipywidgets")
    if ipywidgets is None:
        return None
    widget = ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{model_id}", None)
    leaves = _leaves(widget, ipywidgets.Box)
    others = [leaf for leaf in leaves if not isinstance(leaf, ipywidgets.Output)]
    if len(others) == len(leaves):
        return None
    return "\n".join(map(_short_repr, others))


def _leaves(widget: Any, box_type: Any) -> list[Any]:
    """The widgets inside boxes at any depth, in order and each once."""
    leaves, seen, pending = [], set(), [widget]
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, box_type):
            pending += reversed(each.children)
        else:
            leaves.append(each)
    return leaves


def _short_repr(widget: Any) -> str:
    text = repr(widget)
    return text if len(text) <= _MAX_REPR_LENGTH else f"{text[:_MAX_REPR_LENGTH]}…"
