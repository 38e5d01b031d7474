"""Compares the outputs in a cell with those that were kept of an execution.

Kept text is masked and a cell's is not. So a mask matches any text, and where the cell has the
unmasked text, that is what stays.
"""

import copy
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from .._journal.mask import MASK
from .._store.outputs import layout
from .._store.outputs.building import (
    DAMAGED,
    CellOutputs,
    Json,
    KeptOutput,
    gap_text,
    stream_output,
)
from .._store.outputs.reading import (
    REREAD_TRIES,
    content_of,
    has_redrawn,
    read_cell_outputs,
    superseded_sums,
    to_notebook,
)
from .._store.outputs.values import Execution, ExecutionState
from .._store.outputs.widget_reading import note_static_sums, static_sums, widgets_version
from .cell_outputs import DEATH_ENAME, cell_outputs
from .model import Overlap, WidgetForm
from .stream_folding import fold_stream, states_of_line
from .widget_forms import in_form

_STREAMS = ("stdout", "stderr")
_MAX_EARLIER_RUNS = 20
_REDRAWN_LINE_START_CHARS = 8


class _TextMatch(Enum):
    """How a cell's text of one stream compares with the kept text."""

    SAME = auto()
    START = auto()  # The cell has only the start of it.
    DIFFERENT = auto()


class _LinePlace(NamedTuple):
    """Where a piece of text stands in its stream. Other outputs can cut a line into pieces."""

    stream: str
    line: int
    piece: int
    is_very_last: bool


class Comparison:
    """An execution's kept outputs, beside the outputs and the count that its cell has."""

    def __init__(
        self,
        execution: Execution,
        in_cell: list[Json],
        count: int | None,
        widget_form: WidgetForm = WidgetForm.STATIC,
    ) -> None:
        """`in_cell` is in nbformat, with each text as one string. `widget_form` is the one that
        the cell should have.
        """
        self.execution = execution
        self.in_cell = in_cell
        self.widget_form = widget_form
        self.widgets_version = widgets_version(execution)
        self._as_sent, self.cursor, _ = read_cell_outputs(execution)
        self.kept = in_form(execution, self._as_sent, widget_form)
        self.kept_as_in_cell = self.kept  # `overlap` sets this, if the cell has another form.
        self._count = count

    def overlap(self, earlier_executions: Iterable[Execution]) -> Overlap:
        """`earlier_executions` are those of the same cell, and are read only if they are needed."""
        lacks_death = self.execution.was_cut_short and not any(map(self._is_death, self.in_cell))
        if self.is_whole:
            return Overlap.LACKS_ONLY_KERNEL_ERROR if lacks_death else Overlap.WHOLE
        for overlap, kept in self._other_forms():
            if self._against(kept).is_whole:
                self.kept_as_in_cell = kept
                return Overlap.LACKS_ONLY_KERNEL_ERROR if lacks_death else overlap
        if self._has_an_output_whose_copy_is_damaged:
            return Overlap.OTHER_AND_KEPT_IS_DAMAGED
        is_same_count = self._count == self.execution.count
        # Outputs with a gap, or that had to be made valid, differ from what the kernel sent.
        if is_same_count and self.in_cell == cell_outputs(self.execution, self.merged()):
            return Overlap.WHOLE
        if self.is_part:
            return Overlap.RECOVERABLE
        if self.kept.has_gaps:
            return (
                Overlap.OTHER_AND_KEPT_IS_DAMAGED
                if self.kept.is_damaged
                else Overlap.OTHER_AND_KEPT_HAS_GAPS
            )
        earlier = [each for each in earlier_executions if each.started < self.execution.started]
        earlier.sort(key=lambda each: each.count == self._count)  # The likeliest comes last.
        is_of_earlier_run = any(
            Comparison(each, self.in_cell, self._count).is_part
            for each in reversed(earlier[-_MAX_EARLIER_RUNS:])
        )
        return Overlap.RECOVERABLE if is_of_earlier_run else Overlap.OTHER

    @property
    def is_whole(self) -> bool:
        """Whether the cell has all that the execution has shown, and its count."""
        return (
            self._count == self.execution.count
            and len(self._kept_rich) == len(self._sums_in_cell)
            and all(
                in_cell in kept.event.get("sums", ())
                for in_cell, kept in zip(self._sums_in_cell, self._kept_rich, strict=True)
            )
            and all(self._compare_text(name) is _TextMatch.SAME for name in _STREAMS)
        )

    @property
    def is_part(self) -> bool:
        """Whether the cell has nothing but what the execution showed at some time."""
        return self._against(self._as_sent)._is_part_of_kept()

    def _is_part_of_kept(self) -> bool:
        superseded = superseded_sums(self.execution) | static_sums(self.execution)
        events = (event for output in self.kept.outputs for event in (output.first, output.event))
        current = {each for event in events for each in _sums_of(event)}
        if not set(self._sums_in_cell) <= current | superseded | self._sums_in_place_of_bars():
            return False
        cleared_texts = set() if self._has_another_count else superseded
        return all(
            self._compare_text(name) is not _TextMatch.DIFFERENT
            or layout.sum_of_stream(name, self._text_in_cell(name)) in cleared_texts
            or layout.sum_of_stream(name, "") in cleared_texts  # A cleared line was redrawn.
            for name in _STREAMS
        )

    @property
    def is_masked(self) -> bool:
        return any(MASK in self._kept_text(name) for name in _STREAMS) or any(
            each.event.get("masked") for each in self.kept.outputs
        )

    def merged(self) -> list[Json]:
        """Each kept output in nbformat, with the cell's own text in place of its masked form."""
        merged = self._read_in_full()
        pairs = list(zip(self.kept.outputs, merged, strict=True))
        if any(kept.type != output["output_type"] for kept, output in pairs):
            # A bundle has been replaced by a notice. Only reading it could show that it must be.
            self.kept.has_gaps = True
            self.kept.is_damaged |= stream_output("stderr", gap_text(DAMAGED)) in merged
        own_lines = {place: text for _, place, text in _lines_of(_join_streams(self.in_cell))}
        lines_by_output: dict[int, list[str]] = {}
        for index, place, text in _lines_of(merged):
            line = _unmasked_if_known(own_lines.get(place, ""), text)
            lines_by_output.setdefault(index, []).append(line)
        own_rich = {layout.sum_of_output(each): each for each in self.in_cell if "text" not in each}
        for index, (kept, output) in enumerate(pairs):
            if index in lines_by_output:
                output["text"] = "\n".join(lines_by_output[index])
            elif kept.event.get("masked") and (own := own_rich.get(kept.event["sums"][0])):
                # The first checksum is of the unmasked output, so `own` is what the kernel sent.
                keys = output.keys() & own.keys() & {"data", "evalue", "traceback"}
                output |= {key: own[key] for key in keys}
        self._note_passing_outputs(merged)
        return merged

    def _read_in_full(self) -> list[Json]:
        """The kept outputs with their bundles. If the cell has been cleared since its events were
        read, those bundles are gone, so it is read again.
        """
        for _ in range(REREAD_TRIES):
            outputs = [to_notebook(self.execution, each) for each in self.kept.outputs]
            if stream_output("stderr", gap_text(DAMAGED)) not in outputs:
                return outputs
            as_sent, cursor, _ = read_cell_outputs(self.execution)
            if cursor == self.cursor:
                return outputs
            self._as_sent, self.cursor = as_sent, cursor
            self.kept = self.kept_as_in_cell = in_form(self.execution, as_sent, self.widget_form)
        return [to_notebook(self.execution, each) for each in self.kept.outputs]

    def _note_passing_outputs(self, merged: list[Json]) -> None:
        """Store the checksums by which `is_part` will know outputs that will soon be replaced.

        Those are what stands for widgets, and the present frame of a cell that redraws itself. The
        recorder notes such frames too, but only up to a limit.
        """
        pairs = zip(self.kept.outputs, merged, strict=True)
        redraws = self.execution.state is ExecutionState.RUNNING and has_redrawn(self.execution)
        static = [each for kept, each in pairs if redraws or kept.event.keys() & {"static", "bar"}]
        rich = cell_outputs(self.execution, [each for each in static if "text" not in each])
        sums = list(map(layout.sum_of_output, rich))
        for name in {each["name"] for each in static if "text" in each}:
            text = "".join(fold_stream(each["text"]) for each in merged if each.get("name") == name)
            sums.append(layout.sum_of_stream(name, text))
        if static:
            note_static_sums(self.execution, sums)

    def _other_forms(self) -> Iterator[tuple[Overlap, CellOutputs]]:
        """The other ways in which a cell may hold all of an execution that shows widgets."""
        if self.kept is self._as_sent:
            return
        if self.widget_form is WidgetForm.LIVE:
            yield (
                Overlap.WHOLE_BUT_STATIC,
                in_form(self.execution, self._as_sent, WidgetForm.STATIC),
            )
        else:
            yield Overlap.WHOLE_BUT_LIVE, in_form(self.execution, self._as_sent, WidgetForm.LIVE)
        yield Overlap.WHOLE_BUT_LIVE, self._as_sent

    def _against(self, kept: CellOutputs) -> "Comparison":
        other = copy.copy(self)
        other.kept = kept
        return other

    @property
    def _kept_rich(self) -> list[KeptOutput]:
        return [each for each in self.kept.outputs if each.type != "stream"]

    @property
    def _has_another_count(self) -> bool:
        """If so, a first line or a redrawn line is too little to recognise the execution by."""
        return self._count not in (None, self.execution.count)

    @property
    def _has_an_output_whose_copy_is_damaged(self) -> bool:
        sums = set(self._sums_in_cell)
        shared = (each for each in self._kept_rich if sums & set(each.event.get("sums", ())))
        return any(content_of(self.execution, each.event) is None for each in shared)

    @cached_property
    def _sums_in_cell(self) -> list[str]:
        """The checksums of the cell's outputs, but for its streams and our own notice of death."""
        rich = (each for each in self.in_cell if each["output_type"] != "stream")
        return [layout.sum_of_output(each) for each in rich if not self._is_death(each)]

    def _is_death(self, output: Json) -> bool:
        return self.execution.was_cut_short and output.get("ename") == DEATH_ENAME

    def _sums_in_place_of_bars(self) -> set[str]:
        """`restore` writes a running bar's text, and no checksum of each such text is kept."""
        if self._count != self.execution.count:
            return set()
        pairs = zip(self._sums_in_cell, self._kept_rich, strict=False)
        return {in_cell for in_cell, kept in pairs if kept.event.get("bar")}

    def _text_in_cell(self, name: str) -> str:
        return "".join(each["text"] for each in self.in_cell if each.get("name") == name)

    def _kept_text(self, name: str) -> str:
        streams = (each for each in self.kept.outputs if each.type == "stream")
        return "".join("".join(each.pieces) for each in streams if each.event["name"] == name)

    def _compare_text(self, name: str) -> _TextMatch:
        *finished, unfinished = self._text_in_cell(name).split("\n")
        kept = self._kept_text(name).split("\n")
        if len(finished) >= len(kept) or not all(map(self._is_same_line, finished, kept)):
            return _TextMatch.DIFFERENT
        line = kept[len(finished)]
        # An unfinished line is the same only in its latest state, since it may be a running bar.
        if len(finished) == len(kept) - 1 and _is_same_once_folded(unfinished, line):
            return _TextMatch.SAME
        before_mask, mask, _ = line.partition(MASK)
        is_start = line.startswith(unfinished) or (mask and unfinished.startswith(before_mask))
        if is_start or self._could_be_a_state_of(unfinished, line):
            return _TextMatch.START
        return _TextMatch.DIFFERENT

    def _is_same_line(self, in_cell: str, kept: str) -> bool:
        in_cell, kept = in_cell.rstrip("\r"), kept.rstrip("\r")
        return (
            in_cell == kept
            or self._could_be_a_state_of(in_cell, kept)
            or _is_same_once_folded(in_cell, kept)
        )

    def _could_be_a_state_of(self, in_cell: str, kept: str) -> bool:
        if not layout.is_redrawn(kept):
            return False
        if self._has_another_count:
            return in_cell in kept
        # Front ends fold a redrawn line in slightly different ways, so its start is enough.
        start = fold_stream(in_cell).strip()[:_REDRAWN_LINE_START_CHARS]
        return start in kept or any(
            _is_same_once_folded(in_cell, each) for each in states_of_line(kept)
        )


def _sums_of(event: Json) -> list[str]:
    """An event's checksums, with that of the masked output which shows its bar as a widget."""
    view = [layout.sum_of_output(event["view"])] if "view" in event else []
    return [*event.get("sums", ()), *view]


def _lines_of(outputs: list[Json]) -> Iterator[tuple[int, _LinePlace, str]]:
    """Each line, or piece of one, of the streams, with the index of its output."""
    ends: dict[str, tuple[int, int]] = {}
    for index, output in enumerate(outputs):
        if name := output.get("name"):
            line, piece = ends.get(name, (0, 0))
            *finished, last = output["text"].split("\n")
            for text in finished:
                yield index, _LinePlace(name, line, piece, False), text
                line, piece = line + 1, 0
            yield index, _LinePlace(name, line, piece, index == len(outputs) - 1), last
            ends[name] = (line, piece + bool(last))


def _join_streams(outputs: list[Json]) -> list[Json]:
    """nbclient keeps each message of a stream as an output of its own."""
    joined: list[Json] = []
    for name, neighbours in groupby(outputs, lambda each: each.get("name")):
        if name:
            joined.append(stream_output(name, "".join(each["text"] for each in neighbours)))
        else:
            joined.extend(neighbours)
    return joined


def _is_same_once_folded(in_cell: str, kept: str) -> bool:
    in_cell, kept = fold_stream(in_cell), fold_stream(kept)
    return in_cell == kept or _matches_masked(in_cell, kept)


def _matches_masked(text: str, masked: str) -> bool:
    """Whether hiding parts of `text` could give `masked`, which must have a mask in it."""
    first, *middle = masked.split(MASK)
    if not middle or not text.startswith(first):
        return False
    last, position = middle.pop(), len(first)
    for piece in middle:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(last) and len(text) - len(last) >= position


def _unmasked_if_known(in_cell: str, kept: str) -> str:
    if MASK not in kept or not in_cell:
        return kept
    # Of a redrawn line, the cell may have only the last state.
    last_kept, last_in_cell = (each.rstrip("\r").rpartition("\r")[2] for each in (kept, in_cell))
    return in_cell if _matches_masked(last_in_cell, last_kept) else kept
