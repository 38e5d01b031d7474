"""Which file `restore` or `export` writes, and whether it may replace one that is there."""

import contextlib
import hashlib
import os
from dataclasses import dataclass

from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.files import read_whole, write_whole
from .._store.outputs import layout
from . import safe_write

_NBCONVERT_FORMATS = {
    ".adoc": "asciidoc",
    ".htm": "html",
    ".html": "html",
    ".markdown": "markdown",
    ".md": "markdown",
    ".pdf": "pdf",
    ".py": "script",
    ".rst": "rst",
    ".tex": "latex",
    ".txt": "script",
}


@dataclass(frozen=True)
class Target:
    """A notebook file that is about to be written."""

    path: str
    replaces: bytes | None  # What it holds now, or None if it must not exist.
    is_default: bool = False  # The user did not name it.

    @classmethod
    def named(cls, path: str) -> "Target":
        """A file that the user names is replaced, whatever it holds."""
        path = os.path.expanduser(path)
        if to := _NBCONVERT_FORMATS.get(os.path.splitext(path)[1].lower()):
            raise ConsoleLogError(
                f"{path} would hold a notebook's JSON. Write an .ipynb file, and convert that with "
                f"`jupyter nbconvert --to {to}`."
            )
        return cls(path, safe_write.present_content(path))

    @classmethod
    def default(cls, path: str) -> "Target":
        """A file with our default name is replaced only if it is just as we wrote it."""
        with contextlib.suppress(OSError, ConsoleLogError):
            content = safe_write.present_content(path)
            if content and _checksum(content) == read_whole(_checksum_file(path)):
                return cls(path, content, is_default=True)
        return cls(path, None, is_default=True)

    def write(self, data: bytes, *, copy_of: str | None = None) -> None:
        safe_write.save(self.path, data, replaces=self.replaces, copy_of=copy_of)
        if self.is_default:
            with contextlib.suppress(OSError):  # The file is then not replaced next time.
                paths.make_private_folder(paths.notebooks_folder())
                write_whole(_checksum_file(self.path), _checksum(data))


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _checksum_file(path: str) -> str:
    name = layout.checksum(os.path.realpath(path))
    return os.path.join(paths.notebooks_folder(), f"{name}.written")
