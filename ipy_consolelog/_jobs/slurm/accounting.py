"""Asks `sacct` about jobs that the controller has forgotten."""

import re

from . import commands, names
from .commands import FIELD_END, CommandFailed, JobRow

_FIELDS = {
    "id": "JobID",
    "number": "JobIDRaw",
    "state": "State",
    "status": "ExitCode",
    "submitted": "Submit",
    "started": "Start",
    "ended": "End",
    "limit": "Timelimit",
    "cluster": "Cluster",
    "nodes": "NodeList",
    "user": "User",
    "uid": "UID",
    "name": "JobName",
    "folder": "WorkDir",
}
# Older releases refuse these fields. For example, the paths came with Slurm 24.05.
_NEWER_FIELDS = {"out": "StdOut", "err": "StdErr", "restarts": "Restarts", "sluid": "SLUID"}
_refused_fields: set[str] = set()


def accounted_rows(slurm_id: str, cluster: str) -> list[JobRow]:
    """The accounting database's rows for a job, a task, or all the tasks of an array."""
    rows = _ask(slurm_id, cluster)
    array_id, _, task = slurm_id.partition("_")
    if task and not rows:  # A task that never started is found only through its array's id.
        rows = [row for row in _ask(array_id, cluster) if row.id == slurm_id]
    return commands.one_row_per_job(rows)


def _ask(slurm_id: str, cluster: str) -> list[JobRow]:
    """Run `sacct`, and run it again without any field that this release refuses."""
    newer = {key: name for key, name in _NEWER_FIELDS.items() if name not in _refused_fields}
    fields = _FIELDS | newer
    options = ["--noheader", "--allocations", "--parsable2", f"--delimiter={FIELD_END}"]
    options += [f"--format={','.join(fields.values())}", f"--jobs={slurm_id}"]
    try:
        listing = commands.run("sacct", cluster, *options, *([] if cluster else ["--federation"]))
    except CommandFailed as error:
        refused = {name for name in newer.values() if f'requested: "{name}"' in str(error)}
        if not refused:
            raise
        _refused_fields.update(refused)
        return _ask(slurm_id, cluster)
    lines = (line.split(FIELD_END) for line in listing.split("\n"))
    whole = (dict(zip(fields, line, strict=True)) for line in lines if len(line) == len(fields))
    return [row for values in whole for row in _rows_of(values)]


def _rows_of(values: dict[str, str]) -> list[JobRow]:
    """The rows for one line of `sacct`.

    A single line, such as `12_[3-9%2]`, stands for all the tasks of an array that never started.
    """
    row = JobRow(**values)
    first_node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", row.nodes).partition(",")[0]
    row = row._replace(
        state=row.state.partition(" ")[0],  # sacct gives such states as "CANCELLED by 1000".
        restarts=row.restarts or "0",
        # The batch script runs on the first node.
        host="" if row.nodes == "None assigned" else first_node,
    )
    row = commands.without_placeholders(row)
    if tasks := re.fullmatch(r"(\d+)_\[([\d,:-]+)(?:%\d+)?\]", row.id):
        return [row._replace(id=f"{tasks[1]}_{task}") for task in names.task_numbers(tasks[2])]
    is_a_job = re.fullmatch(r"\d+(_\d+|\+0)?", row.id)
    return [row._replace(id=row.id.removesuffix("+0"))] if is_a_job else []
