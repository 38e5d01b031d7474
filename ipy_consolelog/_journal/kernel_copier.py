"""Copies into a job's log the lines of the kernels that the job starts, as papermill does.

Such a kernel has a recorder of its own, which may be on another host. It writes a log and keeps the
outputs as usual, and the job's recorder follows that log. A command under `run` counts as a job.

While a kernel runs, the job's own lines are held for a moment. They can then be put in order with
the kernel's lines, and those that only repeat the kernel's can be left out.
"""

import contextlib
import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._os import process
from .._store.errors import ConsoleLogError
from .._store.line_format import FINISHED, SNAPSHOT, format_marker, parse_marker
from .._store.runs.records import Record, Status
from .._store.terminal.colors import strip_color
from .._store.terminal.fold import FoldedBlock
from .disk_state import add_loss
from .echoes import EchoFilter, take_one
from .journal import Journal
from .kernel_errors import error_of_job
from .kernel_logs import KernelPage, KernelPoll

if TYPE_CHECKING:
    from .._store.logs.entries import Entry

_POLL_SECONDS = 0.1
_IDLE_POLL_SECONDS = 1.0  # While no kernel runs, and the job prints nothing.
_ANSWER_SECONDS = 0.02  # A poll that takes longer is picked up later.
# A kernel's line is in its log or its record this long after it was printed.
_KERNEL_DELAY = 0.4
# The job's lines are held no longer than this, even if the kernel's log cannot be read.
_MAX_HOLD_SECONDS = 5.0
# After a kernel's process has ended, its recorder gets this long to write the last lines. It gets
# the longer time while it can be seen to be alive.
_LAST_LINES_SECONDS, _LIVE_RECORDER_SECONDS = 3.0, 15.0
_KERNEL_START_SECONDS = 10.0  # A kernel that has made its folder gets this long to store a record.
# The disk gets this long to list a job's kernels, and at the job's end to give a page of each log.
_LISTING_SECONDS, _READING_SECONDS = 1.0, 10.0

CURSORS = "kernel_cursors"  # The key in the record's `backend` for what has been copied.
_PLACE = "kernel_cursors_place"  # And for the part and size that the job's log had by then.
_RECALLED_LINES = 100_000

_SourcedBlock = tuple[FoldedBlock, object]  # A block, and the buffer or kernel that it is from.


class KernelCopier:
    """Adds the lines of a job's kernels to its journal, and finds the error that failed a cell."""

    def __init__(self, journal: Journal, *, is_restarted: bool = False) -> None:
        """`is_restarted` means that a killed recorder may have copied more than it noted."""
        # By kernel, this says how much of its log has been copied, by an earlier recorder too.
        self._cursors: dict[str, str] = dict(journal.record.backend.get(CURSORS, {}))
        self._journal = journal
        self._echoes = EchoFilter()
        self._found_ids: set[str] = set()
        # By id: until when a kernel that has been found is expected to store its record.
        self._starting: dict[str, float] = {}
        self._running: dict[str, Record] = {}
        self._ended: dict[str, Record] = {}
        self._via_descriptors: dict[str, bool] = {}
        self._held: deque[_SourcedBlock] = deque()
        self._poll: KernelPoll | None = None
        self._polled_at = -math.inf
        self._is_behind = False
        self._copied_before = _lines_after_cursors(journal.record) if is_restarted else Counter()
        journal.intercept = self._hold

    @property
    def is_holding_lines(self) -> bool:
        return bool(self._held)

    def store_cursors(self) -> None:
        """Note how much has been copied, for a later recorder. Call it when that is all on disk."""
        notes = self._journal.record.backend
        if self._cursors != notes.get(CURSORS, {}):
            copied = {CURSORS: dict(self._cursors), _PLACE: self._journal.writer.end}
            self._journal.update_soon(backend=notes | copied)

    def release_lines(self) -> None:
        """Log the job's own lines that are being held."""
        self._release_until(math.inf)

    def flush_lines(self) -> None:
        """Write every finished line now, apart from those that may repeat a kernel's."""
        self._journal.flush_lines()
        if self._held and not self._has_kernel:
            self.release_lines()
            self._journal.flush_lines()

    def tick(self) -> float:
        """Copy whatever is new. Returns how many seconds the caller may sleep."""
        self._poll_if_older_than(self._interval)
        self._release_until(self._settled_time)
        return min(self._interval, _ANSWER_SECONDS) if self._poll else self._interval

    def catch_up(self) -> None:
        """Call this when the job has ended, to copy all that its kernels have printed."""
        self._journal.close_buffers()
        began = time.time()
        while True:
            poll = self._poll = self._poll or KernelPoll(*self._poll_arguments)
            if not self._wait_for(poll):
                break
            self._copy(poll)
            while self._journal.disk.should_pause(0) and not self._journal.disk.trouble:
                time.sleep(_ANSWER_SECONDS)
            if poll.began < began:
                continue
            # A kernel that the job has left in the background is not waited for.
            ending = [each for each in self._running.values() if not _goes_on(each)]
            if any(kernel in ending and not page.at_end for kernel, page in poll.pages):
                continue
            is_writing = any(process.is_running(each.recorder) for each in ending)
            deadline = began + (_LIVE_RECORDER_SECONDS if is_writing else _LAST_LINES_SECONDS)
            if not (ending or poll.unreadable_ids) or time.time() > deadline:
                if poll.unreadable_ids:
                    self._journal.note_loss("its kernel's log could not be read")
                for kernel in ending:
                    self._end(kernel)
                break
            time.sleep(_ANSWER_SECONDS)
        self.release_lines()

    def explain(self, error: str | None) -> str | None:
        """A failed job's error, given the exception that its own output ends with, if any."""
        return error_of_job(error, list(self._ended.values()))

    @property
    def _interval(self) -> float:
        if self._is_behind:
            return 0.0
        return _POLL_SECONDS if self._has_kernel or self._held else _IDLE_POLL_SECONDS

    @property
    def _has_kernel(self) -> bool:
        """Whether a kernel is running or starting, as far as any poll has found."""
        is_being_read = self._poll and self._poll.found_ids - self._found_ids
        return bool(self._running or self._starting or is_being_read)

    @property
    def _settled_time(self) -> float:
        """The time before which the job's own lines need not wait for a kernel's any longer."""
        if self._has_kernel:
            read_until = -math.inf if self._is_behind else self._polled_at - _KERNEL_DELAY
            return max(read_until, time.time() - _MAX_HOLD_SECONDS)
        if self._poll and time.time() > self._poll.began + _LISTING_SECONDS:
            return math.inf  # The disk does not answer, and most jobs have no kernel.
        # The last poll found none, and no kernel prints so soon after it has made its folder.
        return self._polled_at + _POLL_SECONDS

    @property
    def _poll_arguments(self) -> tuple[str, dict[str, str], set[str]]:
        return self._journal.record.id, self._cursors, set(self._ended)

    def _wait_for(self, poll: KernelPoll) -> bool:
        """False if the disk does not answer. A job with no kernel is not kept waiting for long."""
        if poll.is_done(_LISTING_SECONDS):
            return True
        if not self._has_kernel:
            return False
        if not (is_done := poll.is_done(_READING_SECONDS)):
            self._journal.note_loss("its kernel's log could not be read in time")
        return is_done

    def _hold(self, blocks: list[FoldedBlock], buffer: object) -> None:
        """Take the job's own finished lines."""
        if not self._running:  # These lines may be the first echo of a new kernel.
            self._poll_if_older_than(_POLL_SECONDS)
        if self._found_ids or self._held or time.time() >= self._settled_time:
            self._held += ((block, buffer) for block in blocks)
            self._release_until(self._settled_time)
        else:
            self._journal.add_blocks(blocks, buffer)

    def _poll_if_older_than(self, seconds: float) -> None:
        timeout = _ANSWER_SECONDS if self._is_behind else 0.0
        if not self._poll and abs(time.time() - self._polled_at) >= seconds:
            self._poll, timeout = KernelPoll(*self._poll_arguments), _ANSWER_SECONDS
        if self._poll and self._poll.is_done(timeout):
            self._copy(self._poll)

    def _copy(self, poll: KernelPoll) -> None:
        self._poll, self._polled_at = None, poll.began
        self._is_behind = not all(each.page.at_end for each in poll.pages)
        self._note_kernels(poll)
        blocks = [(block, each.record.id) for each in poll.pages for block in self._read(each)]
        for block, kernel_id in sorted(blocks, key=lambda each: each[0].time):
            self._release_until(block.time)
            self._journal.add_blocks(self._without_lines_copied_before(block), kernel_id)
        if not self._is_behind:
            self._copied_before.clear()
        if blocks:
            self._journal.update_soon(last_output=time.time())
        for kernel, page in poll.pages:
            self._cursors[kernel.id] = page.end
            if kernel.finished and page.at_end:
                self._end(kernel)
        self._show_running_kernels()
        self._release_until(self._settled_time)
        if not self._has_kernel:
            self._echoes.forget_logged_lines()

    def _note_kernels(self, poll: KernelPoll) -> None:
        """Note which kernels are starting, and which are running."""
        # A kernel that has run nothing deletes its record as it ends, and so is dropped here.
        unreadable = {id: each for id, each in self._running.items() if id in poll.unreadable_ids}
        self._running = unreadable | {each.record.id: each.record for each in poll.pages}
        for kernel_id in poll.found_ids - self._found_ids:
            self._found_ids.add(kernel_id)
            self._echoes.note_new_kernel()
            self._starting[kernel_id] = time.monotonic() + _KERNEL_START_SECONDS
        self._starting = {
            id: deadline
            for id, deadline in self._starting.items()
            if id not in self._running and time.monotonic() < deadline
        }

    def _without_lines_copied_before(self, block: FoldedBlock) -> list[FoldedBlock]:
        if not self._copied_before:
            return [block]
        lines = self._journal.mask(block.text).split("\n")
        new = [
            line for line in lines if not take_one(self._copied_before, hash((block.kind, line)))
        ]
        return [FoldedBlock(block.kind, block.time, "\n".join(new), block.mark)] if new else []

    def _end(self, kernel: Record) -> None:
        self._ended[kernel.id] = self._running.pop(kernel.id)
        if kernel.death or not kernel.has_outcome:
            self._echoes.note_dead_kernel()
        if kernel.ended is None or kernel.status is Status.LOST:
            now = time.time()
            lines = [FoldedBlock(line["kind"], now, line["text"]) for line in kernel.live]
            reason = f"the recorder of kernel {kernel.id} did not finish its log"
            gap = FoldedBlock("log", now, format_marker("gap", {"reason": reason}))
            self._journal.add_blocks([*lines, gap], kernel.id)
            self._note_losses([f"Lines may be missing: {reason}."])
        self._show_running_kernels()

    def _note_losses(self, sentences: list[str]) -> None:
        for sentence in sentences:
            add_loss(self._journal.record, sentence)
        self._journal.update_soon()

    def _show_running_kernels(self) -> None:
        """Put their unfinished lines, and the cell that started last, in the job's record."""
        cells = [kernel.cell for kernel in self._running.values() if kernel.cell]
        cell = max(cells, key=lambda each: each["started"], default=None)
        if cell != self._journal.record.cell and self._journal.record.ended is None:
            self._journal.update_soon(cell=cell)
        lines = [
            (line["kind"], self._with_colors_as_set(line["text"]))
            for kernel in self._running.values()
            for line in kernel.live
        ]
        if lines != self._journal.added_unfinished_lines:
            self._journal.added_unfinished_lines = lines
            self._journal.update_soon(last_output=time.time())
            self._echoes.note_unfinished(text for _, text in lines)

    def _read(self, kernel_page: KernelPage) -> Iterator[FoldedBlock]:
        """A page of a kernel's log, as blocks for the job's log."""
        from .._store.logs.entries import parse_time

        kernel, page = kernel_page
        known = self._journal.record.kernels
        if page.entries and kernel.id not in known:
            notebook = kernel.name if kernel.client else None
            self._journal.update_soon(kernels=known | {kernel.id: notebook})
        # The kernel's clock may be another host's, and a gap that the reader found has no time.
        now = time.time()
        at = min(now, kernel.created)
        for (kind, mark, stamp), group in itertools.groupby(page.entries, lambda each: each[:3]):
            at = min(now, parsed.timestamp()) if (parsed := parse_time(stamp)) else at
            if kind == "log":
                markers = (text for each in group for text in self._translate_marker(kernel, each))
                yield from (FoldedBlock(kind, at, text) for text in markers)
                continue
            lines = [self._with_colors_as_set(each.text) for each in group]
            if mark == SNAPSHOT:
                self._echoes.note_unfinished(lines)
            elif kind in ("out", "err", "res"):
                is_echoed = kind != "res" and self._via_descriptors.get(kernel.id, False)
                lines = self._echoes.new_kernel_lines(lines, via_descriptors=is_echoed)
            if mark != FINISHED:
                yield from (FoldedBlock(kind, at, line, mark) for line in lines)
            elif lines:
                yield FoldedBlock(kind, at, "\n".join(lines))

    def _translate_marker(self, kernel: Record, entry: "Entry") -> Iterator[str]:
        """A kernel's marker as the job's log has it, where `end` would be taken for the job's."""
        keyword, fields = parse_marker(entry.text)
        match keyword:
            case "route":
                self._via_descriptors[kernel.id] = fields.get("via") == "descriptors"
            case "start":
                if fields.get("part") == "0":
                    own = {"state": "started", "notebook": self._journal.record.kernels[kernel.id]}
                    yield format_marker("kernel", {**own, "id": kernel.id})
            case "end" | "died":
                fields.pop("status", None)
                state = "died" if keyword == "died" else "ended"
                yield format_marker("kernel", {"state": state, **fields, "id": kernel.id})
            case _:
                if keyword == "gap":
                    self._note_losses(kernel.losses)
                yield format_marker(keyword, {**fields, "kernel": kernel.id})

    def _with_colors_as_set(self, text: str) -> str:
        return text if self._journal.options.color else strip_color(text)

    def _release_until(self, printed: float) -> None:
        """Log the job's own lines that were printed before that time, apart from echoes."""
        # A line that seems to be from the future was printed before the clock was set back.
        while self._held and not printed <= self._held[0][0].time <= time.time():
            block, buffer = self._held.popleft()
            if block.mark == FINISHED and self._found_ids:
                is_running = self._has_kernel
                # The kernel's lines have been masked, so these must be too for the comparison.
                lines = [
                    line
                    for line in self._journal.mask(block.text).split("\n")
                    if not self._echoes.is_echo(line, block.kind, is_kernel_running=is_running)
                ]
                if not lines:
                    continue
                block = FoldedBlock(block.kind, block.time, "\n".join(lines))
            self._journal.add_blocks([block], buffer)


def _goes_on(kernel: Record) -> bool:
    """Whether a kernel can be seen to be still running."""
    return not kernel.finished and bool(process.is_running(kernel.process))


def _lines_after_cursors(job: Record) -> Counter[int]:
    """The hashes of the lines that a job's log has gained since the cursors were last stored."""
    from .._store.logs.part import Position
    from .._store.logs.reader import Reader

    entries: list[Entry] = []
    with contextlib.suppress(ConsoleLogError):
        entries = Reader(job.path).read_before(None, _RECALLED_LINES).entries
    if place := job.backend.get(_PLACE):
        later = [each for each in entries if Position.parse(each.cursor)[:2] > tuple(place)]
    else:
        later = list(itertools.dropwhile(lambda each: each.text[:7] != "kernel ", entries))
    return Counter(hash((each.kind, each.text)) for each in later)
