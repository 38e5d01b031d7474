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
    """Reads one job's output files in order, and gives their bytes and our markers."""

    def __init__(self, job: Known) -> None:
        self.marked = job.marked
        self.run = job.run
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
            had_run, self.marked, self.run = 0, 0, None
            self._tails.clear()
        paths = files.paths(row)
        reused = [stream for stream in paths if not files.has_file_per_run(row, stream)]
        if reruns > had_run and reused and not self._appends:
            for stream, tail in self._tails.items():
                if stream in reused and tail.path == paths[stream]:
                    self._tails[stream] = Tail(tail.path, offsets[stream])
            self.marked = reruns
            unseen = "which may have emptied its files. They follow from their start"
            yield Marker("gap", f"Slurm has run it again unseen, {unseen}.")

    def read(self, row: Row, offsets: Mapping[str, int]) -> Iterator[Output | Marker]:
        self.is_drained = True
        for stream, tail in self._tails.items():
            yield from self._read_one(stream, tail, row, offsets[stream])
            if not self.is_drained:  # Stderr comes second, so that an old job's traceback is last.
                return
        latest, has_files = states.latest_run(row), bool(self._tails)
        if latest is None:
            return
        if not files.may_change_files(row):
            self.run = latest
            yield from self._switch_to(states.files_so_far(row), offsets)
        elif self.run is None or self.run < latest:
            yield from self._begin_next_run(row, latest, offsets)
            return
        if has_files and int(row.restarts) > self.marked and row.state != "COMPLETING":
            yield self._mark_requeue(int(row.restarts), is_exact=states.is_waiting(row))

    def _begin_next_run(
        self, row: Row, latest: int, offsets: Mapping[str, int]
    ) -> Iterator[Marker]:
        """Where runs have files of their own, each run's are read in turn."""
        self.run = 0 if self.run is None else self.run + 1
        self.is_drained = False
        if self.run < latest:  # Slurm tells the node and the SLUID of the latest run only.
            row = row._replace(host="", sluid="")
        paths = files.known_paths(row._replace(restarts=str(self.run)))
        if self.run > self.marked:
            is_new = {tail.path for tail in self._tails.values()}.isdisjoint(paths.values())
            yield self._mark_requeue(self.run, is_exact=is_new)
        if len(paths) < len(files.paths(row)):
            unnamed = "Slurm does not say what the name of its file was"
            yield Marker("gap", f"Run {self.run + 1} may be missing, since {unnamed}.")
        yield from self._switch_to(paths, offsets)

    def _mark_requeue(self, restarts: int, *, is_exact: bool) -> Marker:
        self.marked, self._to_be_emptied = restarts, set(self._tails)
        where = "follows" if is_exact else "may have begun above"
        return Marker("requeued", f"Run {restarts + 1} {where}.")

    def _switch_to(self, paths: Mapping[str, str], offsets: Mapping[str, int]) -> Iterator[Marker]:
        for stream, path in paths.items():
            if (old := self._tails.get(stream)) is None or old.path != path:
                if old:
                    old.close()
                if why := self._unreadable.pop(stream, None):
                    yield Marker("gap", why)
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
