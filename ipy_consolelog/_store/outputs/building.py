"""Turns an execution's stored events into the outputs of its cell. No I/O.

It follows nbclient, except that neighbouring text of one stream is one output, as in a notebook.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

DAMAGED = "Some output is missing here: the file that kept it is damaged or was deleted."


@dataclass
class KeptOutput:
    """One of a cell's outputs, as the stored events that make it up."""

    first: Json
    event: Json  # This is the first event again, or the latest update of its display.
    display: str | None = None
    pieces: list[str] = field(default_factory=list)

    @property
    def type(self) -> str:
        return str(self.first["type"])

    def to_notebook(self, content: Json) -> Json:
        """The output in nbformat. The caller reads `content`, since it may be in a file."""
        if self.type == "stream":
            return stream_output(self.event["name"], "".join(self.pieces))
        output = {"output_type": self.type, **content}
        if self.type == "execute_result":
            output["execution_count"] = self.first["count"]
        return output


@dataclass
class CellOutputs:
    """A cell's outputs, after a run of stored events has been applied."""

    outputs: list[KeptOutput] = field(default_factory=list)
    has_gaps: bool = False
    is_damaged: bool = False  # A gap is due to damage, and not to a limit.
    # A page that gets only an execution's latest events needs these two, to change what it has.
    was_cleared: bool = False
    updates: dict[str, Json] = field(default_factory=dict)  # The last event of each display.


def stream_output(name: str, text: str) -> Json:
    return {"output_type": "stream", "name": name, "text": text}


def gap_text(reason: str) -> str:
    return f"[{reason}]\n"


def build(events: Iterable[Json]) -> CellOutputs:
    """Events of a type that a later version has added are passed over."""
    built = CellOutputs()
    clear_is_waiting = False
    for event in events:
        is_gap = event["type"] == "gap" or event.get("lost", False)
        display = event.get("display")
        if display and event["time"] >= built.updates.get(display, event)["time"]:
            built.updates[display] = event
        if event["type"] == "gap":
            event = event | {"type": "stream", "name": "stderr", "text": gap_text(event["reason"])}
        is_output = event["type"] in ("stream", "display_data", "execute_result", "error")
        if event["type"] == "clear" and event["wait"]:
            clear_is_waiting = True
        elif event["type"] == "clear" or (is_output and clear_is_waiting):
            built.outputs, built.was_cleared, built.has_gaps = [], True, False
            built.is_damaged = False
            clear_is_waiting &= not is_output
        built.has_gaps |= is_gap
        built.is_damaged |= event.get("reason") == DAMAGED
        if event["type"] == "stream":
            _add_text(built.outputs, event)
        elif is_output:
            built.outputs.append(KeptOutput(event, event, display))
    for output in built.outputs:
        if output.display:
            output.event = built.updates[output.display]
    return built


def _add_text(outputs: list[KeptOutput], event: Json) -> None:
    last = outputs[-1] if outputs else None
    if last is None or last.type != "stream" or last.event["name"] != event["name"]:
        outputs.append(last := KeptOutput(event, event))
    if erase := event.get(
        "erase", 0
    ):  # Text that was already kept has turned out to start a secret.
        before = "".join(last.pieces)
        last.pieces = [before[:-erase] + "\b" * max(0, erase - len(before))]
    last.pieces.append(event["text"])
