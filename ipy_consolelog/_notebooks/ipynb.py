"""Reads and writes a notebook's JSON.

nbformat's own reader and writer are not used, because they add ids and drop unknown keys.
"""

import json
import os
import re
from dataclasses import dataclass

import nbformat
from nbformat.v4.rwbase import split_lines

from .._store.errors import ConsoleLogError
from .._store.outputs import layout
from .._store.outputs.building import Json
from .model import Cell
from .parsing import join_lines, parse_outputs

_INDENT = re.compile(rb'\{\r?\n([ \t]+)"')
_JUPYTEXT_SUFFIXES = (".py", ".md", ".markdown", ".myst", ".qmd", ".rmd", ".r", ".jl", ".sh")


@dataclass(frozen=True)
class FileCell:
    """A code cell of a notebook's file that is not blank."""

    cell: Cell
    source: str
    outputs: list[Json]  # Each text is one string here.
    stored: Json  # This is the cell's own JSON, so changing it changes the notebook.


class NotebookFile:
    """A notebook's file: its bytes, and the JSON that they hold."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with open(path, "rb") as file:
                self.data = file.read()
        except IsADirectoryError:
            raise ConsoleLogError(f"{path} is a folder. Name a notebook in it.") from None
        except OSError as error:
            raise ConsoleLogError(
                f"Cannot read {path} ({error.strerror}). Check its name and access."
            ) from None
        self.content = _parse(self.data, path)

    def code_cells(self) -> list[FileCell]:
        return code_cells(self.content)

    def to_bytes(self) -> bytes:
        """In the file's own indent and line ends, but always in UTF-8: Jupyter reads no other."""
        indent = _INDENT.search(self.data, 0, 100)
        data = to_bytes(self.content, indent[1].decode() if indent else " ")
        return data.replace(b"\n", b"\r\n") if b"\r\n" in self.data[:100] else data


def code_cells(content: Json) -> list[FileCell]:
    cells = []
    metadata = content.get("metadata")
    has_widget_state = isinstance(metadata, dict) and bool(metadata.get("widgets"))
    for stored in content["cells"]:
        if stored["cell_type"] == "code" and (source := _source_of(stored)).strip():
            outputs = parse_outputs(stored.get("outputs") or [])
            count = stored.get("execution_count")
            # VS Code sends a source with plain line ends, whatever the file has.
            sent_as = (source.replace("\r\n", "\n"), source)
            cell = Cell(
                id=str(stored["id"]) if "id" in stored else None,
                source_hashes=tuple(map(layout.hash_source, sent_as)),
                count=count if isinstance(count, int) else None,
                is_empty=not outputs,
                has_widget_state=has_widget_state,
            )
            cells.append(FileCell(cell, source, outputs, stored))
    return cells


def to_bytes(content: Json, indent: str = " ") -> bytes:
    text = json.dumps(content, indent=indent, ensure_ascii=False) + "\n"
    # This error handler happens to write a lone surrogate just as JSON spells one.
    return text.encode(errors="backslashreplace")


def fill_cell(stored: Json, outputs: list[Json], count: int | None) -> None:
    """Give a cell's JSON these outputs, spelt as Jupyter saves them."""
    new = nbformat.from_dict({"cells": [{"cell_type": "code", "outputs": outputs}]})
    stored["outputs"] = json.loads(json.dumps(split_lines(new).cells[0].outputs, sort_keys=True))
    stored["execution_count"] = count
    if isinstance(stored.get("metadata"), dict):
        stored["metadata"].pop("trusted", None)


def _parse(data: bytes, path: str) -> Json:
    too_deep = ConsoleLogError(
        f"Cannot restore {path}: {layout.TOO_DEEP}. "
        "Remove that output or metadata, or build a new notebook with `export`."
    )
    try:
        content = json.loads(data)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        if path.lower().endswith(_JUPYTEXT_SUFFIXES):
            raise _holds_no_outputs(path) from None
        raise ConsoleLogError(
            f"{path} is not JSON ({error}). Mend it, or build a new notebook with `export`."
        ) from None
    match content:
        case {"nbformat": 4, "cells": list()}:
            pass
        case {"nbformat": int(major)} if major != 4:
            raise ConsoleLogError(
                f"{path} is in nbformat {major}, and only 4 can be restored. "
                "Convert it with `jupyter nbconvert --to notebook`."
            )
        case _:
            raise ConsoleLogError(
                f"{path} is JSON, but not a notebook, which has a list of `cells` and a whole "
                "number for `nbformat`. Check its name."
            )
    if layout.is_nested_too_deeply(content, layout.NESTING_AROUND_AN_OUTPUT):
        raise too_deep
    if fault := _fault_in(content):
        raise ConsoleLogError(
            f"{path} is not a valid notebook ({fault}). "
            "Mend it, or build a new notebook with `export`."
        )
    return dict(content)


def _holds_no_outputs(path: str) -> ConsoleLogError:
    # jupytext may put the name of its format before the suffix, as in `train.pct.py`.
    stem = re.sub(r"\.(pct|lgt|spx)$", "", os.path.splitext(path)[0])
    paired = f"{stem}.ipynb"
    remedy = f"Restore its paired notebook, {paired}."
    if not os.path.exists(paired):
        remedy = (
            f"Make its paired notebook with `jupytext --to ipynb {path}`, and restore {paired}."
        )
    return ConsoleLogError(f"{path} is a text file, which cannot hold outputs. {remedy}")


def _fault_in(content: Json) -> str | None:
    """Jupyter opens many files that break nbformat's schema, so only what we read is checked."""
    if not isinstance(content.get("metadata"), dict):
        return "'metadata' is a required object"
    for number, cell in enumerate(content["cells"], 1):
        if not isinstance(cell, dict) or not isinstance(cell.get("cell_type"), str):
            return f"cell {number}: it has no cell_type"
        try:
            if cell["cell_type"] == "code":
                _source_of(cell)
                parse_outputs(cell.get("outputs") or [])
        except ValueError as error:
            return f"cell {number}: {error}"
    return None


def _source_of(cell: Json) -> str:
    return join_lines(cell.get("source") or "", "its source")
