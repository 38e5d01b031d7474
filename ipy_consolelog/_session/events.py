"""The messages that a session and its recorder send to each other. No I/O.

A session's guard may restart its recorder after the package has been upgraded. So the names of this
module, its classes and their fields must not change, and a new field needs a default.
"""

from __future__ import annotations

from .._journal.messages import Message
from .._journal.options import LogOptions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

SETUP_VARIABLE = "IPY_CONSOLELOG_RECORDER_SETUP"
# This exit code means SIGINT, by which Python ends itself after an uncaught KeyboardInterrupt.
INTERRUPTED = -2


class NewLog(Message):
    """Describes a log to open: its path, its options, and the process that it records."""

    id: str
    path: str
    runner: str  # "kernel", "terminal", "script" or "command".
    name: str
    pid: int
    process: str  # Tells the process from a later one that is given the same pid.
    kernel_id: str | None
    start_fields: dict[str, str | None]  # The fields of the log's `start` marker.
    options: LogOptions
    encoding: str  # The encoding of what is written to descriptors 1 and 2.
    is_recorded_by_server: bool = False  # Whether a server sends the events, and not the kernel.
    kernel_name: str | None = None  # The name of its kernelspec, which only a server knows.
    job: str | None = None  # As in the record, for a kernel that a job has started.
    client: str | None = None  # As in the record, for a kernel that is named by its client.


class Setup(Message):
    """What a recorder is started with, in the environment variable `SETUP_VARIABLE`.

    The recorder's stdin is the channel, and it writes its replies to its stdout.
    """

    log: NewLog
    ptys: dict[str, str]  # By relay: the path of a pty that stands in for the controlling terminal.
    kernel_reads_descriptors: bool  # Whether ipykernel shows descriptors 1 and 2 in the notebook.
    store: list[int] | None = None  # The descriptors of a `DescriptorStore`.


class Reply(Message):
    """A message from the recorder. With no field set, it only says that the recorder is alive."""

    barrier: int = 0  # The number of the barrier that this answers.
    notice: str = ""  # A warning for the session to show.


class ServerNotice(Reply):
    """A reply whose `notice` goes to the Jupyter server's terminal, so that no cell saves it."""


class Text(Message):
    """Text that one thread has printed, in UTF-8."""

    kind: str
    data: bytes  # This message is never encoded as JSON, since text has frames of its own.


class CellStart(Message):
    """An execution has started. `n` is its execution count.

    `source` is empty if `record_input` is off.
    """

    n: int
    id: str
    source: str
    # True for the cell that started the recording. That cell gets no markers in the log.
    is_under_way: bool = False
    request: str | None = None  # In a kernel, the `msg_id` of its `execute_request`.


class CellEnd(Message):
    """An execution has ended. Its `state` is "ok", "error" or "interrupted"."""

    n: int
    id: str
    state: str
    seconds: float
    error: str | None  # The exception's name.
    summary: str | None = None  # The exception's name and message.


class HelperEnd(Message):
    """A client's own request, such as a variable inspector's, has ended.

    Such a request is not a cell. Its output is logged, but it gets no markers and its source is
    left out.
    """


class InputWait(Message):
    """The sending thread begins or ceases to wait for the user's answer, as in `input()`."""

    is_waiting: bool


class Gap(Message):
    """Some text is missing at this point of the log."""

    reason: str
    lost_writes: int | None = None


class BinaryData(Message):
    """Binary data begins at this point, and is left out of the log on purpose."""


class Typed(Message):
    """A line that the user typed at a prompt. It is masked in the same way as a cell's source."""

    text: str


class EmbeddedShell(Message):
    """Terminal IPython opens or closes inside the program, as with `IPython.embed()`."""

    is_open: bool


class Redraw(Message):
    """The new text of a display that is updated in place. Empty text removes the display."""

    key: str  # The display's `display_id`, or the id of its widget.
    text: str
    final: bool = False  # True if no update will follow.


# An area with this suffix has what was added to a widget's `outputs`, as by `append_stdout`.
LIST_AREA_SUFFIX = " list"


class Area(Message):
    """An Output widget starts or stops capturing what the sending thread shows."""

    widget: str
    is_entered: bool


class Clear(Message):
    """The sending thread has called `clear_output`."""

    wait: bool


class Invoked(Message):
    """How the run was started: its command, working folder and Python.

    This is sent after the recorder's first reply, so that noting it does not delay that reply.
    """

    log_id: str
    command: list[str]
    cwd: str | None
    python: str | None


class RecordWanted(Message):
    """The session is about to read its own record, so the recorder must bring that up to date."""


class Submitted(Message):
    """The session has submitted a job."""

    job: str
    name: str


class Label(Message):
    """The kind of the text that descriptor 1 carries from now on.

    None means ordinary stdout. An empty string means that the text is not to be logged.
    """

    kind: str | None


class Interrupted(Message):
    """Ctrl-C, or a signal like it, has ended a write to a captured terminal."""


class Secrets(Message):
    """Values that the program has put in secret environment variables, to be masked from now on."""

    values: list[str]


class NewOptions(Message):
    """The user has changed a log's settings."""

    log_id: str
    options: LogOptions


class StopLogs(Message):
    """These logs are to be ended, although the process goes on."""

    ids: list[str]


class Leaving(Message):
    """The process is ending on purpose, so its end is not a death. `how` is one of:

    - "exit": Python is running its exit handlers.
    - "exec": the process is replacing itself with another program.
    - "shutdown": the kernel was asked to shut down or restart.
    - "orphaned": the kernel's server has gone.
    - "hung up": the program has closed the channel. The recorder notes this one itself.
    - "reaped": the command under `run` has ended. The other fields describe that command.
    - "collected": a kernel that its server records has ended unasked. `code` is its exit code.
    - "unheard": that server has gone. The recorder notes this one itself.
    - None: withdraws an earlier message, as after an `exec` that failed.
    """

    how: (
        Literal["exit", "exec", "shutdown", "orphaned", "hung up", "reaped", "collected", "unheard"]
        | None
    )
    code: int | None = None
    error: str | None = None
    memory_mb: int | None = None


class LeavingWithStatusFile(Leaving):
    """The process cannot tell its exit code yet. It will be in this file, as one byte."""

    path: str


class Started(Message):
    """An `execute_request` has reached the front of the kernel's queue.

    This and the messages below it describe kept outputs. Their `request` is the request's `msg_id`.
    """

    request: str
    cell: str | None  # The cell's id, if the client gave one.
    hash: str  # The hash of the source.
    source: str | None  # None if `record_input` is off, or the source is too long.
    count: int | None  # The execution count, or None if the kernel skipped the request.
    kernel: str  # Notebook metadata, as JSON.


class Streamed(Message):
    """A `stream` output. `name` is "stdout" or "stderr"."""

    request: str | None  # None if no cell shows it.
    name: str
    text: str
    captured_by: str | None = None  # The Output widget that shows it, in place of the cell.


class Shown(Message):
    """A result, display or error. `content` is JSON, or None if the output is too large to keep."""

    request: str | None  # None if it only updates the displays that have its id.
    type: str
    content: str | None
    display_id: str | None = None
    count: int | None = None
    stands_for: str | None = None  # The checksum of the widget whose text this is.
    is_last: bool = False  # True if no update will follow.
    view: str | None = None  # With a bar's first text: the content that shows it as a widget.
    captured_by: str | None = None


class Cleared(Message):
    """A `clear_output` for a cell's outputs, or for those of the Output widget `captured_by`."""

    request: str
    wait: bool
    captured_by: str | None = None


class WidgetChanged(Message):
    """New values in a widget's model. The first such message has all of them."""

    widget: str  # The model's id.
    # The values as a JSON object, or as several in order with commas between them. None means that
    # the model can no longer be kept.
    state: str | None


class WidgetOutputsSet(Message):
    """The program has added to an Output widget's `outputs` list, or has assigned another."""

    widget: str
    outputs: str | None  # The new outputs as JSON, or None if they are too large to keep.
    replaces: bool


class WidgetClosed(Message):
    """A widget has been closed, which removes it from every output that shows it."""

    widget: str


class Prompted(Message):
    """The kernel is waiting for input, as in `input()`."""

    request: str
    text: str
    password: bool


class Answered(Message):
    """The user has answered the prompt."""

    request: str
    echo: str  # What the notebook shows of the prompt and its answer.


class Replied(Message):
    """The kernel has sent its `execute_reply`, so the execution has ended."""

    request: str
    state: str


class Unkept(Message):
    """An execution has started with `record_outputs` off, after others whose outputs were kept."""

    request: str


# These go to the kept outputs.
WidgetEvent = WidgetChanged | WidgetOutputsSet | WidgetClosed
_ExecutionEvent = Started | Unkept | Streamed | Shown | Cleared | Prompted | Answered | Replied
OutputEvent = _ExecutionEvent | WidgetEvent
_CellBoundary = CellStart | CellEnd | HelperEnd | EmbeddedShell | InputWait
_AboutTheRun = Invoked | RecordWanted | Submitted
# These go to every open log.
Content = Text | Typed | _CellBoundary | _AboutTheRun | Gap | BinaryData | Redraw | Area | Clear
# These are for the recorder's loop itself.
_Control = Label | Interrupted | Secrets | NewLog | NewOptions | StopLogs | Leaving
Event = Content | OutputEvent | _Control


class Envelope(Message):
    """An event, with the process and thread that sent it. A bare barrier has no event."""

    pid: int
    thread: int
    event: Event | None
    barrier: int = 0  # If set, the sender waits for a reply with this number.
    settle: bool = False  # If set, the reply waits until every finished line is on disk.
