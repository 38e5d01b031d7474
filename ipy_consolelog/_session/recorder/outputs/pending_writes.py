"""Gathers changes to one folder's files, and makes them in an order that readers can rely on."""

import contextlib
import os

from ...._store import paths
from ...._store.files import write_whole
from ...._store.outputs import layout
from ...._store.outputs.manifest import Manifest

_MANIFEST_BYTES_PER_FILE = 50  # This is an upper bound.


class PendingWrites:
    """The changes to one folder that have yet to be written, and the sizes of its files."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}  # The size that each file will have after `write`.
        self._file_bytes = 0
        self._appended: dict[str, bytearray] = {}
        self._replaced: dict[str, bytes] = {}
        self._removed: set[str] = set()
        self._manifest = Manifest({})  # This is the manifest that is on disk now.

    @property
    def size(self) -> int:
        """The size that the whole folder will have after `write`."""
        return self._file_bytes + _MANIFEST_BYTES_PER_FILE * len(self.sizes)

    def scan(self) -> None:
        """Take over the files that an earlier recorder wrote."""
        with contextlib.suppress(FileNotFoundError), os.scandir(self.folder) as files:
            for file in files:
                if file.is_file() and file.name != layout.MANIFEST:
                    self._resize(file.name, file.stat().st_size)
        self._manifest = Manifest.read(self.folder)

    def append(self, name: str, data: bytes) -> None:
        self._appended.setdefault(name, bytearray()).extend(data)
        self._resize(name, self.sizes.get(name, 0) + len(data))

    def replace(self, name: str, data: bytes) -> None:
        self._replaced[name] = data
        self._resize(name, len(data))

    def remove(self, name: str) -> None:
        self._appended.pop(name, None)
        self._replaced.pop(name, None)
        self._removed.add(name)
        self._file_bytes -= self.sizes.pop(name, 0)

    def write(self) -> None:
        """Make the changes. After an OSError the rest stay pending, and no file is half written."""
        if self.sizes and (self._appended or self._replaced or self._removed):
            paths.make_private_folder(paths.outputs_root())
            for folder in (os.path.dirname(self.folder), self.folder):
                paths.make_private_folder(folder)
        try:
            # A bundle is written before the event that names it, and a frame after the event that
            # shows its display.
            self._write_whole([name for name in self._replaced if name.endswith(".bundle")])
            for name in list(self._appended):
                _append(os.path.join(self.folder, name), self._appended[name])
                del self._appended[name]
            self._write_whole(list(self._replaced))
            self._write_manifest()
        finally:
            while self._removed:
                with contextlib.suppress(OSError):
                    os.unlink(os.path.join(self.folder, self._removed.pop()))
        if not self.sizes:
            with contextlib.suppress(OSError):
                os.rmdir(self.folder)

    def _write_manifest(self) -> None:
        manifest = Manifest.of_files(self.sizes)
        if not self.sizes:
            self._removed.add(layout.MANIFEST)
        elif manifest != self._manifest:
            write_whole(os.path.join(self.folder, layout.MANIFEST), manifest.to_bytes())
        self._manifest = manifest

    def _write_whole(self, names: list[str]) -> None:
        for name in names:
            write_whole(os.path.join(self.folder, name), self._replaced[name])
            del self._replaced[name]

    def _resize(self, name: str, size: int) -> None:
        self._removed.discard(name)
        self._file_bytes += size - self.sizes.get(name, 0)
        self.sizes[name] = size


def _append(path: str, data: bytearray) -> None:
    """Append all of `data` to a file, or none of it."""
    with open(path, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        start, written = file.tell(), 0
        try:
            while written < len(data):
                written += file.write(data[written:])
        except OSError:
            file.truncate(start)
            raise
