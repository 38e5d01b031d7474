"""A notebook as its file has it. Not nbformat's reader and writer, which add ids and drop keys."""

import json
import re
from collections import Counter
from dataclasses import dataclass

import nbformat
from nbformat.v4.rwbase import split_lines

from .._store.errors import ConsoleLogError
from .._store.outputs import layout
from .._store.outputs.building import Json
from .._ui.view.saved import fresh_forms
from .parsing import join_lines, parse_outputs

_INDENT = re.compile(rb'\{\r?\n([ \t]+)"')


@dataclass(eq=False)
class Cell:
    """A code cell that is not blank."""

    number: int  # Among all cells, from 1.
    id: str | None
    # Of its source with plain line ends, as VS Code sends it, and as it is.
    hashes: tuple[str, str]
    stored: Json

    @property
    def count(self) -> int | None:
        count = self.stored.get("execution_count")
        return count if isinstance(count, int) else None

    @property
    def outputs(self) -> list[Json]:
        """With each text as one string."""
        return parse_outputs(self.stored.get("outputs") or [])


class Document:
    """A notebook's file: its bytes, and the JSON that they hold."""

    def __init__(self, path: str) -> None:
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

    def code_cells(self) -> list[Cell]:
        uses = Counter(str(each.get("id")) for each in self.content["cells"])
        cells = []
        for number, cell in enumerate(self.content["cells"], 1):
            if cell["cell_type"] == "code" and (source := _source_of(cell)).strip():
                hashes = (
                    layout.hash_source(source.replace("\r\n", "\n")),
                    layout.hash_source(source),
                )
                has_id = "id" in cell and uses[str(cell["id"])] == 1
                cells.append(Cell(number, str(cell["id"]) if has_id else None, hashes, cell))
        return cells

    def to_bytes(self) -> bytes:
        """In the file's own indent and line ends, but always in UTF-8: Jupyter reads no other."""
        indent = _INDENT.search(self.data, 0, 100)
        data = to_bytes(self.content, indent[1].decode() if indent else " ")
        return data.replace(b"\n", b"\r\n") if b"\r\n" in self.data[:100] else data


def to_bytes(content: Json, indent: str = " ") -> bytes:
    text = json.dumps(content, indent=indent, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")  # Which is JSON's spelling of a lone surrogate.


def fill(cell: Json, outputs: list[Json], count: int | None) -> None:
    """Give a stored cell these outputs, spelt as Jupyter saves them."""
    new = nbformat.from_dict({"cells": [{"cell_type": "code", "outputs": outputs}]})
    for output, forms in fresh_forms(new.cells[0].outputs):
        output["data"].update(forms)
    cell["outputs"] = json.loads(json.dumps(split_lines(new).cells[0].outputs, sort_keys=True))
    cell["execution_count"] = count
    if isinstance(cell.get("metadata"), dict):
        cell["metadata"].pop("trusted", None)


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
