"""A notebook as its file has it. Not nbformat's reader and writer, which add ids and drop keys."""

import json
import re
from collections import Counter
from dataclasses import dataclass

import nbformat
from nbformat.v4.rwbase import rejoin_lines, split_lines
from nbformat.validator import iter_validate

from ...._store.errors import ConsoleLogError
from ...._store.outputs import layout
from ...._store.outputs.building import Json
from ...view.saved import fresh_forms

_INDENT = re.compile(rb'\{\r?\n([ \t]+)"')
_MINOR_WITH_IDS = 5
_CELL_TYPES = ("code", "markdown", "raw")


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
        count: int | None = self.stored["execution_count"]
        return count

    @property
    def outputs(self) -> list[Json]:
        """With each text as one string."""
        cell = {"cell_type": "code", "outputs": self.stored["outputs"]}
        return list(rejoin_lines(nbformat.from_dict({"cells": [cell]})).cells[0].outputs)


class Document:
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
            if cell["cell_type"] == "code" and (source := "".join(cell["source"])).strip():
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
    cell["metadata"].pop("trusted", None)


def _parse(data: bytes, path: str) -> Json:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ConsoleLogError(
            f"{path} is not JSON ({error}). Mend it, or build a new notebook with `export`."
        ) from None
    match content:
        case {"nbformat": 4, "nbformat_minor": int(minor), "cells": list(cells)} if minor >= 0:
            pass
        case {"nbformat": int(major)} if major != 4:
            raise ConsoleLogError(
                f"{path} is in nbformat {major}, and only 4 can be restored. "
                "Convert it with `jupyter nbconvert --to notebook`."
            )
        case _:
            raise ConsoleLogError(
                f"{path} is JSON, but not a notebook, which has a list of `cells` and whole "
                "numbers for `nbformat` and `nbformat_minor`. Check its name."
            )
    if fault := _fault_in(content, cells, minor):
        raise ConsoleLogError(
            f"{path} is not a valid notebook ({fault}). "
            "Mend it, or build a new notebook with `export`."
        )
    return dict(content)


def _fault_in(content: Json, cells: list[object], minor: int) -> str | None:
    for number, cell in enumerate(cells, 1):  # nbformat's own check trips over these.
        kind = cell.get("cell_type") if isinstance(cell, dict) else None
        if kind not in _CELL_TYPES and not (isinstance(kind, str) and minor > _MINOR_WITH_IDS):
            return f"cell {number}: its cell_type is {kind!r:.40}"
    if minor <= _MINOR_WITH_IDS:  # Many tools get ids wrong, and Jupyter opens their files.
        minor = min(minor, _MINOR_WITH_IDS - 1)
        content = content | {"cells": list(map(_without_id, cells)), "nbformat_minor": minor}
    try:
        problem = next(iter_validate(content, version=4, version_minor=minor), None)
    except TypeError:
        return "an output_type is not text"
    if problem is None:
        return None
    place = list(problem.absolute_path)
    where = f"cell {place[1] + 1}: " if place[:1] == ["cells"] and place[1:] else ""
    return f"{where}{problem.message:.150}"


def _without_id(cell: object) -> object:
    return {key: cell[key] for key in cell if key != "id"} if isinstance(cell, dict) else cell
