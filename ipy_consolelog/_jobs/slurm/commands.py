"""Runs Slurm's programs, and parses what they say about jobs."""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..._store.errors import ConsoleLogError

_TIMEOUT_SECONDS = 90
# These are control characters, since names and paths may contain any printable one.
FIELD_END, _ROW_END = "\x1f", "\x1e"
# Variables with these prefixes are a user's defaults, which would filter or reshape the output.
_PREFERENCES = ("SQUEUE_", "SCANCEL_", "SACCT_")
# In a federation, the higher bits of a job's number name the cluster that it was submitted to.
_FIRST_FEDERATED_NUMBER = 1 << 26
REVOKED = "REVOKED"  # The state of a cluster's copy of a job that another cluster has started.
SLUID_RELEASE = (25, 11)


class CommandFailed(ConsoleLogError):
    """One of Slurm's programs failed, or could not be run."""


class JobRow(NamedTuple):
    """What Slurm says about one job or array task, as text.

    The fields are in the order of `_QUEUE_FIELDS`. Their names are stored in records.
    """

    id: str  # "1234", or "1234_5" for a task.
    number: str = ""  # The job's number. A task gets a number of its own when it starts.
    state: str = "PENDING"
    reason: str = ""
    # The exit status, as `wait` gives it or as "CODE:SIGNAL". Empty if Slurm has none.
    status: str = "0"
    restarts: str = "0"
    submitted: str = ""  # In seconds since the epoch. A requeue resets this time.
    started: str = ""
    ended: str = ""
    limit: str = ""
    dependency: str = ""
    cluster: str = ""
    nodes: str = ""
    host: str = ""  # The node that runs the batch script.
    user: str = ""
    uid: str = ""
    is_batch: str = "1"
    name: str = ""
    folder: str = ""
    out: str = ""  # The pattern for stdout's file, such as "%j.out". Empty for the default.
    err: str = ""  # The pattern for stderr's file. Empty if stderr goes to `out`.
    sluid: str = ""  # The unique id of this attempt. Slurm 25.11 added it.

    @property
    def task(self) -> str:
        """The task's index in its array, or "" for a job that is no task."""
        return self.id.partition("_")[2]

    @property
    def array_id(self) -> str:
        """The id of a task's array. For any other job, this is its own id."""
        return self.id.partition("_")[0]

    def as_submitted(self, task: str) -> "JobRow":
        """The row that another task of the same array had before it started."""
        unstarted = {"state": "PENDING", "restarts": "0", "host": "", "nodes": "", "sluid": ""}
        return self._replace(id=f"{self.array_id}_{task}", number=self.array_id, **unstarted)

    def continues(self, old: "JobRow") -> bool:
        """Whether this row is about the same job as an older row with the same id.

        Slurm reuses job numbers, and two clusters may share a home folder.
        """
        if self.array_id.isdecimal() and int(self.array_id) >= _FIRST_FEDERATED_NUMBER:
            # Each cluster of a federation has its own copy of the job, so only the owner is
            # compared.
            return self.uid == old.uid
        is_same_submission = self.submitted == old.submitted or self.restarts != "0"
        is_same_owner = (self.cluster, self.uid) == (old.cluster, old.uid)
        return not old.submitted or (is_same_owner and is_same_submission)


_QUEUE_FIELDS = (
    *("JobArrayID", "JobID", "State", "Reason", "exit_code", "RestartCnt", "SubmitTime"),
    *("StartTime", "EndTime", "TimeLimit", "Dependency", "Cluster", "NodeList", "BatchHost"),
    *("UserName", "UserID", "BatchFlag", "Name", "WorkDir", "STDOUT", "STDERR"),
)


def seconds(text: str) -> float | None:
    """A time field as a number. None for any of Slurm's words for "no time", such as N/A."""
    return float(text) if text.isdecimal() else None


def is_at_least(release: tuple[int, int]) -> bool:
    """Whether Slurm is that release or a later one. True if it does not give its version."""
    try:
        return _installed_release() >= release
    except CommandFailed:
        return True


@functools.cache
def _installed_release() -> tuple[int, int]:
    if not (found := re.search(r"(\d+)\.(\d+)\.\d", run("squeue", "", "--version"))):
        raise CommandFailed("squeue gave no version.")
    return int(found[1]), int(found[2])


def list_queue(selection: str, cluster: str) -> str:
    """`squeue`'s listing of one job or one user's jobs, even ended ones. `rows_in` parses it."""
    fields = (*_QUEUE_FIELDS, "SLUID") if is_at_least(SLUID_RELEASE) else _QUEUE_FIELDS
    layout = ",".join(f"{field}:{FIELD_END}" for field in fields) + _ROW_END
    # Without --sibling, a federation shows only the first cluster's copy, even if it is revoked.
    everything = ("--noheader", "--all", "--array", "--states=all", "--sibling")
    try:
        return run("squeue", cluster, *everything, selection, f"--Format={layout}")
    except CommandFailed as error:
        if "Invalid job id" not in str(error):
            raise
        return ""


def rows_in(listing: str) -> list[JobRow]:
    """Parse a listing into one row for each job, with an array's tasks in order."""
    rows = []
    # The first part of a heterogeneous job is the one that runs its script.
    pattern = rf"\n(\d+(?:_\d+)?)(?:\+0)?{FIELD_END}([^{_ROW_END}]*)"
    for found in re.finditer(pattern, f"\n{listing}"):
        fields = [found[1], *found[2].split(FIELD_END)[:-1]]
        if len(_QUEUE_FIELDS) <= len(fields) <= len(JobRow._fields):
            rows.append(without_placeholders(JobRow(*fields)))
    return one_row_per_job(rows)


def one_row_per_job(rows: Iterable[JobRow]) -> list[JobRow]:
    """Keep the most advanced of a federation's copies of each job, and sort tasks by index."""
    ranked = sorted(rows, key=lambda row: (row.state != REVOKED, row.state != "PENDING"))
    return sorted({row.id: row for row in ranked}.values(), key=lambda row: int(row.task or 0))


def without_placeholders(row: JobRow) -> JobRow:
    """The row with "" for the default output file, for no error file and for no host.

    Each release has its own placeholders for those. Slurm 22.05 even gives a wrong default file
    name for a task.
    """
    default_names = (f"slurm-{row.number}.out", "slurm-%A_%a.out" if row.task else "slurm-%j.out")
    is_default = row.out == "(null)" or any(
        re.fullmatch(f"{re.escape(row.folder)}/+{re.escape(name)}", row.out)
        for name in default_names
    )
    return row._replace(
        host="" if row.host == "n/a" else row.host,
        out="" if is_default else row.out,
        err="" if row.err in (row.out, "(null)", "N/A") else row.err,
        # Until a task starts, Slurm gives it the SLUID of its array.
        sluid=row.sluid if row.nodes else "",
    )


def cancel(slurm_id: str, cluster: str) -> None:
    run("scancel", cluster, slurm_id)


def partitions() -> list[str]:
    return run("sinfo", "", "--noheader", "--format=%R").split()


def submit(words: list[str], script: bytes, cwd: str, env: Mapping[str, str]) -> tuple[str, str]:
    """Run `sbatch`. Returns the job's id, and its cluster's name if that is not the default."""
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
    output = ""
    assert sbatch.stdin
    assert sbatch.stdout
    with sbatch:
        with contextlib.suppress(BrokenPipeError), sbatch.stdin:
            sbatch.stdin.write(script)
        for line in map(os.fsdecode, sbatch.stdout):
            if answer := re.fullmatch(r"(\d+)(?:;(\S+))?\n", line):
                sbatch.terminate()  # With --wait, sbatch would stay until the job's end.
                return answer[1], answer[2] or ""
            output += line
    if sbatch.returncode == 0:
        raise CommandFailed(
            f"sbatch gave no job id. {_summarize_error(output)} If a script has --quiet, "
            "it was submitted all the same: check `squeue --me`."
        )
    raise CommandFailed(f"Slurm refused the job: {_summarize_error(output)}")


def run(program: str, cluster: str, *words: str) -> str:
    """Run a Slurm program and return its output.

    Times are given as seconds since the epoch, and lists of tasks are not truncated.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith(_PREFERENCES)}
    try:
        done = subprocess.run(
            [program, *([f"--clusters={cluster}"] if cluster else []), *words],
            env=env | {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise _cannot_run(program, error) from None
    except subprocess.TimeoutExpired:
        raise CommandFailed(f"{program} gave no answer in {_TIMEOUT_SECONDS} s.") from None
    if done.returncode:
        raise CommandFailed(f"{program} failed: {_summarize_error(os.fsdecode(done.stderr))}")
    return os.fsdecode(done.stdout)


def _cannot_run(program: str, error: OSError) -> CommandFailed:
    return CommandFailed(
        f"Cannot run {program} ({error.strerror}). Use a machine that has Slurm's commands on its "
        "PATH, such as a login node."
    )


def _summarize_error(output: str) -> str:
    """The reasons in a Slurm program's error output, on one line."""
    bare = re.sub(r"(?m)^\w+: (error: |fatal: )?", "", output)
    lines = (line.strip(" .") for line in bare.splitlines())
    reasons = [line for line in dict.fromkeys(lines) if line and not line.startswith("Try ")]
    # Slurm wraps some messages, so a line that starts in lower case continues the one before.
    joined = re.sub(r"\n(?=[a-z])", " ", "\n".join(reasons)).replace("\n", "; ")
    return f"{joined[-600:] or 'it gave no reason'}."
