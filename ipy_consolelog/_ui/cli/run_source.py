"""Where a command finds its runs: in this user's state folder, or on a Jupyter server."""

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from ..._store.queries.listing import Filters


@dataclass(frozen=True)
class RunOutcome:
    """What commands decide by, and say, as a run ends. A server sends it as JSON."""

    id: str
    type: str  # "job" or "session".
    runs_cells: bool  # It is a kernel or a terminal shell.
    message: str
    finished: bool
    has_ended: bool  # The run is over, although a failing disk may have yet to take its last lines.
    is_lost: bool
    is_stop_refused: bool
    has_process_ended: bool  # The run is lost, but its own process is known to be gone.
    exit_code: int  # As a shell would give it. It is 0 only if the run has succeeded.
    ending: str  # How the run ended, if it has.
    notes_after_log: list[str]
    is_pending: bool = False


@dataclass(frozen=True)
class KernelWork:
    """How a kernel's cells and its notebook's file stand. A server sends it as JSON."""

    log_id: str
    kernel_id: str | None
    notebook: str | None  # Its real path, where the kernel is.
    is_working: (
        bool  # A cell is running or queued. The fields below `wants_input` then mean nothing.
    )
    wants_input: bool
    has_failed: bool
    ending: str  # How the latest cells ended.
    lacks: str = ""  # What the file lacks. It is empty if the file holds the outputs.
    reason: str = ""  # Why it lacks that and what to do, if that is known.
    may_change: bool = False  # The file may be in the middle of being saved.
    # The rest are from the notebook's `SavingState`.
    save_requests_taken: int = 0
    save_attempts: int = 0
    has_client: bool = False
    has_autosave: bool = False


class RunSource(ABC):
    """What `list`, `status`, `logs`, `wait` and `stop` ask about runs, wherever those are."""

    poll_seconds: float  # The shortest pause between two looks at a run that has not changed.
    slowest_poll_seconds: float

    @abstractmethod
    def listing(self, filters: Filters, limit: int | None, *, as_json: bool) -> str:
        """What `list` prints. A table with no rows is empty."""

    @abstractmethod
    def resolve(self, name: str | None, notebook: str | None = None) -> str:
        """The id of the run that the arguments name."""

    @abstractmethod
    def newest_id(self) -> str:
        """The id of the newest run that has a log."""

    @abstractmethod
    def status(self, log_id: str, *, as_json: bool) -> str:
        """What `status` prints."""

    @abstractmethod
    def outcome(self, log_id: str) -> RunOutcome: ...

    @abstractmethod
    def ask_to_stop(self, job_id: str) -> RunOutcome:
        """Returns the outcome from before the request. A session is left alone."""

    @abstractmethod
    def kernel_work(self, log_id: str, notebook: str | None) -> KernelWork:
        """Look at this session or, given a notebook, at whichever of its sessions worked last."""

    @abstractmethod
    def ask_for_save(self, work: KernelWork) -> None:
        """Ask the notebook's server to have the file saved, and return at once."""

    def runs_this_command(self, log_id: str) -> bool:
        """Whether the run is this very process, or started it."""
        return False

    def check_wait(self, log_id: str) -> None:
        """Raise if the run cannot start for as long as this process waits for it."""
        return

    def retrying(self, say: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
        """Within this, a lost connection is waited out, and `say` is told of it."""
        return contextlib.nullcontext()

    def wait_for(
        self, log_id: str, is_done: Callable[[RunOutcome], bool], deadline: float = math.inf
    ) -> RunOutcome:
        """Look until `is_done` accepts the outcome, or until that `time.monotonic()`."""
        started = time.monotonic()
        while not is_done(outcome := self.outcome(log_id)) and time.monotonic() < deadline:
            self.pause(started)
        return outcome

    def pause(self, started: float, at_least: float = 0.0) -> None:
        """Sleep between two looks. The longer a wait has lasted, the less often it looks."""
        waited = time.monotonic() - started
        time.sleep(max(at_least, self.poll_seconds, min(waited / 100, self.slowest_poll_seconds)))
