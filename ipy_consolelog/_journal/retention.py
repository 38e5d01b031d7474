"""Decides when a text log gives up some of its parts.

A log is kept whole unless the user has set `max_parts`, or unless it threatens to fill the disk.
The first part and the one being written always stay. Of the others, the oldest goes first.
"""

import contextlib
import os

from .._store import paths

MAX_LOG_BYTES = 20 * 10**9
# On a full disk, a log up to this size is not the likely cause, and so gives up nothing.
MAX_LOG_BYTES_ON_A_FULL_DISK = 10**9
# Only whole parts can be deleted, so a log must have several by the time it reaches its limit.
_PARTS_AT_THE_LIMIT = 10
_SMALLEST_PART_BYTES = 1 << 16

MAX_PARTS_REASON = "as max_parts asks"
FULL_DISK_REASON = "because the log was over 1 GB and the disk or a quota was full"


class SizeLimit:
    """How large a log may grow by default: 20 GB, or a quarter of the disk space open to it."""

    def __init__(self) -> None:
        self.bytes: int | None = None  # None until the disk has been measured.

    def measure(self, folder: str, log_bytes: int) -> None:
        """Set the limit from the free disk space. It never falls, but rises if space is freed."""
        # `shutil` is slow to import, so that is left to the thread that writes the log.
        import shutil

        limit = MAX_LOG_BYTES
        with contextlib.suppress(OSError):
            usage = shutil.disk_usage(folder)
            if usage.total:  # Some network file systems report no size at all.
                limit = min(limit, (usage.free + log_bytes) // 4)
        self.bytes = max(limit, self.bytes or 0)

    @property
    def part_bytes(self) -> int:
        """The largest size of a part that still leaves the log with middle parts to delete."""
        return max(_SMALLEST_PART_BYTES, self._bytes // _PARTS_AT_THE_LIMIT)

    def is_passed_by(self, log_bytes: int) -> bool:
        return log_bytes > self._bytes

    @property
    def reason(self) -> str:
        """The clause that explains a deletion, in the log and in its status."""
        limit = "20 GB" if self._bytes >= MAX_LOG_BYTES else "a quarter of the free disk space"
        return f"because the log passed {limit}"

    @property
    def _bytes(self) -> int:
        return MAX_LOG_BYTES if self.bytes is None else self.bytes


def part_sizes(log_path: str) -> dict[int, int]:
    """The size of each part that is on disk, by its number, oldest first."""
    sizes = {}
    for part in paths.existing_parts(log_path):
        with contextlib.suppress(OSError):
            sizes[part] = os.path.getsize(paths.part_path(log_path, part))
    return sizes
