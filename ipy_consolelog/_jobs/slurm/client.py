"""What the user's process does for a Slurm job.

Every submission imports this module, so the methods import the rest of the folder as they need it.
"""

import re
import shutil
from collections.abc import Mapping
from typing import Any

from ..._journal.messages import replace
from ..._journal.notify_urls import NOTIFY_VARIABLE
from ..._store.runs import liveness
from ..._store.runs.aliases import id_on_cluster
from ..._store.runs.records import Record, Status
from .. import backends, orphans
from ..client import Client, ClusterAccess, SetupCheck
from ..launch import start_runner
from ..requests import Submission
from ..submission import with_inherited_context
from .options import SlurmOptions, leave_allocation, make_options


class SlurmClient(Client):
    """The client for Slurm jobs, which the user chooses with `slurm=` or `--slurm`."""

    keywords = ("slurm",)
    place = "on Slurm"
    how_to_find = "For a Slurm job, write slurm:ID."

    def is_chosen(self, keywords: Mapping[str, Any]) -> bool:
        return keywords["slurm"] is not None and keywords["slurm"] is not False

    def prepare(
        self, submission: Submission, keywords: Mapping[str, Any]
    ) -> tuple[Submission, SlurmOptions]:
        completed = with_inherited_context(submission)
        # Slurm stores a job's environment where its administrators can read it. Only the runner
        # needs these URLs.
        if NOTIFY_VARIABLE not in submission.env:
            completed.env.pop(NOTIFY_VARIABLE, None)
        return leave_allocation(completed, given=submission.env), make_options(keywords["slurm"])

    def reconnect(self, job_id: str, record: Record | None, access: ClusterAccess) -> SlurmOptions:
        options = make_options()
        _ensure_runner(job_id, record, options)
        return options

    def connect_by_alias(self, alias: str, *, needs_output: bool) -> tuple[str, SlurmOptions]:
        from .finding import find

        job_id, options = find(alias, needs_output=needs_output)
        _ensure_runner(job_id, liveness.load(job_id), options)
        return job_id, options

    def record_of_alias(self, alias: str) -> Record | None:
        from . import names

        return names.record_of(names.parse(alias))

    def suggest_alias(self, text: str) -> str:
        is_slurm_id = re.fullmatch("[0-9]+(_[0-9]+)?", text)
        return f"For a Slurm job, write slurm:{text}." if is_slurm_id else ""

    def options_to_revive(self, other_ids: list[str]) -> SlurmOptions | None:
        return replace(make_options(), others=other_ids) if shutil.which("squeue") else None

    def remarks_on_submission(self, record: Record) -> list[str]:
        if record.runner != "slurm":
            return []
        from .array import Array

        if not (array := Array.of(record.backend)):
            return []
        tasks = array.name_tasks(array.tasks)
        return [
            f"Each line begins with its task's number. Each task also has its own log: {tasks}."
        ]

    def remark_on_ending(self, record: Record) -> str:
        from .names import tasks_of_old_array

        tasks = tasks_of_old_array(record)
        return f"It is only the first task of an array: {tasks}." if tasks else ""

    def status_rows(self, record: Record) -> dict[str, str | None]:
        return {"slurm job": id_on_cluster(record), "nodes": record.backend.get("nodes")}

    def task_ids(self, record: Record) -> list[str]:
        from .array import Array

        array = Array.of(record.backend)
        return list(map(array.job_id, array.tasks)) if array else []

    def check_setup(self) -> SetupCheck:
        from . import commands

        if not shutil.which("sbatch"):
            absent = "Slurm's commands are not on the PATH. Only Slurm jobs need them."
            return SetupCheck(False, absent)
        try:
            partitions = ", ".join(commands.partitions())
        except commands.CommandFailed as error:
            return SetupCheck(False, f"Slurm cannot be reached. {error}")
        return SetupCheck(True, f"Slurm answers. Its partitions: {partitions or 'none for you'}.")

    def delete_files(self, record: Record) -> None:
        from . import names, state_paths

        shutil.rmtree(state_paths.job_files_folder(record.id), ignore_errors=True)
        names.delete_pointers(record)


def _ensure_runner(job_id: str, record: Record | None, options: SlurmOptions) -> None:
    """Start a runner for a job that has no record yet, or that is `LOST`."""
    if record and backends.is_orphan(record):
        orphans.revive([record])
    elif record is None or record.status is Status.LOST:
        start_runner(job_id, options)


CLIENT = SlurmClient()
