"""Checks the options of a Slurm job, and removes what it would inherit from an enclosing job."""

import os
import re
from collections.abc import Container, Mapping
from typing import Any

from ..._journal.messages import replace
from ..._store.errors import ConsoleLogError
from ..requests import BackendOptions, Submission

_UNUSABLE = {
    "wrap": "Give the command itself instead",
    "quiet": "It would hide the job's id, so leave it out",
}
# The variables that Slurm and its plugins set inside a job. `sbatch` would pass them on to the new
# job, whose `srun` would obey them.
_OF_AN_ALLOCATION = re.compile(
    r"(SLURM|SLURMD|SRUN|PMI|PMIX)_.*|SBATCH_(CPU|MEM)_BIND.*|ENVIRONMENT"
    r"|(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK"
)
# These variables say how to reach the cluster, so they are kept.
_OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


class SlurmOptions(BackendOptions):
    """What a submitter tells the runner of a Slurm job."""

    module = "slurm.backend"
    words: list[str]  # The command-line options for `sbatch`.
    notes: dict[str, Any]  # What the submitter has found out about a job that has no record yet.
    others: list[str]  # The ids of more jobs that have lost their runner.


def make_options(given: object = True) -> SlurmOptions:
    if given is not True and not isinstance(given, Mapping):
        raise ConsoleLogError(
            "slurm must be True, or a dict of sbatch's long options such as {'time': '2:00:00'}."
        )
    pairs = given.items() if isinstance(given, Mapping) else ()
    words = [_word(key, value) for key, value in pairs if value is not None and value is not False]
    return SlurmOptions(words=words, notes={}, others=[])


def leave_allocation(submission: Submission, given: Container[str]) -> Submission:
    """If the submitter runs inside a Slurm job, drop that job's variables from the submission.

    Variables that the user has `given` explicitly are kept.
    """
    if not (enclosing_job_id := os.environ.get("SLURM_JOB_ID")):
        return submission

    def is_inherited(name: str, value: str) -> bool:
        if name in given:
            return False
        if name == "TMPDIR":  # Many sites make one for each job, and delete it at the job's end.
            return enclosing_job_id in re.findall(r"\d+", value)
        return name not in _OF_THE_CLUSTER and bool(_OF_AN_ALLOCATION.fullmatch(name))

    kept = {name: value for name, value in submission.env.items() if not is_inherited(name, value)}
    return replace(submission, env=kept)


def _word(key: object, value: object) -> str:
    """One option for `sbatch`, such as `--time=2:00:00`."""
    name = key.removeprefix("--").replace("_", "-") if isinstance(key, str) else ""
    if not re.fullmatch("[a-z][a-z0-9-]+", name):
        raise ConsoleLogError(
            f"{key!r:.60} is not a long option of sbatch. Write it in full, as in partition."
        )
    if name in _UNUSABLE:
        raise ConsoleLogError(f"sbatch's --{name} cannot be used here. {_UNUSABLE[name]}.")
    if value is True:
        return f"--{name}"
    if not isinstance(value, str | int | float | os.PathLike) or "\0" in str(value):
        raise ConsoleLogError(
            f"The Slurm option {name} must be text, a number or True, not {type(value).__name__}."
        )
    return f"--{name}={value}"
