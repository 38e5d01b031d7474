"""What is known of a notebook's file: the versions that pages have had, and our own writes. No I/O.

The server may write only over a version that it knows, and a page must be able to tell our writes
from anyone else's. These values are stored with a notebook's page reports, so that the pages of
every server that shares the state folder see them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

_MAX_RECENT_HASHES = 20


@dataclass(frozen=True)
class FileVersion:
    """One version of a notebook's file, as Jupyter's contents manager describes it."""

    hash: str
    modified: float  # This is by the file system's clock, so every page and server agrees on it.


class NotSaved(str, Enum):
    """Why the server is not bringing a notebook's file up to date."""

    TURNED_OFF = "turned off"
    OTHER_EXTENSION = "other extension"
    AUTOSAVE_OFF = "autosave off"
    DISCARDED = "discarded"
    READ_ONLY = "read-only"
    GONE = "gone"
    TEXT_ONLY = "text-only"
    CHANGED = "changed"
    OUTPUTS_REMOVED = "outputs removed"
    WRITE_FAILED = "write failed"
    NEEDS_CONSENT = "needs consent"

    @property
    def lasts_until_reopened(self) -> bool:
        return self in (NotSaved.DISCARDED, NotSaved.CHANGED, NotSaved.OUTPUTS_REMOVED)


@dataclass(frozen=True)
class SavingState:
    """How saving stands for one notebook on one kernel."""

    known_hash: str | None = None  # The server may write over this version, and no other.
    autosave: bool = False  # A page has said that its autosave is on.
    records_times: bool = False  # That page has `recordTiming` on.
    page_saved_at: float = 0.0  # The file's time at a page's latest load or save.
    written_at: float | None = None  # When the server last wrote the file.
    written_cells: tuple[str, ...] = ()  # The server has filled these since a page had the file.
    not_saved: NotSaved | None = None
    detail: str = ""  # The error of a write that failed.
    # These three are the server's answers to `wait`, which watches the counts go up.
    save_requests_taken: int = 0
    save_attempts: int = 0  # How often the server or a page has then tried to save.
    has_client: bool = False  # Whether the kernel had one at the latest request.


@dataclass(frozen=True)
class OwnWrites:
    """An unbroken series of writes that added only kept outputs to a file."""

    latest: FileVersion
    earlier_hashes: tuple[str, ...]  # Nothing but these writes has come since each of these.


@dataclass
class FileState:
    """All that is stored about one notebook's file."""

    by_kernel: dict[str, SavingState] = field(default_factory=dict)
    own_writes: OwnWrites | None = None
    page_hashes: list[str] = field(default_factory=list)  # Pages may still have these versions.
    # By request, the time of the version in which one of our writes gave it all its outputs. That
    # is 0 once a page has saved over that version.
    written_whole: dict[str, float] = field(default_factory=dict)

    @property
    def page_saved_at(self) -> float | None:
        """The time of the last version that did not come from our writes, if pages have said."""
        return max((each.page_saved_at for each in self.by_kernel.values()), default=0.0) or None

    def after_own_writes(self, version: FileVersion) -> FileVersion | None:
        """The version that our writes alone have made of this one, if they have changed it."""
        writes = self.own_writes
        # A checkout can bring an earlier hash back, but not with its earlier time.
        if writes and version.hash in writes.earlier_hashes:
            return writes.latest if version.modified <= writes.latest.modified else None
        return None

    def requests_written_after(self, version: FileVersion) -> set[str]:
        """The executions that count as saved, although a page with this version never had them."""
        return {request for request, time in self.written_whole.items() if time > version.modified}

    def note_page_version(self, version: FileVersion) -> None:
        others = (each for each in self.page_hashes if each != version.hash)
        self.page_hashes = [*others, version.hash][-_MAX_RECENT_HASHES:]

    def note_own_write(self, hash_before: str, after: FileVersion) -> None:
        writes = self.own_writes
        earlier = writes.earlier_hashes if writes and writes.latest.hash == hash_before else ()
        # A run of several days makes thousands of versions, and pages hold only a few of them.
        older, recent = earlier[:-_MAX_RECENT_HASHES], earlier[-_MAX_RECENT_HASHES:]
        in_pages = (each for each in older if each in self.page_hashes)
        hashes = (each for each in (*in_pages, *recent, hash_before) if each != after.hash)
        self.own_writes = OwnWrites(after, tuple(hashes))

    def change(self, kernel: str, **fields: Any) -> None:
        self.by_kernel[kernel] = replace(self.by_kernel.get(kernel, SavingState()), **fields)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> FileState:
        """The reverse of `dataclasses.asdict`."""
        writes = stored["own_writes"]
        return cls(
            {kernel: _saving_state(each) for kernel, each in stored["by_kernel"].items()},
            writes and OwnWrites(FileVersion(**writes["latest"]), tuple(writes["earlier_hashes"])),
            list(stored["page_hashes"]),
            dict(stored["written_whole"]),
        )


def _saving_state(stored: dict[str, Any]) -> SavingState:
    state = SavingState(**stored)
    not_saved = NotSaved(state.not_saved) if state.not_saved else None
    return replace(state, written_cells=tuple(state.written_cells), not_saved=not_saved)
