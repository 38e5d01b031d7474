"""A table of jobs, as the kernel holds it for the outputs and the widget that show it."""

import uuid
from collections.abc import Iterable

from ..._jobs.api import find_job
from ..._jobs.job import Job
from ..._store.errors import ConsoleLogError
from ..._store.queries.log import Log
from ..view.job_table import TableReader, reference_to
from ..view.saved_table import SavedTable
from ..view.serializing import Json


class JobTable:
    """Some jobs in order, each once. More can be added while the table is shown."""

    def __init__(self, items: Iterable[object] = ()) -> None:
        """Each item is a job, a job's log or a job's id."""
        self.key = uuid.uuid4().hex  # By this, the kernel recognises the table's outputs.
        self.jobs: dict[str, Job] = {}
        self.reader = TableReader(())
        for item in items:
            self.add(_job_of(item))

    def add(self, job: Job) -> None:
        if job.id not in self.jobs:
            self.reader.references = [*self.reader.references, reference_to(job._record())]
            self.jobs[job.id] = job

    def live_view(self) -> Json:
        """What an output needs in order to be shown live by our Lab plugin, now or years later."""
        return {"key": self.key, "jobs": self.reader.references}

    def saved(self) -> SavedTable:
        return SavedTable.of(self.reader.read())


def _job_of(item: object) -> Job:
    if isinstance(item, Job):
        return item
    job_id = item.id if isinstance(item, Log) else item
    if not isinstance(job_id, str):
        raise ConsoleLogError(f"Cannot show {item!r:.80} in a table. Give jobs, or their ids.")
    return find_job(job_id)
