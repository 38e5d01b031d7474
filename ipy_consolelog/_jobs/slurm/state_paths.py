"""Where the Slurm backend keeps its own files, within the state folder."""

import os

from ..._store import paths

JOB_FILES = "slurm"  # The folder, within a job's, for what the job is given and what it reports.


def job_files_folder(job_id: str) -> str:
    return os.path.join(paths.job_folder(job_id), JOB_FILES)


def shared_folder() -> str:
    """The folder for `squeue`'s last answers, and for a pointer from each Slurm id to a record."""
    return paths.backend_folder("slurm")


def shared_file(name: str) -> str:
    return os.path.join(shared_folder(), paths.check_id(name))
