"""Runs Slurm's own programs, and reads what they say of jobs."""

import contextlib
import os
import re
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from ..._store.errors import ConsoleLogError

_PATIENCE_SECONDS = 90
_FIELD_END, _ROW_END = "\x1f", "\x1e"  # Names and paths may hold any printable character.
# A user's defaults would filter or reshape the answers.
_PREFERENCES = ("SQUEUE_", "SCANCEL_", "SACCT_")


class Refused(ConsoleLogError):
    """One of Slurm's programs failed, or is not there."""


class Row(NamedTuple):
    """One job or array task. The order is that of `_QUEUE_FIELDS`."""

    id: str  # "1234", or "1234_5" for a task.
    number: str = ""  # A task gets one of its own when it starts.
    state: str = "PENDING"
    reason: str = ""
    status: str = "0"  # As `wait` gives it, or "CODE:SIGNAL".
    restarts: str = "0"
    submitted: str = ""  # Seconds since the epoch. A requeue renews it.
    started: str = ""
    ended: str = ""
    limit: str = ""
    dependency: str = ""
    cluster: str = ""
    nodes: str = ""
    host: str = ""  # Where its script runs.
    user: str = ""
    uid: str = ""
    is_batch: str = "1"
    name: str = ""
    folder: str = ""
    out: str = ""  # A pattern, with such as %j left in. Empty for the default.
    err: str = ""  # Empty where it goes to `out`.

    @property
    def task(self) -> str:
        return self.id.partition("_")[2]

    @property
    def base(self) -> str:
        """The array's id, for a task."""
        return self.id.partition("_")[0]

    def continues(self, old: "Row") -> bool:
        """Numbers go round, and two clusters may share a home folder."""
        is_same_run = self.submitted == old.submitted or self.restarts != "0"
        is_same_owner = (self.cluster, self.uid) == (old.cluster, old.uid)
        return not old.submitted or (is_same_owner and is_same_run)


_QUEUE_FIELDS = (
    *("JobArrayID", "JobID", "State", "Reason", "exit_code", "RestartCnt", "SubmitTime"),
    *("StartTime", "EndTime", "TimeLimit", "Dependency", "Cluster", "NodeList", "BatchHost"),
    *("UserName", "UserID", "BatchFlag", "Name", "WorkDir", "STDOUT", "STDERR"),
)
_ACCOUNT_FIELDS = {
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


def seconds(text: str) -> float | None:
    """Slurm has several words for no time at all."""
    return float(text) if text.isdecimal() else None


def list_queue(selection: str, cluster: str) -> str:
    """What the controller has of some jobs or users, finished ones included, for `rows_in`."""
    layout = ",".join(f"{field}:{_FIELD_END}" for field in _QUEUE_FIELDS) + _ROW_END
    everything = ("--noheader", "--all", "--array", "--states=all")
    try:
        return _run("squeue", cluster, *everything, selection, f"--Format={layout}")
    except Refused as error:
        if "Invalid job id" not in str(error):  # Of several ids, it says nothing.
            raise
        return ""


def rows_in(listing: str, slurm_id: str | None = None) -> list[Row]:
    """With an id, only that job or that array's tasks. They come in the order of their tasks."""
    start = r"\d+(?:_\d+)?" if slurm_id is None else rf"{re.escape(slurm_id)}(?:_\d+)?"
    rows = []
    # The first part of a heterogeneous job is the one that runs its script.
    for found in re.finditer(f"\n({start})(?:\\+0)?{_FIELD_END}([^{_ROW_END}]*)", f"\n{listing}"):
        fields = [found[1], *found[2].split(_FIELD_END)[:-1]]
        if len(fields) == len(Row._fields):
            rows.append(_without_placeholders(Row(*fields)))
    return sorted(rows, key=lambda row: int(row.task or 0))


def _without_placeholders(row: Row) -> Row:
    """For the default file, `squeue` makes up a name that is wrong for a task."""
    is_default = re.fullmatch(rf"{re.escape(row.folder)}/+slurm-{row.number}\.out", row.out)
    return row._replace(
        host="" if row.host == "n/a" else row.host,
        out="" if is_default else row.out,
        err="" if row.err == row.out else row.err,
    )


def accounted(slurm_id: str, cluster: str) -> list[Row]:
    """What the accounting database has of a job. It knows nothing of its files."""
    layout = f"--format={','.join(_ACCOUNT_FIELDS.values())}"
    plain = ("--noheader", "--allocations", "--parsable2", f"--delimiter={_FIELD_END}")
    rows = []
    for line in _run("sacct", cluster, *plain, layout, f"--jobs={slurm_id}").splitlines():
        fields = dict(zip(_ACCOUNT_FIELDS, line.split(_FIELD_END), strict=False))
        if len(fields) == len(_ACCOUNT_FIELDS) and re.fullmatch(r"\d+(_\d+|\+0)?", fields["id"]):
            # It says "CANCELLED by 1000".
            tidy = {"id": fields["id"].removesuffix("+0"), "state": fields["state"].split()[0]}
            rows.append(Row(**fields | tidy))
    return sorted(rows, key=lambda row: int(row.task or 0))


def cancel(slurm_id: str, cluster: str) -> None:
    _run("scancel", cluster, slurm_id)


def partitions() -> list[str]:
    return _run("sinfo", "", "--noheader", "--format=%R").split()


def submit(words: list[str], script: bytes, cwd: str, env: Mapping[str, str]) -> tuple[str, str]:
    """Returns the job's id, and the cluster's name if it is not this machine's own."""
    try:
        sbatch = subprocess.Popen(
            ["sbatch", "--parsable", *words],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise _cannot_run("sbatch", error) from None
    said = ""
    assert sbatch.stdin
    assert sbatch.stdout
    with sbatch:
        with contextlib.suppress(BrokenPipeError), sbatch.stdin:
            sbatch.stdin.write(script)
        for line in map(os.fsdecode, sbatch.stdout):
            if answer := re.fullmatch(r"(\d+)(?:;(\S+))?\n", line):
                sbatch.terminate()  # Under --wait it would stay until the job's end.
                return answer[1], answer[2] or ""
            said += line
    if sbatch.returncode == 0:
        raise Refused(
            f"sbatch gave no job id. {_gist(said)} If a script has --quiet, it was submitted all "
            "the same: check `squeue --me`."
        )
    raise Refused(f"Slurm refused the job: {_gist(said)}")


def _run(program: str, cluster: str, *words: str) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith(_PREFERENCES)}
    try:
        done = subprocess.run(
            [program, *([f"--clusters={cluster}"] if cluster else []), *words],
            env=env | {"SLURM_TIME_FORMAT": "%s"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        )
    except OSError as error:
        raise _cannot_run(program, error) from None
    except subprocess.TimeoutExpired:
        raise Refused(f"{program} gave no answer in {_PATIENCE_SECONDS} s.") from None
    if done.returncode:
        raise Refused(f"{program} failed: {_gist(os.fsdecode(done.stderr))}")
    return os.fsdecode(done.stdout)


def _cannot_run(program: str, error: OSError) -> Refused:
    return Refused(
        f"Cannot run {program} ({error.strerror}). Use a machine that has Slurm's commands on its "
        "PATH, such as a login node."
    )


def _gist(said: str) -> str:
    """Slurm's own reasons, on one line."""
    bare = re.sub(r"(?m)^\w+: (error: |fatal: )?", "", said)
    lines = (line.strip(" .") for line in bare.splitlines())
    reasons = [line for line in dict.fromkeys(lines) if line and not line.startswith("Try ")]
    joined = re.sub(r"\n(?=[a-z])", " ", "\n".join(reasons)).replace("\n", "; ")  # It wraps some.
    return f"{joined[-600:] or 'it gave no reason'}."
