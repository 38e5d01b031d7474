"""Stores what pages have reported of each notebook, in a small file named after its path."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field

from ..._os.files import retry_on_sharing_violation
from .. import paths
from ..files import read_whole, write_whole
from . import layout
from .file_state import FileState
from .values import CellReport, ReportState

_MAX_KERNELS = 20
_MAX_CELLS = 5000


@dataclass
class NotebookState:
    """All that pages have reported of one notebook."""

    path: str  # The notebook's absolute path.
    kernels: list[str] = field(default_factory=list)  # It was opened on these, the latest last.
    cells: dict[str, CellReport] = field(default_factory=dict)
    file: FileState = field(default_factory=FileState)
    # If the latest kernel that a server started for it was not recorded: why, and when that was.
    why_unrecorded: str = ""
    unrecorded_at: float = 0.0

    def use_kernel(self, kernel: str) -> None:
        self.kernels = [*(each for each in self.kernels if each != kernel), kernel][-_MAX_KERNELS:]
        for forgotten in self.file.by_kernel.keys() - set(self.kernels):
            del self.file.by_kernel[forgotten]

    def put(self, cell: str, report: CellReport) -> None:
        self.cells.pop(cell, None)
        self.cells[cell] = report
        if len(self.cells) > _MAX_CELLS:  # The oldest reports are of cells deleted long ago.
            del self.cells[next(iter(self.cells))]


def load(path: str) -> NotebookState:
    """A file that cannot be read gives no reports, and then nothing is restored unasked."""
    notebook = _load_file(_file_of(path))
    return notebook if notebook and notebook.path == path else NotebookState(path)


def load_all() -> list[NotebookState]:
    try:
        names = os.listdir(paths.notebooks_folder())
    except OSError:
        return []
    files = (os.path.join(paths.notebooks_folder(), name) for name in names)
    return [notebook for file in files if file.endswith(".json") and (notebook := _load_file(file))]


def save(notebook: NotebookState) -> None:
    paths.make_private_folder(paths.notebooks_folder())
    write_whole(
        _file_of(notebook.path), layout.to_line({"format": layout.FORMAT, **asdict(notebook)})
    )


def delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        retry_on_sharing_violation(os.unlink, _file_of(path))


def _file_of(path: str) -> str:
    return os.path.join(paths.notebooks_folder(), f"{layout.checksum(path)}.json")


def _load_file(file: str) -> NotebookState | None:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        stored = json.loads(read_whole(file))
        if stored["format"] == layout.FORMAT:
            cells = {
                cell: CellReport(**fields | {"state": ReportState(fields["state"])})
                for cell, fields in stored["cells"].items()
            }
            # The first release of this format had no `file`.
            file_state = FileState.from_json(stored["file"]) if "file" in stored else FileState()
            unrecorded = stored.get("why_unrecorded", ""), stored.get("unrecorded_at", 0.0)
            return NotebookState(stored["path"], stored["kernels"], cells, file_state, *unrecorded)
    return None
