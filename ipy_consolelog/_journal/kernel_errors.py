"""Decides whether one of a failed job's kernels says why the job failed. No I/O."""

import os

from .._store.runs.records import Record
from .last_error import DEAD_KERNEL_ERROR, is_about_a_kernel


def error_of_job(own_error: str | None, kernels: list[Record]) -> str | None:
    """A failed job's error, given its kernels and the exception that its own output ends with."""
    if own_error and not is_about_a_kernel(own_error):
        return own_error
    is_death_reported = DEAD_KERNEL_ERROR in (own_error or "").partition(":")[0]
    last_start = max((each.created for each in kernels), default=0.0)
    for kernel in sorted(kernels, key=lambda each: -each.last_alive):
        if not own_error and kernel.last_alive < last_start:
            break  # The job went on to another notebook, so it may have failed for any reason.
        # A client kills an idle kernel on purpose if that is slow to shut down.
        if kernel.death and ("cell" in kernel.death or is_death_reported):
            whose = f" of {os.path.basename(kernel.name)}" if kernel.client else ""
            return f"{DEAD_KERNEL_ERROR}: The kernel{whose}{kernel.message.removeprefix('It')}"
        if kernel.error and not is_death_reported:
            return kernel.error
    return own_error
