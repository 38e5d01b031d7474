"""The patches that bring a page's cell up to date, each of a bounded size."""

import contextlib
import json
from dataclasses import dataclass
from functools import partial

from ..._notebooks.cell_outputs import cell_outputs
from ..._notebooks.comparing import Comparison
from ..._notebooks.model import WidgetForm
from ..._notebooks.stream_folding import fold_piece_of_stream
from ..._notebooks.widget_forms import in_form
from ..._store.outputs.building import CellOutputs, Json
from ..._store.outputs.reading import OutputCursor, content_of, read_cell_outputs, to_notebook
from ..._store.outputs.values import Execution
from ..._store.outputs.widget_reading import widgets_version

_ANSWER_BYTES = 4_000_000
_BYTES_AROUND_AN_OUTPUT = 100
_MAX_CURSOR_NUMBER = 1 << 40
_LIVE = "live"


@dataclass(frozen=True)
class PageCursor:
    """How much of which execution a page's cell has. The page keeps this as an opaque text."""

    request: str
    outputs: OutputCursor
    has_death: bool  # The cell has the error that says why the kernel ended.
    widgets: str  # This is `_LIVE`, or the version of the widgets that the cell has as static.

    @classmethod
    def parse(cls, text: str) -> "PageCursor":
        with contextlib.suppress(ValueError, RecursionError):
            match json.loads(text):
                case [
                    str(request),
                    [int(segment), int(offset), float(time), str(sum_)],
                    bool(death),
                    str(widgets),
                ] if all(0 <= each < _MAX_CURSOR_NUMBER for each in (segment, offset, time)):
                    return cls(request, OutputCursor(segment, offset, time, sum_), death, widgets)
        raise ValueError("its `cursor` is not one that an answer gave")

    def __str__(self) -> str:
        return json.dumps([self.request, self.outputs, self.has_death, self.widgets])


class OutputPatcher:
    """Makes the patches of one answer, whose cells share a budget of bytes."""

    def __init__(self) -> None:
        self._budget = _ANSWER_BYTES

    def patch(self, execution: Execution, after: PageCursor | None, form: WidgetForm) -> Json:
        """What follows the cursor. With none, the patch replaces all that the cell has."""
        widgets = _LIVE if form is WidgetForm.LIVE else widgets_version(execution)
        if after and after.widgets != widgets and execution.shows_widgets:
            after = None
        start = after.outputs if after else None
        built, end, more = read_cell_outputs(execution, start, max(0, self._budget))
        events = (*(each.event for each in built.outputs), *built.updates.values())
        if form is WidgetForm.STATIC and any("widget" in e and "bar" not in e for e in events):
            # Any number of outputs may stand for such a widget, so the cell is made anew.
            return self._patch_whole(Comparison(execution, [], None))
        built = in_form(execution, built, form)
        outputs = [to_notebook(execution, each) for each in built.outputs]
        return self._describe(execution, built, outputs, end, widgets, after=after, more=more)

    def patch_over(self, comparison: Comparison) -> Json:
        """Replace all that the cell has, but keep its own text where ours is masked."""
        if not comparison.is_masked:
            return self.patch(comparison.execution, None, comparison.widget_form)
        return self._patch_whole(comparison)

    def cursor_of_whole_cell(self, comparison: Comparison) -> Json:
        """For a cell that has everything: where to go on from, and which outputs are displays."""
        # The cell's streams may be cut up differently, but its other outputs are ours, in order.
        in_cell = enumerate(comparison.in_cell)
        indexes = (index for index, each in in_cell if each["output_type"] != "stream")
        kept = (each for each in comparison.kept_as_in_cell.outputs if each.type != "stream")
        displays: dict[str, list[int]] = {}
        for index, output in zip(indexes, kept, strict=False):
            if output.display:
                displays.setdefault(output.display, []).append(index)
        execution = comparison.execution
        widgets = _widgets_of(comparison)
        cursor = PageCursor(execution.request, comparison.cursor, execution.was_cut_short, widgets)
        return {"cursor": str(cursor), "displays": displays}

    def _patch_whole(self, comparison: Comparison) -> Json:
        outputs = comparison.merged()  # This may read the execution again, so it comes first.
        execution, kept = comparison.execution, comparison.kept
        return self._describe(execution, kept, outputs, comparison.cursor, _widgets_of(comparison))

    def _describe(
        self,
        execution: Execution,
        built: CellOutputs,
        kept: list[Json],
        end: OutputCursor,
        widgets: str,
        *,
        after: PageCursor | None = None,
        more: bool = False,
    ) -> Json:
        reset = after is None or built.was_cleared
        had_death = after is not None and after.has_death and not reset
        adds_death = execution.was_cut_short and not (more or had_death)
        fold = partial(fold_piece_of_stream, continues=not reset)
        outputs = cell_outputs(execution, kept, adds_death=adds_death, fold=fold)
        displays = [*(each.display for each in built.outputs), None]
        updates = [
            {"display": display, **content}
            for display, event in built.updates.items()
            if event["type"] == "update" and not reset and (content := content_of(execution, event))
        ]
        cursor = PageCursor(execution.request, end, had_death or adds_death, widgets)
        answer: Json = {"cursor": str(cursor)}
        if reset or outputs or updates or more:
            added = [
                {"output": output, "display": display}
                for output, display in zip(outputs, displays, strict=False)
            ]
            answer["patch"] = {"reset": reset, "outputs": added, "updates": updates, "more": more}
            self._budget -= sum(each.event.get("size", 0) for each in built.outputs)
            self._budget -= sum(
                len(each.get("text", "")) + _BYTES_AROUND_AN_OUTPUT for each in kept
            )
        if more:
            # A page lays a cell's whole text out again for each patch. So later cells get nothing
            # until this one is complete, rather than a few bytes with every answer.
            self._budget = 0
        return answer


def _widgets_of(comparison: Comparison) -> str:
    return _LIVE if comparison.widget_form is WidgetForm.LIVE else comparison.widgets_version
