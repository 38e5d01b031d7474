"""Reads the last state of a session's widget models, even while its recorder is changing them."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterable

from ..._os.files import retry_on_sharing_violation
from . import layout
from .manifest import Manifest

TYPE_CHECKING = False  # A recorder stays small by not importing `typing`.
if TYPE_CHECKING:
    from .building import Json

_TRIES = 5  # The recorder may delete a file between our learning its name and reading it.


class WidgetModels:
    """One session's models, each as its stored line. `refresh` reads what is new."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.generation = 0
        self.is_damaged = False  # If so, any model may be stale, and `get` gives none.
        self._lines: dict[str, bytes] = {}
        self._read = (0, 0)  # The file's inode, and how many of its bytes have been read.

    def refresh(self) -> None:
        for _ in range(_TRIES):
            manifest = Manifest.read(self.folder)
            try:
                self._read_file(manifest)
                return
            except OSError:
                self._lines, self._read = {}, (0, 0)

    def get(self, widget: str) -> Json | None:
        """The model's line, which has no `state` if the widget is closed or was dropped."""
        line = None if self.is_damaged else self._lines.get(widget)
        return json.loads(line) if line else None

    def all(self) -> list[Json]:
        return list(filter(None, map(self.get, list(self._lines))))

    def with_parts(self, widget: str) -> dict[str, Json] | None:
        """By id, a model and all that it refers to. None unless every one is open and kept."""
        models: dict[str, Json] = {}

        def children_of(each: str) -> list[str]:
            models[each] = self.get(each) or {}
            return [child for ids in models[each].get("children", {}).values() for child in ids]

        reachable([widget], children_of)
        return models if all("state" in each for each in models.values()) else None

    def state_of(self, widget: str, keys: Iterable[str] | None = None) -> Json | None:
        """A model's state, with the large values of these keys or of all. None if it is gone."""
        for _ in range(_TRIES):
            model = self.get(widget) or {}
            if "state" not in model:
                break
            files = model.get("files", {})
            with contextlib.suppress(OSError, ValueError):
                wanted = files.keys() & (files if keys is None else keys)
                return dict(model["state"] | {key: self.value_of(files[key]) for key in wanted})
            self.refresh()
        return None

    def value_of(self, bundle: str) -> object:
        """Raises OSError if the bundle has gone, and ValueError if it is damaged."""
        data = self._read_from(os.path.basename(bundle), 0)
        if bundle != layout.bundle_name(0, data):
            raise ValueError("The bundle lacks the checksum that its name gives.")
        return json.loads(data)

    def _read_file(self, manifest: Manifest) -> None:
        """The manifest names the current file, and is written once that has every model."""
        parsed = filter(None, map(layout.parse_name, manifest.sizes))
        generation = max((number for number, _ in parsed), default=0)
        name = layout.segment_name(generation)
        stat = os.stat(os.path.join(self.folder, name))
        is_same_file = (generation, stat.st_ino) == (self.generation, self._read[0])
        if not is_same_file or stat.st_size < self._read[1]:
            self._lines, self._read, self.is_damaged = {}, (stat.st_ino, 0), False
        self.generation = generation
        data = self._read_from(name, self._read[1])
        *lines, rest = data.split(b"\n")
        for line in lines:
            try:
                self._lines[json.loads(line)["id"]] = line
            except (ValueError, KeyError, TypeError):
                self.is_damaged = True
        self._read = (stat.st_ino, self._read[1] + len(data) - len(rest))
        self.is_damaged |= manifest.is_damaged or self._read[1] < manifest.sizes.get(name, 0)

    def _read_from(self, name: str, offset: int) -> bytes:
        with retry_on_sharing_violation(open, os.path.join(self.folder, name), "rb") as file:
            file.seek(offset)
            data: bytes = file.read()
        return data


def reachable(start: Iterable[str], next_of: Callable[[str], Iterable[str]]) -> set[str]:
    """These widgets, and all that any number of steps lead to. Widgets may refer in a circle."""
    found = set(start)
    pending = list(found)
    while pending:
        new = set(next_of(pending.pop())) - found
        found |= new
        pending += new
    return found
