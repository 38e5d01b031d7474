"""Reads a session's index: which executions there were, and how each ended."""

import json
import os
import re
from dataclasses import replace
from typing import Any

from ..._os import process
from .. import paths
from ..errors import ConsoleLogError
from ..runs.records import Record
from . import layout
from .building import Json
from .manifest import Manifest
from .values import Execution, ExecutionState, InputPrompt

_START = re.compile(rb'"cell":(?:null|"([^"]*)"),"hash":"(\w+)"')


class ExecutionIndex:
    """One session's executions, in the order that they began. `refresh` reads what is new."""

    def __init__(self, log_id: str, trouble: str | None = None) -> None:
        self.log_id = log_id
        self._folder = paths.outputs_folder(log_id)
        self._stored_trouble = trouble
        self._unwritten: str | None = None
        self.kernel: Json = {}  # The notebook metadata that names its kernel and language.
        self._numbered: dict[int, Execution] = {}
        self._read = (0, 0)  # The file's inode, and how many of its bytes have been read.

    @property
    def executions(self) -> list[Execution]:
        return list(self._numbered.values())

    @property
    def trouble(self) -> str | None:
        """One line, if some executions may be missing."""
        return self._unwritten or self._stored_trouble

    def refresh(self, record: Record) -> None:
        """Raises FileNotFoundError if nothing was kept, and ConsoleLogError if it is unreadable.

        `record` must have been read first, so that what was written before the end is seen.
        """
        path = os.path.join(self._folder, layout.INDEX)
        manifest = Manifest.read(self._folder)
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
        if is_final:
            why = self._unwritten or record.message
            for execution in (each for each in self.executions if each.ended is None):
                self._change(execution.number, state=ExecutionState.UNKNOWN, message=why)

    def _read_index(self, fd: int, is_final: bool) -> None:
        info = os.fstat(fd)
        if info.st_ino != self._read[0] or info.st_size < self._read[1]:
            self._numbered, self._read = {}, (info.st_ino, 0)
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
                self._numbered[entry["number"]] = Execution(
                    log_id=self.log_id,
                    number=entry["number"],
                    request=entry["request"],
                    cell=entry["cell"],
                    hash=entry["hash"],
                    source=entry["source"],
                    count=entry["count"],
                    started=entry["time"],
                    folder=os.path.join(self._folder, str(int(entry["number"]))),
                )
            case "prompt":
                asked = entry["prompt"]
                prompt = InputPrompt(asked["text"], asked["password"]) if asked else None
                self._change(entry["number"], prompt=prompt)
            case "end":
                self._change(
                    entry["number"],
                    state=ExecutionState(entry["state"]),
                    ended=entry["time"],
                    message=entry["message"],
                    has_outputs=entry["has_outputs"],
                    prompt=None,
                )
            case "late":
                self._change(entry["number"], changed_late=True)
            case "widgets":
                self._change(entry["number"], shows_widgets=True)
            case "gone":
                self._change(entry["number"], gone=entry["reason"])

    def _change(self, number: int, **fields: Any) -> None:
        self._numbered[number] = replace(self._numbered[number], **fields)


def _why_unwritten(record: Record) -> str | None:
    if not record.unwritten_outputs:
        return None
    return (
        f"The last outputs of session {record.id} could not be kept ({record.unwritten_outputs}). "
        f"Its text is in `jupyter consolelog logs {record.id}`."
    )


def open_index(record: Record) -> ExecutionIndex:
    index = ExecutionIndex(record.id)
    try:
        index.refresh(record)
    except FileNotFoundError:
        raise ConsoleLogError(
            f"No outputs are kept for {record.id}. Only a kernel's are, with record_outputs on. "
            f"Its text is in `jupyter consolelog logs {record.id}`."
        ) from None
    return index


def skim(log_id: str) -> list[tuple[str, str]]:
    """Each execution's cell id, or "", and hash. This is quick enough for thousands of sessions."""
    try:
        with open(os.path.join(paths.outputs_folder(log_id), layout.INDEX), "rb") as file:
            found = _START.findall(file.read())
    except OSError:
        return []
    return [(cell.decode(errors="replace"), digest.decode()) for cell, digest in found]
