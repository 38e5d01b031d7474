"""Reads one execution's kept outputs, even while its recorder is changing them.

Whatever is missing is given as a gap, in the place where it belongs.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from ..._os.files import retry_on_sharing_violation
from . import layout
from .building import DAMAGED, CellOutputs, Json, KeptOutput, build, gap_text, stream_output
from .manifest import Manifest
from .values import Execution, ExecutionState

_TRIMMED = "Some output was not kept here, to stay within max_output_bytes."
_FRAME_SECONDS = 2.0  # A reader may see frames of one batch this many seconds apart.
REREAD_TRIES = 10  # A loop that redraws deletes files between our listing and our reading them.


class OutputCursor(NamedTuple):
    """How far an execution has been read: its events, and the updates of its displays."""

    segment: int = 0
    offset: int = 0
    frame_time: float = 0.0  # When the newest frame was written.
    frame_sum: str = ""  # This checksum changes whenever any frame is written.


def changed_at(execution: Execution) -> float:
    """When the kernel last sent anything for it."""
    times = [execution.ended or execution.started]
    with contextlib.suppress(OSError), os.scandir(execution.folder) as files:
        times += (each.stat().st_mtime for each in files if not each.name.endswith(".bundle"))
    return max(times)


def has_redrawn(execution: Execution) -> bool:
    """Whether the execution has replaced any of its own outputs."""
    return os.path.exists(os.path.join(execution.folder, layout.SUPERSEDED))


def superseded_sums(execution: Execution) -> set[str]:
    """The checksums of outputs that the execution once showed, and has since replaced."""
    try:
        return set(_read(execution, layout.SUPERSEDED).decode(errors="replace").split())
    except OSError:
        return set()


def read_cell_outputs(
    execution: Execution, after: OutputCursor | None = None, budget: float = float("inf")
) -> tuple[CellOutputs, OutputCursor, bool]:
    """About `budget` bytes of what follows `after`, where that ends, and whether there is more."""
    after = after or OutputCursor()
    for _ in range(REREAD_TRIES):
        manifest = Manifest.read(execution.folder)
        with contextlib.suppress(FileNotFoundError):
            events, place, more = _read_events(execution, manifest, after, budget)
            built = build(events)
            for index, output in enumerate(built.outputs):
                if not _has_its_bundle(execution, output.event):
                    built.outputs[index] = build([layout.gap_event(DAMAGED)]).outputs[0]
                    built.has_gaps = built.is_damaged = True
            # A file is also missing when the recorder has just cleared the cell.
            if not built.is_damaged or Manifest.read(execution.folder) == manifest:
                return built, place, more
    return build([]), after, True


def content_of(execution: Execution, event: Json) -> Json | None:
    """None if its file has gone, or no longer has the checksum that its name gives."""
    if "file" not in event:
        return dict(event.get("content", {}))
    name = os.path.basename(event["file"])
    try:
        data = _read(execution, name)
    except OSError:
        return None
    is_intact = name.partition("-")[2] == layout.bundle_name(0, data).partition("-")[2]
    return dict(json.loads(data)) if is_intact else None


def to_notebook(execution: Execution, output: KeptOutput) -> Json:
    content = content_of(execution, output.event)
    if content is None:
        return stream_output("stderr", gap_text(DAMAGED))
    if layout.is_nested_too_deeply(content):  # The first release of this format kept such outputs.
        return stream_output("stderr", gap_text(f"This output is left out: {layout.TOO_DEEP}."))
    return output.to_notebook(content)


def _has_its_bundle(execution: Execution, event: Json) -> bool:
    if "file" not in event:
        return True
    try:
        path = os.path.join(execution.folder, os.path.basename(event["file"]))
        return bool(os.path.getsize(path) == event["size"])
    except OSError:
        return False


def _read_events(
    execution: Execution, manifest: Manifest, after: OutputCursor, budget: float
) -> tuple[list[Json], OutputCursor, bool]:
    try:
        names = set(os.listdir(execution.folder))
    except OSError:
        names = set()
    damage = layout.gap_event(execution.gone or DAMAGED)
    parsed = filter(None, map(layout.parse_name, names | manifest.sizes.keys()))
    segments = sorted(number for number, kind in parsed if kind == "segment")
    had_outputs = execution.gone or execution.has_outputs or execution.changed_late
    if not segments and had_outputs and after == OutputCursor():
        return [damage], OutputCursor(frame_sum="missing"), False
    events: list[Json] = []
    segment, offset = after.segment, after.offset
    for number in (each for each in segments if each >= after.segment):
        if number != segment and number - 1 not in segments:
            # If this segment starts by clearing the cell, that removes the gap too.
            events.append(layout.gap_event(execution.gone or _TRIMMED))
        segment, offset = number, offset if number == segment else 0
        name = layout.segment_name(number)
        data = _read(execution, name, offset) if name in names else b""
        least_size = manifest.sizes.get(name, 1 if execution.has_outputs else 0)
        is_cut = offset + len(data) < least_size
        is_final = number != segments[-1] or execution.state is not ExecutionState.RUNNING
        is_final |= offset + len(data) == least_size  # The manifest lists only whole lines.
        for size, event in _parse(data, is_final and not is_cut):
            if budget <= 0:
                return events, after._replace(segment=segment, offset=offset), True
            events.append(event)
            offset, budget = offset + size, budget - size - event.get("size", 0)
        if is_cut:
            events.append(damage)
            offset = least_size
    # Frames are given last, once the reader has every output that they could update.
    frames = sorted(name for name in names if name.endswith(".frame"))
    stats = [os.stat(os.path.join(execution.folder, name)) for name in frames]
    frame_sum = layout.checksum(str([(each.st_ino, each.st_mtime_ns) for each in stats]))
    if frame_sum != after.frame_sum:
        for name, stat in zip(frames, stats, strict=True):
            if stat.st_mtime > after.frame_time - _FRAME_SECONDS:
                frame = _parse(_read(execution, name), is_final=True)
                events.append(next((event for _, event in frame), damage))
        if manifest.is_damaged or len(frames) < manifest.frames:
            events.append(damage)
    frame_time = max((each.st_mtime for each in stats), default=0.0)
    return events, OutputCursor(segment, offset, frame_time, frame_sum), False


def _parse(data: bytes, is_final: bool) -> Iterator[tuple[int, Json]]:
    """Each event and its size. A last line with no end is being written, unless `is_final`."""
    for line in data.splitlines(keepends=True):
        if line.endswith(b"\n") or is_final:
            try:
                event = json.loads(line)
                is_whole = isinstance(event["type"], str) and event["time"] >= 0
            except (ValueError, KeyError, TypeError):
                is_whole = False
            yield len(line), event if is_whole else layout.gap_event(DAMAGED)


def _read(execution: Execution, name: str, offset: int = 0) -> bytes:
    with retry_on_sharing_violation(open, os.path.join(execution.folder, name), "rb") as file:
        file.seek(offset)
        data: bytes = file.read()
    return data
