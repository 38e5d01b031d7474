"""Finds the lines of a job's own streams that only repeat what its kernel has logged. No I/O.

A kernel's output reaches the job's streams in three ways:

- ipykernel passes on whatever is written to its descriptors. The kernel's log says which lines
  those are, and each cancels one line of the job's.
- `papermill --log-output` prints each output again, between its "Executing Cell" and "Ending Cell"
  lines. It ends every message with a line break, even in the middle of a line or of a bar.
- nbclient's report of a failed cell quotes all that the cell has printed.

Any other line is kept, even if a cell has printed the same words. If an echo was logged before the
kernel's line arrived, the kernel's line is the one that is left out.

The last two kinds of echo cannot be counted, and are known by their likeness to the kernel's text.
That could drop another program's line, so it is tried only where a client may be printing outputs
that a kernel has logged.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable

from .._store.terminal.colors import strip_color
from .._store.terminal.progress_bars import is_drawn_bar

# Whatever stands before these words is the prefix that `logging` gives each message.
_CELL_BOUNDARY = re.compile(r"(?:(?P<start>Executing)|Ending) Cell \d+-{20,}$")
# Both clients say this once for each kernel, when it is ready.
_ANNOUNCEMENT = "Executing notebook with kernel: "
# papermill's bar never ends its line, so the next echo is joined to it.
_PAPERMILL_BAR = re.compile(r"Executing.*?\| *\d+/\d+ \[[^]]*cell[^]]*\]")
_FAILED_CELL_REPORT = "nbclient.exceptions.CellExecutionError: "
_QUOTE_STARTS, _QUOTE_END = ("----- stdout -----", "----- stderr -----"), "-" * 18
_NUMBER = re.compile(r"[\d.]+")
_MAX_LINES = 250_000  # Beyond this, lines are forgotten, and their echoes are logged.
_MAX_RECENT_LENGTH = 4_000_000


class EchoFilter:
    """Is shown the lines from both sides, and says of each whether to log it."""

    def __init__(self) -> None:
        self._awaited_echoes: Counter[int] = Counter()  # Lines are remembered by their hashes.
        self._kernel_lines: set[int] = set()
        self._older_kernel_lines: set[int] = set()
        self._recent_texts: deque[str] = deque()
        self._recent_length = 0
        self._redrawn_shapes: set[str] = set()
        # The job's own lines that have been logged, outside and inside papermill's cells.
        self._logged: Counter[int] = Counter()
        self._logged_in_cells: Counter[int] = Counter()
        self._open_cells: Counter[str] = Counter()  # This has a count for each stream.
        self._unannounced_kernels = 0
        self._is_notebook_recorded = True
        self._may_client_be_dead = False
        self._prefix_length = 0
        self._has_seen_a_report = self._is_in_a_quote = False

    def note_new_kernel(self) -> None:
        self._unannounced_kernels += 1
        self._is_notebook_recorded = True

    def note_dead_kernel(self) -> None:
        """A kernel also dies when papermill is killed, which leaves its cell open for ever."""
        self._may_client_be_dead = True

    def new_kernel_lines(self, lines: list[str], *, via_descriptors: bool) -> list[str]:
        """Remember a kernel's lines, and return those that the job's log does not have yet."""
        self._remember_text("\n".join(lines))
        if len(self._kernel_lines) > _MAX_LINES:
            self._older_kernel_lines, self._kernel_lines = self._kernel_lines, set()
        new = []
        for line in lines:
            key = hash(_plain(line))
            self._kernel_lines.add(key)
            if take_one(self._logged_in_cells, key) or (
                via_descriptors and take_one(self._logged, key)
            ):
                continue
            if via_descriptors:
                _add(self._awaited_echoes, key)
            new.append(line)
        return new

    def note_unfinished(self, lines: Iterable[str]) -> None:
        """Remember a kernel's unfinished lines, whose pieces and frames papermill prints too."""
        if len(self._redrawn_shapes) > _MAX_LINES:
            self._redrawn_shapes.clear()
        for line in lines:
            self._remember_text(line)
            self._redrawn_shapes.add(_shape(_plain(line)))

    def is_echo(self, line: str, stream: str, *, is_kernel_running: bool) -> bool:
        """Whether to leave out this line of the job's own. Call it once for each, in order."""
        text = _plain(line)
        if bar := _PAPERMILL_BAR.match(text):
            text = text[bar.end() :].strip()
            if not text:
                return False
        if take_one(self._awaited_echoes, hash(text)):
            return True
        if self._follow_notebook(text, stream):
            return False
        # The quote's frame goes too, since an empty one would say that nothing was printed.
        if self._follow_quote(text):
            return True
        is_in_a_cell = self._is_notebook_recorded and self._open_cells[stream] > 0
        if (is_in_a_cell or self._is_in_a_quote) and self._is_logged_output(text):
            return True
        if is_kernel_running:
            _add(self._logged_in_cells if is_in_a_cell else self._logged, hash(text))
        # papermill's own words for a rich output, such as "<Figure size ...>", show that it lives.
        elif self._may_client_be_dead and self._open_cells.total() and not text.startswith("<"):
            self._open_cells.clear()
            self._may_client_be_dead = False
        return False

    def forget_logged_lines(self) -> None:
        """Call this when no kernel is running, since a later one's lines have had no echo yet."""
        self._logged.clear()
        self._logged_in_cells.clear()

    def _follow_notebook(self, text: str, stream: str) -> bool:
        """Whether this line says that a notebook or a cell starts or ends, which is noted."""
        if _ANNOUNCEMENT in text:
            # If its kernel is not recorded, the client's copy of the outputs is the only one.
            self._is_notebook_recorded = self._unannounced_kernels > 0
            self._unannounced_kernels = max(0, self._unannounced_kernels - 1)
            return True
        if boundary := _CELL_BOUNDARY.search(text):
            step = 1 if boundary["start"] else -1
            self._open_cells[stream] = max(0, self._open_cells[stream] + step)
            self._prefix_length = boundary.start()
        return boundary is not None

    def _follow_quote(self, text: str) -> bool:
        """Whether this line starts or ends nbclient's quote of a cell's prints, which is noted."""
        if text.startswith(_FAILED_CELL_REPORT):
            self._has_seen_a_report = self._is_notebook_recorded
        if self._has_seen_a_report and text in _QUOTE_STARTS:
            self._is_in_a_quote = True
            return True
        if self._is_in_a_quote and text == _QUOTE_END:
            self._has_seen_a_report = self._is_in_a_quote = False
            return True
        return False

    def _is_logged_output(self, text: str) -> bool:
        """Whether this is a kernel's line, a piece of one, or an earlier frame of one."""
        forms = [text, text[self._prefix_length :] or text] if self._prefix_length else [text]
        keys = [hash(form) for form in forms]
        return (
            not text
            or any(key in self._kernel_lines or key in self._older_kernel_lines for key in keys)
            or is_drawn_bar(text)
            or any(_shape(form) in self._redrawn_shapes for form in forms)
            or any(form in recent for form in forms for recent in reversed(self._recent_texts))
        )

    def _remember_text(self, text: str) -> None:
        text = strip_color(text)
        # Short texts are joined, since each one costs a step of every search.
        if self._recent_texts and len(self._recent_texts[-1]) < 16_000:
            self._recent_texts[-1] += f"\n{text}"
        else:
            self._recent_texts.append(f"\n{text}")
        self._recent_length += len(text) + 1
        while self._recent_length - len(self._recent_texts[0]) > _MAX_RECENT_LENGTH:
            self._recent_length -= len(self._recent_texts.popleft())


def _plain(line: str) -> str:
    return (strip_color(line) if "\x1b" in line else line).strip()


def _shape(text: str) -> str:
    """What the frames of a redrawn line have in common, such as "step 0 of 0"."""
    return _NUMBER.sub("0", text)


def _add(counts: Counter[int], key: int) -> None:
    if len(counts) > _MAX_LINES:
        counts.clear()
    counts[key] += 1


def take_one(counts: Counter[int], key: int) -> bool:
    """Count the key once less. False if it was not there."""
    if key not in counts:
        return False
    counts[key] -= 1
    if not counts[key]:
        del counts[key]
    return True
