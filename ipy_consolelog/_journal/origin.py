"""Notes in a record what its run was: the command, folder, Python, git commit and rank."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from . import git
from .journal import Journal
from .mask_command import mask_command

_STEP = ("SLURM_JOB_ID", "SLURM_STEP_ID")
_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT")


@dataclass(frozen=True)
class Origin:
    command: list[str] | None = None
    cwd: str | None = None
    python: str | None = None
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    is_past: bool = False  # It began a while ago, so the folder's commit may be another by now.


class OriginNotes:
    """All but the commit is noted at once."""

    def __init__(self, journal: Journal, origin: Origin) -> None:
        self._journal = journal
        masker = journal.masker if journal.options.mask_secrets else None
        command = mask_command(origin.command, masker) if origin.command else None
        rank, launch = rank_and_launch(origin.environ)
        cwd = origin.cwd
        journal.update(command=command, cwd=cwd, python=origin.python, rank=rank, launch=launch)
        self._commit = None
        if cwd and not origin.is_past:
            self._commit = git.GitQuery(lambda: git.head_commit(cwd))

    @property
    def is_complete(self) -> bool:
        return self._commit is None

    def tick(self) -> float:
        """Returns how long the caller may sleep."""
        self._note_commit(0)
        return math.inf if self.is_complete else git.POLL_SECONDS

    def wait_briefly(self) -> None:
        """Only in a run's first moments. Later, git is slow, and nobody should wait for it."""
        self._note_commit(git.GRACE_SECONDS)

    def wait(self) -> None:
        self._note_commit(git.GIT_SECONDS)

    def _note_commit(self, within: float) -> None:
        if self._commit and self._commit.is_settled(within):
            if self._commit.answer:
                self._journal.update(git_commit=self._commit.answer)
            self._commit = None


def rank_and_launch(environ: Mapping[str, str]) -> tuple[int | None, str | None]:
    """torchrun's come first, since srun may start one torchrun on each node."""
    step = [environ.get(name, "") for name in _STEP]
    if (rank := _number(environ.get("RANK"))) is not None:
        shared = [*step, *(environ.get(name, "") for name in _RENDEZVOUS)]
        if environ.get("WORLD_SIZE") == environ.get("LOCAL_WORLD_SIZE"):
            # By default the rest is the same at every launch, but a node's folder is made anew.
            ranks_folder = os.path.dirname(environ.get("TORCHELASTIC_ERROR_FILE", ""))
            shared.append(os.path.dirname(ranks_folder))
        return rank, " ".join(filter(None, shared)) or None
    rank = _number(environ.get("SLURM_PROCID"))
    tasks = environ.get("SLURM_STEP_NUM_TASKS") or environ.get("SLURM_NTASKS")
    if rank is None or (rank == 0 and tasks in (None, "1")):  # As under a Jupyter server's job.
        return None, None
    return rank, " ".join(step) if all(step) else None


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,9}", text) else None
