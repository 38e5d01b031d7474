"""What pages have told the server of a notebook: one small file for each, named after its path."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field

from ..._os.sharing import patiently
from .. import paths
from ..files import read_whole, write_whole
from . import layout

_MAX_KERNELS = 20
_MAX_CELLS = 5000


@dataclass
class CellNote:
    """A cell's latest request, and what has become of its outputs."""

    request: str | None = None
    hash: str | None = None
    kernel: str | None = None
    sent: float = 0.0
    state: str = "queued"  # Or "partly saved", "saved", "cleared" or "dismissed".
    since: float = 0.0


@dataclass
class Notes:
    path: str  # Absolute.
    kernels: list[str] = field(default_factory=list)  # That it was opened on, the latest last.
    cells: dict[str, CellNote] = field(default_factory=dict)

    def use_kernel(self, kernel: str) -> None:
        self.kernels = [*(each for each in self.kernels if each != kernel), kernel][-_MAX_KERNELS:]

    def put(self, cell: str, note: CellNote) -> None:
        self.cells.pop(cell, None)
        self.cells[cell] = note
        if len(self.cells) > _MAX_CELLS:  # Cells that were deleted long ago.
            del self.cells[next(iter(self.cells))]


def load(path: str) -> Notes:
    """Notes that cannot be read are none, with which nothing is restored unasked."""
    notes = _load_file(_file_of(path))
    return notes if notes and notes.path == path else Notes(path)


def load_all() -> list[Notes]:
    try:
        names = os.listdir(paths.notebooks_folder())
    except OSError:
        return []
    files = (os.path.join(paths.notebooks_folder(), name) for name in names)
    return [notes for file in files if file.endswith(".json") and (notes := _load_file(file))]


def save(notes: Notes) -> None:
    paths.make_private_folder(paths.notebooks_folder())
    write_whole(_file_of(notes.path), layout.to_line({"format": layout.FORMAT, **asdict(notes)}))


def delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        patiently(os.unlink, _file_of(path))


def _file_of(path: str) -> str:
    return os.path.join(paths.notebooks_folder(), f"{layout.checksum(path)}.json")


def _load_file(file: str) -> Notes | None:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        stored = json.loads(read_whole(file))
        if stored["format"] == layout.FORMAT:
            cells = {cell: CellNote(**note) for cell, note in stored["cells"].items()}
            return Notes(stored["path"], stored["kernels"], cells)
    return None
