"""Notes in a record where its run came from: the command, folder, Python, git commit and rank."""

import math
import os
import re
from collections.abc import Mapping

from .._store.struct import Struct, field
from . import git
from .journal import Journal
from .mask import Masker, hide_secrets
from .mask_command import mask_command
from .options import LogOptions

_SLURM_STEP_VARIABLES = ("SLURM_JOB_ID", "SLURM_STEP_ID")
_TORCHRUN_VARIABLES = (
    "MASTER_ADDR",
    "MASTER_PORT",
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
)


class Origin(Struct):
    """What a run executes, in which folder, and with which environment."""

    command: list[str] | None = None
    cwd: str | None = None
    python: str | None = None
    environ: Mapping[str, str] = field(default_factory=dict)
    # True if the run began a while ago, so that the folder may be at another commit by now.
    is_past: bool = False

    def record_fields(self, options: LogOptions, masker: Masker) -> dict[str, object]:
        """All that a record keeps of this, apart from the git commit."""
        # A kernel's command may set `notify`, whose URLs stay out of the record in any case.
        words = [hide_secrets(word, options.notify) for word in self.command or ()]
        rank, launch = rank_and_launch(self.environ)
        return {
            "command": mask_command(words, masker if options.mask_secrets else None) or None,
            "cwd": self.cwd,
            "python": self.python,
            "rank": rank,
            "launch": launch,
        }


class OriginNotes:
    """Puts an `Origin` in a record: the git commit when git answers, and the rest at once."""

    def __init__(self, journal: Journal, origin: Origin) -> None:
        self._journal = journal
        journal.update(**origin.record_fields(journal.options, journal.masker))
        cwd = origin.cwd
        self._commit = None
        if cwd and not origin.is_past:
            self._commit = git.GitQuery(lambda: git.head_commit(cwd))

    @property
    def is_complete(self) -> bool:
        return self._commit is None

    def tick(self) -> float:
        """Note the commit if git has answered. Returns how long the caller may sleep."""
        self._note_commit(0)
        return math.inf if self.is_complete else git.POLL_SECONDS

    def wait_briefly(self) -> None:
        """Wait for git, but only in the run's first moments. If git is slower, nobody waits."""
        self._note_commit(git.GRACE_SECONDS)

    def wait(self) -> None:
        """Wait until git has answered or timed out."""
        self._note_commit(git.GIT_SECONDS)

    def _note_commit(self, within: float) -> None:
        if self._commit and self._commit.has_answered(within):
            if self._commit.answer:
                self._journal.update(git_commit=self._commit.answer)
            self._commit = None


def rank_and_launch(environ: Mapping[str, str]) -> tuple[int | None, str | None]:
    """A process's rank in a distributed launch, and a key that all ranks of that launch share.

    torchrun's variables come before Slurm's, since srun may start one torchrun on each node.
    """
    step = [environ.get(name, "") for name in _SLURM_STEP_VARIABLES]
    if (rank := _parse_rank(environ.get("RANK"))) is not None:
        shared = [*step, *(environ.get(name, "") for name in _TORCHRUN_VARIABLES)]
        if environ.get("WORLD_SIZE") == environ.get("LOCAL_WORLD_SIZE"):
            # By default the other variables are the same at every launch. But torchrun makes a new
            # folder for each, and on a single node all ranks share that folder.
            ranks_folder = os.path.dirname(environ.get("TORCHELASTIC_ERROR_FILE", ""))
            shared.append(os.path.dirname(ranks_folder))
        return rank, " ".join(filter(None, shared)) or None
    rank = _parse_rank(environ.get("SLURM_PROCID"))
    tasks = environ.get("SLURM_STEP_NUM_TASKS") or environ.get("SLURM_NTASKS")
    # A lone Slurm task, such as one that runs a Jupyter server, is no distributed launch.
    if rank is None or (rank == 0 and tasks in (None, "1")):
        return None, None
    return rank, " ".join(step) if all(step) else None


def _parse_rank(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,9}", text) else None
