"""All that a session and its recorder say to each other. No I/O."""

from __future__ import annotations

from .._journal.messages import Message
from .._journal.options import LogOptions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

SETUP_VARIABLE = "IPY_CONSOLELOG_RECORDER_SETUP"


class NewLog(Message):
    """Where a log goes, and whose it is."""

    id: str
    path: str
    runner: str
    name: str
    pid: int
    process: str
    kernel_id: str | None
    start_fields: dict[str, str | None]
    options: LogOptions
    encoding: str  # Of what the descriptors carry.


class Setup(Message):
    """What a recorder starts from. Its stdin is the channel, and its stdout takes replies."""

    log: NewLog
    ptys: dict[str, str]
    kernel_reads_descriptors: bool
    store: list[int] | None = None  # The descriptors of a `DescriptorStore`.


class Reply(Message):
    """With neither field, it only says that the recorder is alive."""

    barrier: int = 0
    notice: str = ""


class Text(Message):
    kind: str
    data: bytes  # Never JSON: text has frames of its own.


class CellStart(Message):
    n: int
    id: str
    source: str


class CellEnd(Message):
    n: int
    id: str
    state: str
    seconds: float
    error: str | None


class Gap(Message):
    reason: str
    lost_writes: int | None = None


class Redraw(Message):
    """A display's new text. Empty text removes it."""

    key: str
    text: str
    final: bool = False


class Area(Message):
    """An Output widget starts or stops taking what the sending thread shows."""

    widget: str
    is_entered: bool


class Clear(Message):
    wait: bool


class Label(Message):
    """The kind of what descriptor 1 carries from now on. None is its own; "" is not logged."""

    kind: str | None


class Secrets(Message):
    values: list[str]


class NewOptions(Message):
    log_id: str
    options: LogOptions


class StopLogs(Message):
    ids: list[str]


class Leaving(Message):
    """The process is ending on purpose. None takes that back."""

    how: Literal["exit", "exec", "shutdown", "hung up"] | None
    code: int | None = None


Content = Text | CellStart | CellEnd | Gap | Redraw | Area | Clear  # Each open log gets these.
Event = Content | Label | Secrets | NewLog | NewOptions | StopLogs | Leaving


class Envelope(Message):
    pid: int
    thread: int
    event: Event | None
    barrier: int = 0  # If set, the sender waits for a reply with this number.
    settle: bool = False  # The reply must wait until every finished line is on disk.
