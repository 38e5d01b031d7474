"""Copies a job's output files through all its attempts, and marks where lines may be missing."""

import contextlib
import time
from collections.abc import Iterator, Mapping

from ..runner.protocol import Marker, OutputChunk
from . import files, states
from .commands import JobRow, seconds
from .files import OutputFile
from .job_state import JobState

# How long a missing file is no trouble: a node's prolog runs before Slurm creates the files.
APPEARING_SECONDS = 15.0
_SKEW_SECONDS = 3.0  # How far the controller's clock may be from the file server's.


class OutputCopier:
    """Reads one job's output files in order, and yields their bytes and the markers between."""

    def __init__(self, job: JobState) -> None:
        self.marked_requeues = job.marked
        self.attempt = job.run
        self.is_drained = False  # Whether the last `read` reached the end of every file.
        self.last_growth = 0.0
        self._appends = job.appends
        self._files = {stream: OutputFile(*place) for stream, place in job.files.items()}
        self._unreadable: dict[str, str] = {}
        # These streams were read to their end after a requeue, so nothing is lost if Slurm empties
        # them.
        self._to_be_emptied: set[str] = set()
        self._since = time.monotonic()

    @property
    def places(self) -> dict[str, tuple[str, int]]:
        """Each stream's current file and where it starts, as `JobState.files` stores them."""
        return {stream: (file.path, file.start) for stream, file in self._files.items()}

    @property
    def trouble(self) -> str:
        is_due = time.monotonic() - self._since > APPEARING_SECONDS
        return " ".join(self._unreadable.values()) if is_due else ""

    def begin(self, row: JobRow, offsets: Mapping[str, int], reruns_seen: int) -> Iterator[Marker]:
        """Call once, before `read`. `reruns_seen` is the job's reruns when it was last seen."""
        reruns, is_afresh = states.reruns(row), not any(offsets.values())
        if is_afresh:
            reruns_seen, self.marked_requeues, self.attempt = 0, 0, None
            self._files.clear()
        paths = files.paths(row)
        reused = [stream for stream in paths if not files.has_file_per_attempt(row, stream)]
        if reruns > reruns_seen and reused and not self._appends:
            for stream, file in self._files.items():
                if stream in reused and file.path == paths[stream]:
                    self._files[stream] = OutputFile(file.path, offsets[stream])
            self.marked_requeues = reruns
            yield Marker(
                "gap",
                "Slurm ran the job again while no recorder was watching, which may have emptied "
                "its output files. They are copied below from their start.",
            )

    def read(self, row: JobRow, offsets: Mapping[str, int]) -> Iterator[OutputChunk | Marker]:
        self.is_drained = True
        for stream, file in self._files.items():
            yield from self._read_one(stream, file, row, offsets[stream])
            # Stderr is read only once stdout is drained, so that an old job's traceback comes last.
            if not self.is_drained:
                return
        latest, has_files = states.latest_attempt(row), bool(self._files)
        if latest is None:
            return
        if not files.may_change_files(row):
            self.attempt = latest
            yield from self._switch_to(states.files_so_far(row), offsets)
        elif self.attempt is None or self.attempt < latest:
            yield from self._begin_next_attempt(row, latest, offsets)
            return
        if has_files and int(row.restarts) > self.marked_requeues and row.state != "COMPLETING":
            yield self._mark_requeue(int(row.restarts), is_exact=states.is_waiting(row))

    def _begin_next_attempt(
        self, row: JobRow, latest: int, offsets: Mapping[str, int]
    ) -> Iterator[Marker]:
        """Move on to the next attempt's files, for a job whose attempts each have their own."""
        self.attempt = 0 if self.attempt is None else self.attempt + 1
        self.is_drained = False
        if self.attempt < latest:  # Slurm gives the node and the SLUID of the latest attempt only.
            row = row._replace(host="", sluid="")
        paths = files.resolvable_paths(row._replace(restarts=str(self.attempt)))
        if self.attempt > self.marked_requeues:
            is_new = {file.path for file in self._files.values()}.isdisjoint(paths.values())
            yield self._mark_requeue(self.attempt, is_exact=is_new)
        if len(paths) < len(files.paths(row)):
            unnamed = "Slurm does not say what the name of its file was"
            yield Marker("gap", f"Run {self.attempt + 1} may be missing, since {unnamed}.")
        yield from self._switch_to(paths, offsets)

    def _mark_requeue(self, restarts: int, *, is_exact: bool) -> Marker:
        self.marked_requeues, self._to_be_emptied = restarts, set(self._files)
        where = "follows" if is_exact else "may have begun above"
        return Marker("requeued", f"Run {restarts + 1} {where}.")

    def _switch_to(self, paths: Mapping[str, str], offsets: Mapping[str, int]) -> Iterator[Marker]:
        for stream, path in paths.items():
            if (old := self._files.get(stream)) is None or old.path != path:
                if old:
                    old.close()
                if why := self._unreadable.pop(stream, None):
                    yield Marker("gap", why)
                self._files[stream] = OutputFile(path, offsets[stream])
                self._since, self.is_drained = time.monotonic(), False

    def last_text(self) -> tuple[str, float]:
        """The end of the file that Slurm's notices go to, and when any file last changed."""
        text = ""
        if file := self._files.get("err") or self._files.get("out"):
            with contextlib.suppress(OSError):
                text = file.last_text()
        return text, max((each.changed for each in self._files.values()), default=0.0)

    def finish(self, row: JobRow) -> Iterator[OutputChunk | Marker]:
        """End each stream, and mark a gap for any file whose content cannot be trusted."""
        ended = seconds(row.ended) if states.is_final(row) else None
        for stream, file in self._files.items():
            file.close()
            yield OutputChunk(stream, b"")
            if stream in self._unreadable and not states.could_not_start(row):
                yield Marker("gap", self._unreadable[stream])
            elif row.task and files.is_shared(row, stream, by_tasks=True):
                mixed = "so their lines are mixed, and may have overwritten one another"
                yield Marker("gap", f"Every task of its array writes to {file.path}, {mixed}.")
            elif ended and file.changed > ended + _SKEW_SECONDS and files.is_shared(row, stream):
                later = "was written to after the job's end, so this may be another job's output"
                yield Marker("gap", f"{file.path} {later}.")

    def _read_one(
        self, stream: str, file: OutputFile, row: JobRow, offset: int
    ) -> Iterator[OutputChunk | Marker]:
        # Until Slurm has opened the file for this job, a file of that name is an earlier job's.
        is_unopened = offset == 0 and row.restarts == "0" and not states.is_final(row)
        try:
            data = file.read(offset, (seconds(row.submitted) or 0) if is_unopened else 0)
        except OSError as error:
            self._unreadable[stream] = files.why_unreadable(file.path, error)
            return
        self._unreadable.pop(stream, None)
        if data is None:
            self.is_drained = False
            if stream not in self._to_be_emptied:
                yield Marker("gap", f"{file.path} was emptied, perhaps with lines still unread.")
            self._to_be_emptied.discard(stream)
        elif data:
            self.is_drained = file.start + file.size <= offset + len(data)
            self.last_growth = time.monotonic()
            yield OutputChunk(stream, data)
