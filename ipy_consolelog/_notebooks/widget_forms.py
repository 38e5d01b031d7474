"""Puts the widgets among an execution's kept outputs into the form that a cell should hold.

A page whose kernel still has a widget gets the output that shows it, and draws it live. Anywhere
else the widget is replaced by static outputs: a bar by its text, an Output widget by its contents,
a box by those of its children, and so on.
"""

from dataclasses import replace

from .._store.outputs import layout
from .._store.outputs.building import DAMAGED, CellOutputs, Json, KeptOutput, build
from .._store.outputs.reading import REREAD_TRIES, content_of, read_cell_outputs
from .._store.outputs.values import Execution, ExecutionState
from .._store.outputs.widget_models import WidgetModels
from .._store.outputs.widget_reading import contents_of, open_models
from .model import WidgetForm
from .static_widgets import LARGE_KEYS, static_bundle

_MAX_DEPTH = 50
_MODEL_PREFIX = "IPY_MODEL_"


def shows_a_widget(event: Json) -> bool:
    """A bar that an earlier release has kept has only its text, and no model."""
    return "widget" in event or "bar" in event


def in_form(execution: Execution, kept: CellOutputs, form: WidgetForm) -> CellOutputs:
    """The same outputs, with each widget in that form, and with only that form's checksums."""
    events = (*(each.event for each in kept.outputs), *kept.updates.values())
    if not any(map(shows_a_widget, events)):
        return kept
    with open_models(execution.log_id) as models:
        if form is WidgetForm.LIVE:
            return _live(kept, models)
        static = _StaticOutputs(execution.log_id, models, replace(kept, outputs=[]))
        for output in kept.outputs:
            static.add(execution, output, ())
        return static.result


def _live(kept: CellOutputs, models: WidgetModels) -> CellOutputs:
    live = replace(kept, outputs=[], updates={})
    for output in kept.outputs:
        event = output.event
        if "bar" in event:
            view = event.get("view") or output.first.get("view")
            is_live = view and "widget" in event and models.with_parts(event["widget"])
            output = _as_view(output, view) if view and is_live else _as_text(output)
        elif "widget" in event:
            model = models.get(event["widget"])
            if model is None:  # The kernel may draw it, but lacks what an Output has captured.
                live.outputs += build([layout.gap_event(DAMAGED)]).outputs
                live.has_gaps = live.is_damaged = True
            elif model.get("closed"):
                continue
        live.outputs.append(output)
    for display, event in kept.updates.items():
        if "view" in event:
            live.updates[display] = _as_view(KeptOutput(event, event), event["view"]).event
        # The page draws a live bar's changes itself.
        elif not ("bar" in event and "widget" in event and models.with_parts(event["widget"])):
            live.updates[display] = event
    return live


def _as_view(bar: KeptOutput, view: Json) -> KeptOutput:
    event = {key: value for key, value in bar.event.items() if key not in ("file", "size", "bar")}
    sums = [bar.event["sums"][0], layout.sum_of_output(view)]
    return replace(bar, event=event | {"content": view, "sums": sums, "masked": sums[0] != sums[1]})


def _as_text(bar: KeptOutput) -> KeptOutput:
    """A bar's first checksum is that of the output which shows it as a widget."""
    return replace(bar, event=bar.event | {"sums": bar.event["sums"][1:]})


class _StaticOutputs:
    """Builds a cell's outputs with every widget replaced. Each new event is marked `static`."""

    def __init__(self, log_id: str, models: WidgetModels, result: CellOutputs) -> None:
        self._log_id = log_id
        self._models = models
        self.result = result

    def add(self, holder: Execution, output: KeptOutput, outer: tuple[str, ...]) -> None:
        """Add one output of a cell, or of the last of the widgets in `outer`."""
        event = output.event
        if "widget" in event and "bar" not in event:
            self._add_widget(event["widget"], outer, content_of(holder, event))
            return
        if "bar" in event:
            output = self._with_last_text(holder, _as_text(output))
        self._append(replace(output, event=output.event | {"static": True}) if outer else output)

    def _with_last_text(self, holder: Execution, bar: KeptOutput) -> KeptOutput:
        """A bar's text is followed only until it turns green or red, but its models go on."""
        state = self._models.state_of(bar.event.get("widget", ""), ())
        if state is None or holder.state is ExecutionState.RUNNING:
            return bar
        parts = [self._models.state_of(each, ["value"]) for each in _ids(state.get("children"))]
        bundle = None if None in parts else static_bundle(state, [each or {} for each in parts])
        if not bundle:
            return bar
        content = {"data": bundle, "metadata": {}}
        event = {key: value for key, value in bar.event.items() if key not in ("file", "size")}
        changes = {"content": content, "sums": [layout.sum_of_output(content)]}
        return replace(bar, event=event | changes)

    def _add_widget(self, widget: str, outer: tuple[str, ...], shown_as: Json | None) -> None:
        """`shown_as` is the content that displayed the widget, unless it is inside a box."""
        model = self._models.get(widget)
        if widget in outer or len(outer) > _MAX_DEPTH or (model and model.get("closed")):
            return
        if model is None and shown_as is None and not self._models.is_damaged:
            self._add_bundle({"text/plain": "[A widget that was not kept]"})
            return
        state = self._models.state_of(widget, LARGE_KEYS)
        if model is None or state is None:
            self._add_gap((model or {}).get("dropped", DAMAGED))
        elif self._is_hidden(state):
            return
        elif state.get("_model_name") == layout.OUTPUT_MODEL:
            self._add_contents(contents_of(self._log_id, model), (*outer, widget))
        else:
            self._add_other(state, (*outer, widget), shown_as)

    def _add_contents(self, contents: Execution, outer: tuple[str, ...]) -> None:
        for _ in range(REREAD_TRIES):
            kept = read_cell_outputs(contents)[0]
            outputs = [_with_its_bundle(contents, each) for each in kept.outputs]
            if None not in outputs:
                break
        self.result.has_gaps |= kept.has_gaps
        self.result.is_damaged |= kept.is_damaged
        for output in outputs:
            if output is None:
                self._add_gap(DAMAGED)
            else:
                self.add(contents, output, outer)

    def _add_other(self, state: Json, outer: tuple[str, ...], shown_as: Json | None) -> None:
        children = _ids(state.get("children"))
        parts = [self._models.state_of(each, ["value"]) or {} for each in children]
        bundle = static_bundle(state, parts)
        if bundle is None and children:
            titles = dict(enumerate(state.get("titles") or ()))
            for index, child in enumerate(children):
                if titles.get(index):
                    self._add_bundle({"text/plain": str(titles[index])})
                self._add_widget(child, outer, None)
            return
        if bundle is None:
            bundle = dict((shown_as or {}).get("data", {}))
            bundle.pop(layout.WIDGET_VIEW, None)
            bundle = bundle or {"text/plain": f"[A widget: {_kind_of(state)}]"}
        if bundle:
            self._add_bundle(bundle)

    def _is_hidden(self, state: Json) -> bool:
        styles = [self._models.state_of(each, ()) or {} for each in _ids([state.get("layout")])]
        return any(
            each.get("display") == "none" or each.get("visibility") == "hidden" for each in styles
        )

    def _add_bundle(self, data: Json) -> None:
        content = {"data": data, "metadata": {}}
        event = {"type": "display_data", "content": content, "static": True}
        event["sums"] = [layout.sum_of_output(content)]
        self._append(KeptOutput(event, event))

    def _add_gap(self, reason: str) -> None:
        self.result.has_gaps = True
        self.result.is_damaged |= reason == DAMAGED
        self._append(build([layout.gap_event(reason) | {"static": True}]).outputs[0])

    def _append(self, output: KeptOutput) -> None:
        """A notebook joins neighbouring text of one stream, so the earlier must end its line."""
        last = self.result.outputs[-1] if self.result.outputs else None
        if last and output.type == "stream" and last.event.get("name") == output.event["name"]:
            line_end = [] if "".join(last.pieces).endswith("\n") else ["\n"]
            pieces = [*last.pieces, *line_end, *output.pieces]
            self.result.outputs.pop()
            output = KeptOutput(last.first, last.event | {"static": True}, pieces=pieces)
        self.result.outputs.append(output)


def _with_its_bundle(contents: Execution, output: KeptOutput) -> KeptOutput | None:
    """An Output widget's bundles are not in the cell's own folder. None if the bundle has gone."""
    if output.type == "stream":
        return output
    if (content := content_of(contents, output.event)) is None:
        return None
    event = {key: value for key, value in output.event.items() if key != "file"}
    return KeptOutput(output.first, event | {"content": content})


def _ids(references: object) -> list[str]:
    """The ids in a list of references to models."""
    items = references if isinstance(references, list) else ()
    texts = (each for each in items if isinstance(each, str) and each.startswith(_MODEL_PREFIX))
    return [each.removeprefix(_MODEL_PREFIX) for each in texts]


def _kind_of(state: Json) -> str:
    name = state.get("_anywidget_id") or state.get("_model_name")
    return str(name).rpartition(".")[2].removesuffix("Model")
