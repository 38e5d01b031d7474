"""What a job's record keeps of it, so that another runner can carry on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..notes import STOP_REFUSED
from . import states
from .commands import JobRow, seconds, without_placeholders


class JobState(NamedTuple):
    """All that a runner has learnt about one job or task."""

    row: JobRow  # As last seen.
    cluster: str = ""  # For --clusters, if it is not this machine's own.
    report: str = ""  # The path of its report, less a task's ending, if we submitted it.
    appends: bool = False  # A requeue will not empty its files.
    files: Mapping[str, tuple[str, int]] = {}  # Each stream's, and how much of it came before.
    marked: int = 0  # How many requeues the log tells of.
    run: int | None = None  # The restart count of the run whose files those are.
    is_stop_refused: bool = False

    @classmethod
    def of(cls, notes: Mapping[str, Any]) -> "JobState | None":
        if not (kept := notes.get("job")):
            return None
        row = JobRow(**{key: kept["row"][key] for key in JobRow._fields if key in kept["row"]})
        # An earlier release stored the placeholders of newer Slurms as if they were paths.
        others = {key: kept[key] for key in cls._fields[1:] if key in kept}
        job = cls(without_placeholders(row), **others)
        streams = {name: place for name, place in job.files.items() if name == "out" or job.row.err}
        return job._replace(files=streams, run=kept.get("run", job.marked if streams else None))

    def sibling(self, row: JobRow) -> "JobState":
        """Another task of this one's array."""
        return JobState(row, self.cluster, self.report, self.appends)

    def notes(self) -> dict[str, Any]:
        row = self.row
        shown = {"slurm_id": row.id, "cluster": row.cluster, "nodes": row.nodes}
        began = seconds(row.started) if states.has_run(row) else None  # Else it is a forecast.
        kept = self._asdict() | {"row": row._asdict()}
        return shown | {"began": began, STOP_REFUSED: kept.pop("is_stop_refused"), "job": kept}
