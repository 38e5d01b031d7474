"""What a page must do to a cell's outputs to catch up, in pieces of bounded size."""

import contextlib
import json
import re

from ..._notebooks.comparing import Comparison
from ..._store.outputs.building import BuiltOutputs, Json
from ..._store.outputs.reading import Execution, OutputCursor, content_of, read_built, to_notebook

_ANSWER_BYTES = 4_000_000
_MAX_CURSOR_NUMBER = 1 << 40
_THIN_ABOVE_CHARS = 20_000
_REDRAWN_LINE = re.compile(r"^[^\n\r\x08]*(?:\r[^\n\r\x08]*){3,}$", re.MULTILINE)


def parse_cursor(cursor: str) -> tuple[str, OutputCursor]:
    """The request that a page is following, and how far it has come."""
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(cursor):
            case [str(request), int(segment), int(offset), float(frame_time), str(frame_sum)]:
                if all(0 <= each < _MAX_CURSOR_NUMBER for each in (segment, offset, frame_time)):
                    return request, OutputCursor(segment, offset, frame_time, frame_sum)
    raise ValueError("its `cursor` is not one that an answer gave")


class OutputPatcher:
    """Serves one answer, whose cells share its bytes."""

    def __init__(self) -> None:
        self._budget = _ANSWER_BYTES

    def paint(self, execution: Execution, after: OutputCursor | None) -> Json:
        """With no place, from the start."""
        built, place, more = read_built(execution, after, max(0, self._budget))
        outputs = [to_notebook(execution, each) for each in built.outputs]
        return self._answer(execution, built, outputs, place, reset=after is None, more=more)

    def paint_over(self, held: Comparison) -> Json:
        """Text that the cell holds is kept in place of its masked twin."""
        if not held.is_masked:
            return self.paint(held.execution, None)
        return self._answer(held.execution, held.built, held.merged(), held.place, reset=True)

    def leave(self, held: Comparison) -> Json:
        """For a cell that has everything: where to go on from."""
        # Its streams may be cut up differently, but its other outputs are ours, in our order.
        indexes = (n for n, each in enumerate(held.held) if each["output_type"] != "stream")
        shown = (each for each in held.built.outputs if each.type != "stream")
        displays: dict[str, list[int]] = {}
        for index, output in zip(indexes, shown, strict=False):
            if output.display:
                displays.setdefault(output.display, []).append(index)
        return {"cursor": json.dumps([held.execution.request, *held.place]), "displays": displays}

    def _answer(
        self,
        execution: Execution,
        built: BuiltOutputs,
        outputs: list[Json],
        place: OutputCursor,
        *,
        reset: bool,
        more: bool = False,
    ) -> Json:
        reset |= built.was_cleared
        updates = [
            {"display": display, **content}
            for display, event in built.updates.items()
            if event["type"] == "update" and not reset and (content := content_of(execution, event))
        ]
        painted = [
            {"output": _thinned(output), "display": each.display}
            for each, output in zip(built.outputs, outputs, strict=True)
        ]
        answer: Json = {"cursor": json.dumps([execution.request, *place])}
        if reset or painted or updates or more:
            answer["paint"] = {"reset": reset, "outputs": painted, "updates": updates, "more": more}
            self._budget -= sum(each.event.get("size", 0) for each in built.outputs)
            self._budget -= sum(len(each.get("text", "")) + 100 for each in outputs)
        if more:  # Crumbs for a later cell would have its whole text laid out at every answer.
            self._budget = 0
        return answer


def _thinned(output: Json) -> Json:
    """A bar's every frame would keep a page busy for minutes. It shows the same without them."""
    if len(output.get("text", "")) > _THIN_ABOVE_CHARS and "\r" in output["text"]:
        return output | {"text": _REDRAWN_LINE.sub(_without_covered_frames, output["text"])}
    return output


def _without_covered_frames(line: re.Match[str]) -> str:
    first, *frames, last = line[0].split("\r")  # The first may continue what the cell has.
    shown, width = [last], len(last)
    for frame in reversed(frames):
        if len(frame) > width:
            shown.append(frame)
            width = len(frame)
    return "\r".join([first, *reversed(shown)])
