"""All that a session and its recorder say to each other. No I/O."""

from __future__ import annotations

from .._journal.messages import Message
from .._journal.options import LogOptions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

SETUP_VARIABLE = "IPY_CONSOLELOG_RECORDER_SETUP"
INTERRUPTED = -2  # As a code: Python ends by SIGINT after a KeyboardInterrupt.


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


class ServerNotice(Reply):
    """A reply whose `notice` goes to the Jupyter server's terminal, so that no cell saves it."""


class Text(Message):
    kind: str
    data: bytes  # Never JSON: text has frames of its own.


class CellStart(Message):
    n: int
    id: str
    source: str
    is_under_way: bool = False  # It has started the recording, and gets no markers.


class CellEnd(Message):
    n: int
    id: str
    state: str
    seconds: float
    error: str | None  # The exception's name.
    summary: str | None = None  # Its name and message.


class HelperEnd(Message):
    """A request that is no cell has ended. Its output is logged, but nothing else of it."""


class Gap(Message):
    reason: str
    lost_writes: int | None = None


class BinaryData(Message):
    """It begins here, and is left out on purpose."""


class Typed(Message):
    """A line that answers a prompt, and is masked as source is."""

    text: str


class EmbeddedShell(Message):
    """Terminal IPython opens or closes within the program."""

    is_open: bool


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


class Invoked(Message):
    """What a log's run is. It follows the recorder's first answer, so as not to delay that."""

    log_id: str
    command: list[str]
    cwd: str | None
    python: str | None


class RecordWanted(Message):
    """The session is about to read its own record."""


class Submitted(Message):
    job: str
    name: str


class Label(Message):
    """The kind of what descriptor 1 carries from now on. None is its own; "" is not logged."""

    kind: str | None


class Interrupted(Message):
    """Ctrl-C, or a signal like it, has ended a write to a captured terminal."""


class Secrets(Message):
    values: list[str]


class NewOptions(Message):
    log_id: str
    options: LogOptions


class StopLogs(Message):
    ids: list[str]


class Leaving(Message):
    """The process is ending on purpose. None takes that back.

    "reaped" says that the command which it ran has ended, and the other fields are that command's.
    """

    how: Literal["exit", "exec", "shutdown", "orphaned", "hung up", "reaped"] | None
    code: int | None = None
    error: str | None = None
    memory_mb: int | None = None


class LeavingWithStatusFile(Leaving):
    """The process cannot tell its exit code yet. It will be in this file, as one byte."""

    path: str


class Started(Message):
    """An execute request has reached the front of the kernel's queue."""

    request: str
    cell: str | None
    hash: str
    source: str | None
    count: int | None  # None if it was skipped.
    kernel: str  # Notebook metadata, as JSON.


class Streamed(Message):
    request: str | None  # None if no cell shows it.
    name: str
    text: str


class Shown(Message):
    """A result, display or error. `content` is JSON, and None for one that is too large."""

    request: str | None  # None if it only updates the displays that have its id.
    type: str
    content: str | None
    display_id: str | None = None
    count: int | None = None
    stands_for: str | None = None  # The checksum of the widget whose text this is.
    is_last: bool = False  # No update will follow.


class Cleared(Message):
    request: str
    wait: bool


class Prompted(Message):
    request: str
    text: str
    password: bool


class Answered(Message):
    request: str
    echo: str  # What the notebook shows of the prompt and its answer.


class Replied(Message):
    request: str
    state: str


class Unkept(Message):
    """An execution has started whose outputs are not to be kept, after some that were."""

    request: str


OutputEvent = Started | Unkept | Streamed | Shown | Cleared | Prompted | Answered | Replied
Boundary = CellStart | CellEnd | HelperEnd | EmbeddedShell
# Each open log gets these.
About = Invoked | RecordWanted | Submitted
Content = Text | Typed | Boundary | About | Gap | BinaryData | Redraw | Area | Clear
Control = Label | Interrupted | Secrets | NewLog | NewOptions | StopLogs | Leaving
Event = Content | OutputEvent | Control


class Envelope(Message):
    pid: int
    thread: int
    event: Event | None
    barrier: int = 0  # If set, the sender waits for a reply with this number.
    settle: bool = False  # The reply must wait until every finished line is on disk.
