"""The link between a job and the kernels that it has started, as readers see it.

A job's log has the lines of its kernels, so they are not listed. Their records and kept outputs
remain, for `export` and `restore`. A command under `run` counts as a job here.
"""

import contextlib
import os

from .. import paths
from ..errors import ConsoleLogError
from . import liveness, records
from .records import Record

# This allows for a kernel that is slow to notice its job's end, and for the clocks of two hosts.
_OUTLIVING_SECONDS = 60.0


def is_shown_by_its_job(record: Record) -> bool:
    """Whether this is a job's kernel. One that has gone on after its job is a run of its own."""
    with contextlib.suppress(ConsoleLogError):
        if record.job and (job := records.load_stored(record.job)):
            return not job.has_outcome or record.last_alive < job.last_alive + _OUTLIVING_SECONDS
    return False


def kernels_of(job: Record) -> list[Record]:
    """The kernels that a job has started, the oldest first."""
    ids: list[str] = []
    with contextlib.suppress(OSError):
        ids = os.listdir(paths.kernels_folder(job.id))
    kernels = []
    for kernel_id in ids:
        with contextlib.suppress(ConsoleLogError):
            if (kernel := liveness.load(kernel_id)) and kernel.job == job.id:
                kernels.append(kernel)
    return sorted(kernels, key=lambda each: each.created)


def batch_notebook_of(record: Record) -> str | None:
    """The notebook that a program such as papermill has run in this kernel."""
    return record.name if record.client else None


def kernel_for(run: Record, notebook: str | None = None) -> Record:
    """The session that has a run's cells: a job's kernel, or else the run itself.

    Of a job's several kernels, it is the last that ran `notebook`. Raises if that leaves a choice.
    """
    kernels = kernels_of(run)
    if notebook:
        path = os.path.realpath(os.path.expanduser(notebook))
        kernels = [each for each in kernels if os.path.realpath(each.name) == path][-1:] or kernels
    if len(kernels) > 1:
        named = ", ".join(f"{each.id} ({os.path.basename(each.name)})" for each in kernels[-10:])
        raise ConsoleLogError(
            f"{run.id} has run {len(kernels)} kernels. Name one of them instead: {named}."
        )
    return kernels[0] if kernels else run
