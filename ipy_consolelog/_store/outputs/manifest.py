"""What a folder of kept outputs should hold, so that a reader can tell when it has been damaged.

A recorder writes files first, then their manifest, and deletes files last. So a reader that reads
the manifest first finds at least what it lists, unless the manifest has changed meanwhile.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from ..files import read_whole
from . import layout


class Manifest:
    """The least size of each file that is appended to, and the number of frames beside them."""

    def __init__(self, sizes: Mapping[str, int], frames: int = 0, *, is_damaged: bool = False):
        self.sizes = sizes
        self.frames = frames
        self.is_damaged = is_damaged  # The manifest itself could not be parsed.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Manifest) and vars(self) == vars(other)

    @classmethod
    def of_files(cls, sizes: Mapping[str, int]) -> Manifest:
        """A bundle needs no entry, since the event that names it gives its size."""
        appended = {name: size for name, size in sizes.items() if name.endswith(".jsonl")}
        return cls(appended, sum(name.endswith(".frame") for name in sizes))

    @classmethod
    def read(cls, folder: str) -> Manifest:
        """A folder that has none, as the first release of this format wrote it, lists nothing."""
        try:
            stored = json.loads(read_whole(os.path.join(folder, layout.MANIFEST)))
            sizes = {name: int(size) for name, size in stored["sizes"].items()}
            return cls(sizes, int(stored["frames"]))
        except OSError:
            return cls({})
        except (ValueError, KeyError, TypeError, AttributeError):
            return cls({}, is_damaged=True)

    def to_bytes(self) -> bytes:
        return layout.to_line({"sizes": self.sizes, "frames": self.frames})
