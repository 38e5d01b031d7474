"""Reads a session's kept outputs, which its recorder may be changing. What is missing is a gap."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..._os import process
from ..._os.sharing import patiently
from .. import paths
from ..errors import ConsoleLogError
from ..status import Record
from . import layout
from .building import DAMAGED, BuiltOutputs, Json, Output, build, gap_text, stream_output
from .manifest import Manifest

_TRIMMED = "Some output was not kept here, to stay within max_output_bytes."
_START = re.compile(rb'"cell":(?:null|"([^"]*)"),"hash":"(\w+)"')
_FRAME_SECONDS = 2.0  # Frames that were written together may be seen apart.
_TRIES = 5  # A loop that redraws deletes files between our listing them and reading them.


@dataclass
class Execution:
    """One run of one cell, as a session's index describes it."""

    log_id: str
    number: int
    request: str
    cell: str | None
    hash: str
    source: str | None  # Masked. None where `record_input` was off.
    count: int | None
    started: float
    # "running", "ok", "error", "skipped", "died", "stopped" or "unknown".
    state: str = "running"
    ended: float | None = None
    message: str | None = None  # Why it died or was stopped, or why we don't know.
    prompt: Json | None = None  # While it waits in `input()`: text, password.
    has_outputs: bool = False  # Known once it has ended.
    changed_late: bool = False  # A later cell updated its display, or a thread printed into it.
    gone: str | None = None  # Why its outputs were deleted.

    @property
    def was_cut_short(self) -> bool:
        """Its kernel ended while it ran."""
        return self.state in ("died", "stopped")

    @property
    def folder(self) -> str:
        return os.path.join(paths.outputs_folder(self.log_id), str(self.number))


class OutputCursor(NamedTuple):
    """How far an execution has been read: its events, and the updates of its displays."""

    segment: int = 0
    offset: int = 0
    frame_time: float = 0.0  # When the newest frame was written.
    frame_sum: str = ""  # Differs whenever any has been.


class KeptOutputs:
    """One session's executions, in the order that they began. `refresh` reads what is new."""

    def __init__(self, log_id: str, trouble: str | None = None) -> None:
        self.log_id = log_id
        self.executions: list[Execution] = []
        self._stored_trouble = trouble
        self._unwritten: str | None = None
        self.kernel: Json = {}  # The notebook metadata that names its kernel and language.
        self._numbered: dict[int, Execution] = {}
        self._read = (0, 0)  # The index's inode, and how much of it.

    @property
    def trouble(self) -> str | None:
        """One line, if some executions may be missing."""
        return self._unwritten or self._stored_trouble

    def refresh(self, record: Record) -> None:
        """Raises FileNotFoundError if nothing was kept, and ConsoleLogError if it is unreadable.

        `record` must have been read first, so that what was written before the end is seen.
        """
        folder = paths.outputs_folder(self.log_id)
        path = os.path.join(folder, layout.INDEX)
        manifest = Manifest.read(folder)
        is_final = record.finished and not process.is_running(record.recorder)
        self._unwritten = _why_unwritten(record)
        try:
            with open(path, "rb") as file:
                self._read_index(file.fileno(), is_final)
            # An index is empty only for the moment before its recorder's first write.
            least_size = manifest.sizes.get(layout.INDEX, 1 if is_final else 0)
            if (manifest.is_damaged or self._read[1] < least_size) and not self.trouble:
                self._note_damage()
        except FileNotFoundError:
            if manifest.sizes:
                raise ConsoleLogError(
                    f"No outputs are kept for {self.log_id}: they are damaged, since {path} was "
                    f"deleted. Its text is in `jupyter consolelog logs {self.log_id}`."
                ) from None
            if not self._unwritten:
                raise
        except OSError as error:
            raise ConsoleLogError(f"Cannot read {path} ({error.strerror}).") from None
        for execution in self.executions:
            if execution.ended is None:
                execution.state = "unknown" if is_final else "running"
                execution.message = (self._unwritten or record.message) if is_final else None

    def _read_index(self, fd: int, is_final: bool) -> None:
        info = os.fstat(fd)
        if info.st_ino != self._read[0] or info.st_size < self._read[1]:
            self.executions, self._numbered, self._read = [], {}, (info.st_ino, 0)
        os.lseek(fd, self._read[1], os.SEEK_SET)
        *lines, rest = os.read(fd, info.st_size - self._read[1]).split(b"\n")
        for line in filter(None, [*lines, rest] if is_final else lines):
            try:
                self._apply(json.loads(line))
            except (ValueError, KeyError, TypeError):
                self._note_damage()
        self._read = (info.st_ino, info.st_size - len(rest))

    def _note_damage(self) -> None:
        self._stored_trouble = (
            f"The kept outputs of session {self.log_id} are damaged, so some are missing. "
            f"Its text is in `jupyter consolelog logs {self.log_id}`."
        )

    def _apply(self, entry: Json) -> None:
        match entry["type"]:
            case "header" if entry["format"] != layout.FORMAT:
                raise ConsoleLogError(
                    f"The outputs of session {self.log_id} are in format {entry['format']}, "
                    "which this version cannot read. Upgrade ipy-consolelog."
                )
            case "header":
                self.kernel = entry.get("kernel", {})
            case "trouble":
                self._stored_trouble = entry["reason"]
            case "start":
                fields = ("number", "request", "cell", "hash", "source", "count", "time")
                execution = Execution(self.log_id, *(entry[name] for name in fields))
                self.executions.append(execution)
                self._numbered[execution.number] = execution
            case "prompt":
                self._numbered[entry["number"]].prompt = entry["prompt"]
            case "end":
                execution = self._numbered[entry["number"]]
                execution.state, execution.ended = entry["state"], entry["time"]
                execution.message, execution.prompt = entry["message"], None
                execution.has_outputs = entry["has_outputs"]
            case "late":
                self._numbered[entry["number"]].changed_late = True
            case "gone":
                self._numbered[entry["number"]].gone = entry["reason"]


def _why_unwritten(record: Record) -> str | None:
    if not record.unwritten_outputs:
        return None
    return (
        f"The last outputs of session {record.id} could not be kept ({record.unwritten_outputs}). "
        f"Its text is in `jupyter consolelog logs {record.id}`."
    )


def open_outputs(record: Record) -> KeptOutputs:
    kept = KeptOutputs(record.id)
    try:
        kept.refresh(record)
    except FileNotFoundError:
        raise ConsoleLogError(
            f"No outputs are kept for {record.id}. Only a kernel's are, with record_outputs on. "
            f"Its text is in `jupyter consolelog logs {record.id}`."
        ) from None
    return kept


def skim(log_id: str) -> list[tuple[str, str]]:
    """Each execution's cell id, or "", and hash. Quick enough to ask of thousands of sessions."""
    try:
        with open(os.path.join(paths.outputs_folder(log_id), layout.INDEX), "rb") as file:
            found = _START.findall(file.read())
    except OSError:
        return []
    return [(cell.decode(errors="replace"), digest.decode()) for cell, digest in found]


def changed_at(execution: Execution) -> float:
    """When the kernel last sent anything for it."""
    times = [execution.ended or execution.started]
    with contextlib.suppress(OSError), os.scandir(execution.folder) as files:
        times += (each.stat().st_mtime for each in files if not each.name.endswith(".bundle"))
    return max(times)


def superseded_sums(execution: Execution) -> set[str]:
    """Of the frames that it showed once, and has since replaced."""
    try:
        return set(_read(execution, layout.SUPERSEDED).decode(errors="replace").split())
    except OSError:
        return set()


def read_built(
    execution: Execution, after: OutputCursor | None = None, budget: float = float("inf")
) -> tuple[BuiltOutputs, OutputCursor, bool]:
    """About `budget` bytes of what follows `after`, where that ends, and whether there is more."""
    after = after or OutputCursor()
    for _ in range(_TRIES):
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


def to_notebook(execution: Execution, output: Output) -> Json:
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
        is_final = number != segments[-1] or execution.state != "running"
        for size, event in _parse(data, is_final and not is_cut):
            if budget <= 0:
                return events, after._replace(segment=segment, offset=offset), True
            events.append(event)
            offset, budget = offset + size, budget - size - event.get("size", 0)
        if is_cut:
            events.append(damage)
            offset = least_size
    # Frames come only once all that they could apply to has.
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
    with patiently(open, os.path.join(execution.folder, name), "rb") as file:
        file.seek(offset)
        data: bytes = file.read()
    return data
