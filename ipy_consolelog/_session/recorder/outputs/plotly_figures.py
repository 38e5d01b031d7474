"""Folds the edits of a plotly `FigureWidget` into its figure. No I/O.

That widget sends its figure once. After that it sends each edit as a short-lived value of some
`_py2js_` key, which the page applies. So its last state alone would show the first figure.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...._store.outputs.building import Json

FIGURE_KEYS = ("_widget_data", "_widget_layout")
_PATH_STEP = re.compile(r"\[(\d+)\]|([^.\[\]]+)")  # A path is like "annotations[0].font.size".
_UNCHANGED = "_undefined_"


def is_edit(key: str) -> bool:
    return key.startswith(("_py2js_", "_js2py_"))


def apply_edit(traces: list[Json], layout: Json, key: str, edit: Json) -> None:
    """Change the figure in place, as plotly.js would."""
    match key:
        case "_py2js_addTraces":
            traces += edit["trace_data"]
        case "_py2js_deleteTraces":
            traces[:] = [each for n, each in enumerate(traces) if n not in edit["delete_inds"]]
        case "_py2js_moveTraces":
            moves = sorted(zip(edit["new_trace_inds"], edit["current_trace_inds"], strict=True))
            traces[:] = [traces[current] for _, current in moves]
        case "_py2js_restyle":
            _restyle(traces, edit["restyle_data"], edit["restyle_traces"])
        case "_py2js_relayout":
            _set_all(layout, edit["relayout_data"])
        case "_py2js_update":
            _restyle(traces, edit["style_data"], edit["style_traces"])
            _set_all(layout, edit["layout_data"])
        case "_py2js_animate":
            for index, style in zip(edit["style_traces"], edit["style_data"], strict=False):
                _set_all(traces[index], style)
            _set_all(layout, edit["layout_data"])


def _restyle(traces: list[Json], style: Json, indexes: list[int] | None) -> None:
    """A list gives each of the traces a value in turn. Any other value goes to all of them."""
    for turn, index in enumerate(range(len(traces)) if indexes is None else indexes):
        for path, value in style.items():
            is_one_each = isinstance(value, list) and value
            _set_all(traces[index], {path: value[turn % len(value)] if is_one_each else value})


def _set_all(target: Json, values_by_path: Json) -> None:
    for path, value in values_by_path.items():
        if value != _UNCHANGED:
            steps = [int(index) if index else name for index, name in _PATH_STEP.findall(path)]
            _set(target, steps, value)


def _set(container: Any, steps: list[int | str], value: Any) -> Any:
    """Returns the container, which is made if it is missing. A value of None removes its key."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(step, int):
        container = container if isinstance(container, list) else []
        container += [{} for _ in range(step + 1 - len(container))]
        container[step] = _set(container[step], rest, value)
    else:
        container = container if isinstance(container, dict) else {}
        container[step] = _set(container.get(step), rest, value)
    if container[step] is None:
        del container[step]
    return container
