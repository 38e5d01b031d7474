"""The frozen values that describe kept executions and pages' reports of them. No I/O."""

from dataclasses import dataclass
from enum import Enum


class ExecutionState(str, Enum):
    """How far an execution has come. The values are those of the stored index."""

    RUNNING = "running"
    OK = "ok"
    ERROR = "error"
    SKIPPED = "skipped"  # The kernel aborted the request, because an earlier one had failed.
    DIED = "died"
    STOPPED = "stopped"  # The kernel was shut down or restarted while the cell ran.
    UNKNOWN = "unknown"

    @classmethod
    def _missing_(cls, value: object) -> "ExecutionState":
        """A later release may store a state that this one lacks."""
        return cls.UNKNOWN


@dataclass(frozen=True)
class InputPrompt:
    """What an execution asks while it waits in `input()` or `getpass()`."""

    text: str
    password: bool


@dataclass(frozen=True)
class Execution:
    """One run of one cell, as its session's index describes it."""

    log_id: str
    number: int  # Executions are numbered within their session, from 1.
    request: str  # The `msg_id` of its `execute_request`.
    cell: str | None  # The cell's id, if the client sent one.
    hash: str  # The checksum of the source, before masking.
    source: str | None  # The masked source, or None if `record_input` was off.
    count: int | None  # The execution count, or None if it was skipped.
    started: float
    folder: str = ""  # Where its outputs are kept.
    state: ExecutionState = ExecutionState.RUNNING
    ended: float | None = None
    message: str | None = None  # Why it died or was stopped, or why its end is unknown.
    prompt: InputPrompt | None = None
    has_outputs: bool = False  # This is set only when it ends.
    changed_late: bool = False  # After its end, a thread printed or its display was updated.
    shows_widgets: bool = False  # It has shown a widget whose model was kept.
    gone: str | None = None  # Why its outputs were deleted.

    @property
    def was_cut_short(self) -> bool:
        """Whether its kernel ended while it ran."""
        return self.state in (ExecutionState.DIED, ExecutionState.STOPPED)

    @property
    def ran_to_its_end(self) -> bool:
        return self.state in (ExecutionState.OK, ExecutionState.ERROR)


class ReportState(str, Enum):
    """What a page last did about a cell's request. The values are those that are stored."""

    QUEUED = "queued"  # The page sent the request.
    PARTLY_SAVED = "partly saved"  # The page saved the notebook before it had all the outputs.
    SAVED = "saved"
    CLEARED = "cleared"
    DISMISSED = "dismissed"  # The user declined an offer, or undid a restore.

    @property
    def is_settled(self) -> bool:
        """Whether the user has had the outputs, so that their absence is the user's choice."""
        return self in (ReportState.SAVED, ReportState.CLEARED, ReportState.DISMISSED)


@dataclass(frozen=True)
class CellReport:
    """What pages have reported of one cell: its latest request, and what became of the outputs."""

    request: str | None = None
    hash: str | None = None  # The checksum of the source that was sent.
    kernel: str | None = None
    sent: float = 0.0  # When the server heard of the request.
    state: ReportState = ReportState.QUEUED
    since: float = 0.0  # When the server heard of that state.
