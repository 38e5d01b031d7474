"""Compares what a cell holds with what an execution showed. Kept text is masked and a cell's is
not, so a mask stands for any text, and the cell's own is the one that stays.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from .._store.outputs import layout
from .._store.outputs.building import DAMAGED, Json, Output, gap_text, stream_output
from .._store.outputs.reading import Execution, content_of, read_built, superseded_sums, to_notebook

_MASK = "***"
DEATH = "DeadKernelError"  # The error that `restore` and `export` give a cell whose kernel died.
_STREAMS = ("stdout", "stderr")
_EARLIER_RUNS = 20


@dataclass
class Comparison:
    """An execution's kept outputs, beside the outputs and count that its cell holds."""

    execution: Execution
    held: list[Json]  # In nbformat, with each text as one string.
    count: int | None

    def __post_init__(self) -> None:
        self.built, self.place, _ = read_built(self.execution)
        self.outputs = self.built.outputs

    @property
    def is_whole(self) -> bool:
        """Whether the cell has all that the execution has shown, and its number."""
        shown = [each for each in self.outputs if each.type != "stream"]
        return (
            self.count == self.execution.count
            and len(shown) == len(self._held_sums)
            and all(map(_is_shown_as, self._held_sums, shown))
            and all(self._compare_text(name) == "same" for name in _STREAMS)
        )

    @property
    def is_part(self) -> bool:
        """Whether it holds nothing but what the execution showed at some time."""
        superseded = superseded_sums(self.execution)
        events = (event for output in self.outputs for event in (output.first, output.event))
        current = {each for event in events for each in event.get("sums", ())}
        frames = set() if self._bears_another_number else superseded
        return set(self._held_sums) <= current | superseded | self._bar_sums() and all(
            self._compare_text(name)
            or {layout.sum_of_stream(name, text) for text in (self._held_text(name), "")} & frames
            for name in _STREAMS
        )

    def may_replace(self, runs: Iterable[Execution], *, is_vouched_for: bool = False) -> bool:
        """Whether the cell holds only part of this execution, or of an earlier one among `runs`."""
        held_sums = set(self._held_sums)
        held = (each for each in self.outputs if held_sums & set(each.event.get("sums", ())))
        if any(content_of(self.execution, each.event) is None for each in held):
            self.built.has_gaps = self.built.is_damaged = True
            return False
        if self.is_part:
            return True
        if self.built.has_gaps:  # The cell may have what we lack.
            return False
        earlier = [each for each in runs if each.started < self.execution.started]
        earlier.sort(key=lambda each: each.count == self.count)  # The likeliest last.
        return is_vouched_for or any(
            Comparison(each, self.held, self.count).is_part
            for each in reversed(earlier[-_EARLIER_RUNS:])
        )

    @property
    def is_masked(self) -> bool:
        return any(_MASK in self._kept_text(name) for name in _STREAMS) or any(
            each.event.get("masked") for each in self.outputs
        )

    def merged(self) -> list[Json]:
        """The execution's outputs, one for each of `outputs`, with the cell's own unmasked text."""
        unmasked = {layout.sum_of_output(each): each for each in self.held if "text" not in each}
        own = {place: text for _, place, text in _pieces(_joined(self.held))}
        merged = [to_notebook(self.execution, output) for output in self.outputs]
        if any(a.type != b["output_type"] for a, b in zip(self.outputs, merged, strict=True)):
            # Only reading a bundle shows that its bytes have changed.
            self.built.has_gaps = True
            self.built.is_damaged |= stream_output("stderr", gap_text(DAMAGED)) in merged
        texts: dict[int, list[str]] = {}
        for index, place, text in _pieces(merged):
            texts.setdefault(index, []).append(_prefer(own.get(place, ""), text))
        for index, (output, kept) in enumerate(zip(self.outputs, merged, strict=True)):
            if index in texts:
                kept["text"] = "\n".join(texts[index])
            elif output.event.get("masked") and (twin := unmasked.get(output.event["sums"][0])):
                # The sum is of the raw output, so these hold just what the kernel sent.
                sent = kept.keys() & twin.keys() & {"data", "evalue", "traceback"}
                kept |= {key: twin[key] for key in sent}
        return merged

    @property
    def _bears_another_number(self) -> bool:
        """Then a first line, or a redrawn one, is too little to go by."""
        return self.count not in (None, self.execution.count)

    def _bar_sums(self) -> set[str]:
        """Of what stands in each bar's place. `restore` saves a bar's text, which is not noted."""
        shown = (each for each in self.outputs if each.type != "stream")
        pairs = zip(self._held_sums, shown, strict=False)
        is_this_run = self.count == self.execution.count
        return {held for held, output in pairs if is_this_run and output.event.get("bar")}

    @cached_property
    def _held_sums(self) -> list[str]:
        others = (each for each in self.held if each["output_type"] != "stream")
        died = self.execution.was_cut_short
        return [
            layout.sum_of_output(each)
            for each in others
            if not (died and each.get("ename") == DEATH)
        ]

    def _held_text(self, name: str) -> str:
        return "".join(each["text"] for each in self.held if each.get("name") == name)

    def _kept_text(self, name: str) -> str:
        streams = (each for each in self.outputs if each.type == "stream")
        return "".join("".join(each.pieces) for each in streams if each.event["name"] == name)

    def _compare_text(self, name: str) -> str | None:
        """Gives "same", "start" if the cell has only the start of the kept text, or None."""
        *held, held_end = self._held_text(name).split("\n")
        kept = self._kept_text(name).split("\n")
        if len(held) >= len(kept) or not all(map(self._is_line, held, kept)):
            return None
        line = kept[len(held)]
        if len(held) == len(kept) - 1 and self._is_line(held_end, line):
            return "same"
        head = line.partition(_MASK)[0]
        is_start = line.startswith(held_end) or (head != line and held_end.startswith(head))
        return "start" if is_start or self._is_redrawn_as(held_end, line) else None

    def _is_line(self, held: str, kept: str) -> bool:
        held, kept = held.rstrip("\r"), kept.rstrip("\r")
        return held == kept or self._is_redrawn_as(held, kept) or _is_twin(held, kept)

    def _is_redrawn_as(self, held: str, kept: str) -> bool:
        """Front ends differ in how they fold a redrawn line, so that is taken on trust."""
        return layout.is_redrawn(kept) and (not self._bears_another_number or held in kept)


def _pieces(outputs: list[Json]) -> Iterator[tuple[int, tuple[str, int, int, bool], str]]:
    """The streams' lines, each with its output's index and its place. Other outputs cut lines.

    A place is a stream, a line, a piece of that line, and whether it is the very end so far.
    """
    ends: dict[str, tuple[int, int]] = {}
    for index, output in enumerate(outputs):
        if name := output.get("name"):
            line, piece = ends.get(name, (0, 0))
            *whole, last = output["text"].split("\n")
            for text in whole:
                yield index, (name, line, piece, False), text
                line, piece = line + 1, 0
            yield index, (name, line, piece, index == len(outputs) - 1), last
            ends[name] = (line, piece + bool(last))


def _joined(outputs: list[Json]) -> list[Json]:
    """nbclient keeps each message of a stream as an output."""
    joined: list[Json] = []
    for name, group in groupby(outputs, lambda each: each.get("name")):
        run = list(group)
        joined += [stream_output(name, "".join(each["text"] for each in run))] if name else run
    return joined


def _is_shown_as(held_sum: str, output: Output) -> bool:
    return held_sum in output.event.get("sums", ())


def _is_twin(held: str, kept: str) -> bool:
    first, *middle = kept.split(_MASK)
    if not middle or not held.startswith(first):
        return False
    last, at = middle.pop(), len(first)
    for piece in middle:
        if (at := held.find(piece, at)) < 0:
            return False
        at += len(piece)
    return held.endswith(last) and len(held) - len(last) >= at


def _prefer(held: str, kept: str) -> str:
    if _MASK not in kept or not held:
        return kept
    # Of a redrawn line, the cell may have only the last state.
    last_state = kept.rstrip("\r").rpartition("\r")[2]
    held_state = held.rstrip("\r").rpartition("\r")[2]
    return held if _is_twin(held_state, last_state) else kept
