"""Loads and saves one notebook through the contents manager, and checks each step.

Going through the contents manager makes hooks, jupytext's pairs and trust work as for a page's
save. But its `save` compares nothing first, and can leave a file cut short on a full disk.
"""

import asyncio
import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.services.contents.fileio import path_to_intermediate

from ..._notebooks.safe_write import overwrite
from ..._store.files import read_whole
from ..._store.outputs.building import Json
from ..._store.outputs.file_state import FileVersion, NotSaved


class CannotSave(Exception):
    """The notebook's file must not, or could not, be written."""

    def __init__(self, why: NotSaved, detail: str = "") -> None:
        super().__init__(why, detail)
        self.why = why
        self.detail = detail


@dataclass(frozen=True)
class SaveResult:
    """The file after a save that left its sources as they were."""

    version: FileVersion
    has_our_outputs: bool  # A hook may have removed them.


class CheckedSave:
    """One load and save of a notebook, which never writes over a version that it does not know."""

    def __init__(self, contents_manager: Any, path: str, disk_path: str, known_hash: str) -> None:
        self._contents = contents_manager
        self._path = path
        self._disk_path = disk_path
        self._known_hash = known_hash

    async def load(self) -> Json:
        if not self._path.endswith(".ipynb"):
            raise CannotSave(NotSaved.TEXT_ONLY)
        if not os.path.isfile(self._disk_path):
            raise CannotSave(NotSaved.GONE)
        # The hash comes first, since Jupyter sets aside a file that it loads in mid-write.
        await self._get_known(content=False)
        content: Json = (await self._get_known(content=True))["content"]
        return content

    async def save(self, content: Json, changed_cells: Mapping[str, Json]) -> SaveResult:
        # Hooks may change the content, so what is expected back is noted first.
        sources = _sources_of(content)
        expected = {cell_id: _outline_of(cell) for cell_id, cell in changed_cells.items()}
        old_stat = os.stat(self._disk_path)
        old_data = await asyncio.to_thread(read_whole, self._disk_path)
        await self._get_known(content=False)
        try:
            model = {"type": "notebook", "format": "json", "content": content}
            await ensure_async(self._contents.save(model, self._path))
            saved = await self._get(content=True)
        except Exception as error:
            detail = _describe(error)
            try:
                await asyncio.to_thread(self._put_back, old_data, old_stat, sources)
            except OSError:
                detail += "; the old file could not be put back, so it may be damaged"
            raise CannotSave(NotSaved.WRITE_FAILED, detail) from error
        if _sources_of(saved["content"]) != sources:  # A hook or another program has edited it.
            raise CannotSave(NotSaved.CHANGED)
        found = {cell.get("id"): _outline_of(cell) for cell in saved["content"]["cells"]}
        has_our_outputs = all(found.get(cell_id) == each for cell_id, each in expected.items())
        modified: datetime = saved["last_modified"]
        return SaveResult(FileVersion(saved["hash"], modified.timestamp()), has_our_outputs)

    async def _get(self, *, content: bool) -> Json:
        get = self._contents.get(self._path, content=content, type="notebook", require_hash=True)
        model: Json = await ensure_async(get)
        return model

    async def _get_known(self, *, content: bool) -> Json:
        model = await self._get(content=content)
        if model.get("hash") != self._known_hash:
            raise CannotSave(NotSaved.CHANGED)
        # Jupyter calls any file writable if it runs as root.
        if not model["writable"] or not os.stat(self._disk_path).st_mode & 0o222:
            raise CannotSave(NotSaved.READ_ONLY)
        return model

    def _put_back(self, old_data: bytes, old_stat: os.stat_result, sources: list[object]) -> None:
        """Undo a failed write, unless another program has written a notebook of its own since."""
        data = read_whole(self._disk_path)
        if data != old_data:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                if _sources_of(json.loads(data)) != sources:
                    return
            backup = path_to_intermediate(self._disk_path)
            if os.path.isfile(backup) and read_whole(backup) == old_data:
                os.replace(backup, self._disk_path)  # This needs no free space.
            else:
                with open(self._disk_path, "r+b", buffering=0) as file:
                    overwrite(file, old_data)
            # jupytext refuses to open a notebook that is newer than its text file.
            os.utime(self._disk_path, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
        # Jupyter would one day put this half-written backup in place of an unreadable notebook.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path_to_intermediate(self._disk_path))


def _sources_of(content: Json) -> list[object]:
    return [(cell["cell_type"], "".join(cell["source"])) for cell in content["cells"]]


def _outline_of(cell: Json) -> list[object]:
    """Enough of a cell's outputs to tell that they are there. A hook may rewrite their text."""
    return [(each["output_type"], sorted(each.get("data", ()))) for each in cell.get("outputs", ())]


def _describe(error: BaseException) -> str:
    """Jupyter wraps the system's error in an HTTP one."""
    cause = error.__cause__ or error
    return getattr(cause, "strerror", None) or getattr(cause, "log_message", None) or repr(cause)
