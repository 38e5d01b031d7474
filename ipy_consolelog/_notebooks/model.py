"""The frozen values that the planner takes and gives. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from .._store.outputs.values import CellReport, Execution


class WidgetForm(Enum):
    """How a cell holds the widgets among its outputs."""

    LIVE = auto()  # As the outputs that name their models, which a page draws.
    STATIC = auto()  # As ordinary outputs, which need no kernel.


class Overlap(Enum):
    """How the outputs in a cell compare with those of an execution."""

    WHOLE = auto()  # The cell has them all, and the execution count.
    WHOLE_BUT_LIVE = auto()  # The same, but it names widgets that cannot be drawn there.
    WHOLE_BUT_STATIC = auto()  # The same, but it has static outputs for widgets that can be.
    LACKS_ONLY_KERNEL_ERROR = auto()  # It lacks only the error that says why the kernel ended.
    RECOVERABLE = auto()  # It holds nothing but part of this execution, or of an earlier kept one.
    OTHER = auto()  # It holds something that was never kept.
    OTHER_AND_KEPT_HAS_GAPS = auto()  # It holds something else, maybe what the kept outputs lack.
    OTHER_AND_KEPT_IS_DAMAGED = auto()  # The same, where they lack it because of damage.


@dataclass(frozen=True)
class Cell:
    """A code cell of the notebook, as it is now."""

    id: str | None  # A file's cells may have no id, or share one.
    source_hashes: tuple[str, ...]  # A checksum for each way that a client may send its source.
    count: int | None = None
    is_empty: bool = True  # It has no outputs.
    has_widget_state: bool = False  # Its notebook has `metadata.widgets`, to draw widgets from.
    # By request, for each execution that the cell has been compared with.
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)
    # Only a page knows the rest.
    receiving: str | None = None  # A request that the page sent, and has missed no message of.
    filled_from: str | None = None  # A request whose messages Jupyter itself put into the cell.
    following: str | None = None  # A request that the page has restored, and wants the rest of.
    wants_offer: bool = False  # The user has asked to see or accept the cell's offer.
    draws_widgets: bool = False  # The page can draw live widgets in it from their kept state.


@dataclass(frozen=True)
class KernelSession:
    """One recording of one of the notebook's kernels."""

    id: str
    executions: tuple[Execution, ...]
    kernel_id: str | None = None
    created: float = 0.0
    ended: float | None = None
    kernels_ago: int = 0  # This is 0 for the notebook's present kernel, and 1 for the one before.
    lacks_executions: bool = False  # Its index is damaged, or could not be written.


@dataclass(frozen=True)
class Situation:
    """All that the planner knows."""

    cells: tuple[Cell, ...]  # In the notebook's order.
    sessions: tuple[KernelSession, ...]  # The oldest first.
    now: float
    reports: Mapping[str, CellReport] = field(default_factory=dict)  # By cell id.
    # Pages have reported these for other notebooks. A copy has the same ids and maybe kernel.
    foreign_requests: frozenset[str] = frozenset()
    # By request, when its outputs last changed, if that may be after they were saved or cleared.
    changed_at: Mapping[str, float] = field(default_factory=dict)
    written_requests: frozenset[str] = frozenset()  # The server has once saved these whole.
    asking_request: str | None = None  # This request is itself running `%consolelog restore`.


class Policy(Enum):
    """How much may be restored without asking the user."""

    OFFER_ONLY = auto()  # A page, with `auto_restore` off.
    WHEN_CERTAIN = auto()  # A page, or the server while there is no page.
    WITH_CONSENT = auto()  # The user has named this notebook to `restore`.


class Action(Enum):
    """What to do with a cell."""

    LEAVE = auto()  # Nothing.
    WATCH = auto()  # Change no output, but show how far its request has come.
    COMPARE = auto()  # Compare its outputs with the execution's, and plan again.
    KEEP = auto()  # It already has everything.
    RESTORE = auto()  # Replace its outputs with the execution's.
    UPDATE = auto()  # Add what the execution has shown since it was restored.
    OFFER = auto()  # Replace its outputs only if the user agrees.


class Reason(Enum):
    """Why an action was chosen."""

    # There is no execution to restore.
    NEVER_RAN = auto()
    AMBIGUOUS = auto()  # One of several cells with this source ran.
    QUEUED = auto()
    DROPPED = auto()  # Its request was lost, or was still queued when the kernel ended.
    RAN_UNRECORDED = auto()
    SKIPPED = auto()
    # There is one, but the cell does not need it.
    RECEIVED_LIVE = auto()
    SETTLED = auto()  # Its outputs were saved, cleared or dismissed.
    WHOLE = auto()
    # The cell needs it.
    NOT_COMPARED = auto()
    MISSED = auto()
    FOLLOWING = auto()
    # Restoring could harm the notebook, or mislead, whoever asks.
    EDITED = auto()
    NOT_REACHED = auto()  # A later session ended, or is still running, above this cell.
    OTHER_OUTPUTS = auto()
    KEPT_WITH_GAPS = auto()
    KEPT_DAMAGED = auto()
    # Restoring needs the user's consent.
    CLEARED_THEN_CHANGED = auto()
    UNREPORTED = auto()
    ONLY_SOURCE_MATCHES = auto()
    EARLIER_KERNEL = auto()
    AUTO_RESTORE_OFF = auto()


@dataclass(frozen=True)
class CellHistory:
    """The executions that came from one cell."""

    executions: tuple[Execution, ...] = ()  # The oldest first.
    may_have_run_since: bool = False  # A later execution came from this cell or from one like it.
    is_unreached: bool = False  # A later session has an unfinished execution above this cell.


@dataclass(frozen=True)
class Decision:
    """What to do with one cell, and why."""

    action: Action
    reason: Reason
    execution: Execution | None = None
    awaited_request: str | None = None  # With no execution, this is the request that never began.
    history: CellHistory = CellHistory()


@dataclass(frozen=True)
class Plan:
    """The planner's answer."""

    decisions: tuple[Decision, ...]  # One for each cell, in order.
    unmatched_executions: tuple[Execution, ...]  # These came from no cell that the notebook has.
