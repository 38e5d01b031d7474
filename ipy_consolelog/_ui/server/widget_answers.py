"""Gives a page the kept state of its kernel's widgets, so that it can draw them at once.

Jupyter asks the kernel for that state, and a busy kernel does not answer. A kernel also lacks what
an Output widget has captured while no page was open.
"""

import contextlib
from collections.abc import Iterable

from ..._notebooks.model import WidgetForm
from ..._store.outputs import layout
from ..._store.outputs.building import Json
from ..._store.outputs.widget_models import WidgetModels
from ..._store.outputs.widget_reading import contents_of, open_models
from ..._store.runs.records import Record
from .notebook_requests import WidgetsRequest
from .output_patches import OutputPatcher


def answer_widgets(request: WidgetsRequest, records: Iterable[Record]) -> Json:
    """`records` are the kernel's. One that has ended may have stale widgets, and is left out."""
    answer: Json = {"models": {}, "values": {}, "closed": [], "contents": {}}
    for record in (each for each in records if not each.finished):
        with open_models(record.id) as models:
            for widget in request.widgets:
                _add_widget(answer, models, widget, request.known_values)
            patcher = OutputPatcher()
            for widget, cursor in request.contents.items():
                if (model := models.get(widget)) and "state" in model:
                    contents = contents_of(record.id, model)
                    patch = patcher.patch(contents, cursor, WidgetForm.LIVE)
                    if patch.get("patch", {}).get("updates"):
                        patch = patcher.patch(contents, None, WidgetForm.LIVE)
                    answer["contents"][widget] = patch
                    for added in patch.get("patch", {}).get("outputs", ()):
                        if inner := layout.widget_in(added["output"]):
                            _add_widget(answer, models, inner, request.known_values)
    return answer


def _add_widget(answer: Json, models: WidgetModels, widget: str, known: frozenset[str]) -> None:
    """Add a model and all that it refers to, or none of them if one cannot be given."""
    if (models.get(widget) or {}).get("closed"):
        answer["closed"].append(widget)
    parts = models.with_parts(widget) or {}
    bundles = {name for each in parts.values() for name in each.get("files", {}).values()}
    # A bundle is missing if it has just been replaced, and the page then asks again.
    with contextlib.suppress(OSError, ValueError):
        new = bundles - known - answer["values"].keys()
        answer["values"] |= {name: models.value_of(name) for name in new}
        answer["models"] |= parts
