"""Copies a job's files through all its runs, and says where the copy may lack something."""

import contextlib
import time
from collections.abc import Iterator, Mapping

from ..runner.protocol import Marker, Output
from . import files, states
from .commands import Row, seconds
from .files import Tail
from .known import Known

APPEARING_SECONDS = 15.0  # A node's prolog runs before Slurm makes the files.
_SKEW_SECONDS = 3.0  # Between the clocks of the controller and the file server.


class Mirror:
    def __init__(self, job: Known) -> None:
        self.marked = job.marked
        self.is_drained = False  # As of the last `read`.
        self.last_growth = 0.0
        self._appends = job.appends
        self._tails = {stream: Tail(*place) for stream, place in job.files.items()}
        self._unreadable: dict[str, str] = {}
        self._to_be_emptied: set[str] = set()  # Drained after a requeue, so nothing is lost.
        self._since = time.monotonic()

    @property
    def places(self) -> dict[str, tuple[str, int]]:
        return {stream: (tail.path, tail.start) for stream, tail in self._tails.items()}

    @property
    def trouble(self) -> str:
        is_due = time.monotonic() - self._since > APPEARING_SECONDS
        return " ".join(self._unreadable.values()) if is_due else ""

    def begin(self, row: Row, offsets: Mapping[str, int], had_run: int) -> Iterator[Marker]:
        """`had_run` is how many reruns there had been when the job was last seen."""
        reruns, is_afresh = states.reruns(row), not any(offsets.values())
        if is_afresh:
            had_run, self.marked = 0, 0
            self._tails.clear()
        if reruns > had_run and not self._appends:
            self._tails = {
                name: Tail(tail.path, offsets[name]) for name, tail in self._tails.items()
            }
            self.marked = reruns
            unseen = "which may have emptied its files. They follow from their start"
            yield Marker("gap", f"Slurm has run it again unseen, {unseen}.")

    def read(self, row: Row, offsets: Mapping[str, int]) -> Iterator[Output | Marker]:
        self.is_drained = True
        for stream, tail in self._tails.items():
            yield from self._read_one(stream, tail, row, offsets[stream])
            if not self.is_drained:  # Stderr comes second, so that an old job's traceback is last.
                return
        paths = states.files_so_far(row)
        if self._tails and int(row.restarts) > self.marked and row.state != "COMPLETING":
            self.marked, self._to_be_emptied = int(row.restarts), set(self._tails)
            where = "follows" if states.is_waiting(row) else "may have begun above"
            yield Marker("requeued", f"Run {self.marked + 1} {where}.")
        for stream, path in paths.items():
            if (old := self._tails.get(stream)) is None or old.path != path:
                if old:
                    old.close()
                self._tails[stream] = Tail(path, offsets[stream])
                self._since, self.is_drained = time.monotonic(), False

    def last_words(self) -> tuple[str, float]:
        """The end of the file that Slurm's notices go to, and when any file last changed."""
        text = ""
        if tail := self._tails.get("err") or self._tails.get("out"):
            with contextlib.suppress(OSError):
                text = tail.last_words()
        return text, max((each.changed for each in self._tails.values()), default=0.0)

    def finish(self, row: Row) -> Iterator[Output | Marker]:
        ended = seconds(row.ended) if states.is_final(row) else None
        for stream, tail in self._tails.items():
            tail.close()
            yield Output(stream, b"")
            if stream in self._unreadable and not states.could_not_start(row):
                yield Marker("gap", self._unreadable[stream])
            elif row.task and files.is_shared(row, stream, by_tasks=True):
                mixed = "so their lines are mixed, and may have overwritten one another"
                yield Marker("gap", f"Every task of its array writes to {tail.path}, {mixed}.")
            elif ended and tail.changed > ended + _SKEW_SECONDS and files.is_shared(row, stream):
                later = "was written to after the job's end, so this may be another job's output"
                yield Marker("gap", f"{tail.path} {later}.")

    def _read_one(self, stream: str, tail: Tail, row: Row, at: int) -> Iterator[Output | Marker]:
        # Until Slurm has opened it, a file of that name is an earlier job's.
        is_unopened = at == 0 and row.restarts == "0" and not states.is_final(row)
        try:
            data = tail.read(at, (seconds(row.submitted) or 0) if is_unopened else 0)
        except OSError as error:
            self._unreadable[stream] = files.why_unreadable(tail.path, error)
            return
        self._unreadable.pop(stream, None)
        if data is None:
            self.is_drained = False
            if stream not in self._to_be_emptied:
                yield Marker("gap", f"{tail.path} was emptied, perhaps with lines still unread.")
            self._to_be_emptied.discard(stream)
        elif data:
            self.is_drained = tail.start + tail.size <= at + len(data)
            self.last_growth = time.monotonic()
            yield Output(stream, data)
