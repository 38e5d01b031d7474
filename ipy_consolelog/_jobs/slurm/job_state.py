"""What a Slurm job's record keeps about it, so that another runner can take over."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..notes import STOP_REFUSED
from . import states
from .commands import JobRow, seconds, without_placeholders


class JobState(NamedTuple):
    """All that a runner has learned about one job or task. The field names are stored."""

    row: JobRow  # What Slurm last said about the job.
    cluster: str = ""  # The value for --clusters. Empty for this machine's own cluster.
    # The path of the job's self-report, less a task's suffix. Empty if it was not submitted from
    # here.
    report: str = ""
    appends: bool = False  # Slurm appends to the output files, so a requeue will not empty them.
    # For each stream: its current file, and how many bytes of the stream came before that file.
    files: Mapping[str, tuple[str, int]] = {}
    marked: int = 0  # How many requeues have a marker in the log.
    run: int | None = None  # The restart count of the attempt that `files` belongs to.
    is_stop_refused: bool = False

    @classmethod
    def of(cls, notes: Mapping[str, Any]) -> "JobState | None":
        """The state that a record's notes contain, or None if they have none."""
        if not (stored := notes.get("job")):
            return None
        row = JobRow(**{key: stored["row"][key] for key in JobRow._fields if key in stored["row"]})
        others = {key: stored[key] for key in cls._fields[1:] if key in stored}
        # An earlier release stored the placeholders of newer Slurms as if they were paths.
        job = cls(without_placeholders(row), **others)
        streams = {name: place for name, place in job.files.items() if name == "out" or job.row.err}
        return job._replace(files=streams, run=stored.get("run", job.marked if streams else None))

    def sibling(self, row: JobRow) -> "JobState":
        """The state of another task in the same array."""
        return JobState(row, self.cluster, self.report, self.appends)

    def notes(self) -> dict[str, Any]:
        """The notes to store: the whole state under "job", and beside it what views show."""
        row = self.row
        shown = {"slurm_id": row.id, "cluster": row.cluster, "nodes": row.nodes}
        # Until a job has started, Slurm's start time is only a forecast.
        began = seconds(row.started) if states.has_run(row) else None
        stored = self._asdict() | {"row": row._asdict()}
        return shown | {"began": began, STOP_REFUSED: stored.pop("is_stop_refused"), "job": stored}
