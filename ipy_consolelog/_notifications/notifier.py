"""Decides which of a run's occasions the user is told of, and has each sent once.

Deciding reads the state folder, which may hang, so it is done in a thread. The recorder's loop
never waits for that thread, and nothing waits for the sender.
"""

import atexit
import threading
import time
from collections.abc import Sequence

from .._journal.journal import Journal
from .._store.runs.records import Record
from .._store.runs.renames import notebook_of
from .._store.struct import Struct
from . import files
from .occasions import Occasion, occasions_of, prompt_time_of, work_began

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

_EXIT_SECONDS = 10.0  # A recorder that is exiting waits this long for a sender to be started.


class Notifier:
    """Watches one run's record for occasions. Call `tick` often, and once more after the end.

    The URLs come from the journal's options, and so from the settings of whoever started this
    recorder. The record has only `can_notify` and `notify_after`.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._seen_keys: set[str] = set()
        self._deciding = threading.Lock()
        self._starting: list[threading.Event] = []
        self._prompts = _PromptClock()
        self._script_prompt_time: float | None = None

    def note_script_prompt(self, *, is_waiting: bool) -> None:
        """A script has no activity in its record, so the recorder passes its prompts on."""
        self._script_prompt_time = time.time() if is_waiting else None

    def has_run_long(self) -> bool:
        """Whether the run is old enough for its end to be notified unasked."""
        record = self._journal.record
        age = time.time() - record.created
        return record.notify_after is not None and age >= record.notify_after

    def tick(self) -> None:
        record, urls = self._journal.record, self._journal.options.notify
        if not urls:
            return
        now = time.time()
        prompt_time = prompt_time_of(record) if record.activity else self._script_prompt_time
        self._prompts.update(work_began(record), None if record.ended else prompt_time, now)
        occasions = occasions_of(record, prompt_time, now)
        if new := [each for each in occasions if each.key not in self._seen_keys]:
            self._seen_keys = {each.key for each in occasions}
            self._start_thread(record.replace(), new, urls)

    def _start_thread(self, record: Record, occasions: list[Occasion], urls: Sequence[str]) -> None:
        if not self._starting:
            atexit.register(self._wait_for_senders_to_start)
        started = threading.Event()
        self._starting = [*(each for each in self._starting if not each.is_set()), started]
        arguments = (record, occasions, urls, self._prompts.replace(), started)
        try:
            threading.Thread(target=self._notify, args=arguments, daemon=True).start()
        except RuntimeError:  # The user has reached the system's limit of processes.
            started.set()

    def _notify(
        self,
        record: Record,
        occasions: list[Occasion],
        urls: Sequence[str],
        prompts: "_PromptClock",
        started: threading.Event,
    ) -> None:
        deliveries = []
        try:
            with self._deciding:  # Two occasions must not both use up one request.
                for occasion in occasions:
                    request = files.load_request(record.id)
                    is_requested = _is_requested(record, occasion, request, prompts.answered)
                    if is_requested or _is_long(record, occasion, prompts):
                        deliveries.append(_start_delivery(record, occasion, urls))
                    if is_requested and occasion.kind != "input" and occasion.key != "lost":
                        files.delete_request(record.id)
        finally:
            started.set()
        for key, title, sender in deliveries:
            if sender and (code := sender.wait()):
                from .sending import describe_crash

                files.finish_delivery(record.id, key, title, describe_crash(code))

    def _wait_for_senders_to_start(self) -> None:
        deadline = time.monotonic() + _EXIT_SECONDS
        for started in self._starting:
            started.wait(max(0, deadline - time.monotonic()))


class _PromptClock(Struct):
    """Measures how long the present work has waited for its user, which does not count as work."""

    work_began: float = 0.0
    prompt_time: float | None = None
    answered: float = 0.0  # When the latest prompt was answered.
    waited: float = 0.0

    def update(self, work_began: float, prompt_time: float | None, now: float) -> None:
        if work_began != self.work_began:
            self.work_began, self.answered, self.waited = work_began, 0.0, 0.0
        elif self.prompt_time and prompt_time != self.prompt_time:
            self.answered, self.waited = now, self.waited + now - self.prompt_time
        self.prompt_time = prompt_time


def _is_long(record: Record, occasion: Occasion, prompts: _PromptClock) -> bool:
    if record.notify_after is None or occasion.began is None:
        return False
    if occasion.kind == "input":  # Someone who has just answered a prompt will see the next one.
        return occasion.time - max(occasion.began, prompts.answered) >= record.notify_after
    return max(0, occasion.time - occasion.began - prompts.waited) >= record.notify_after


def _is_requested(
    record: Record, occasion: Occasion, request: files.NotificationRequest | None, answered: float
) -> bool:
    """Whether the user's request is for this occasion. `answered` is the last answer's time."""
    if request is None:
        return False
    if occasion.kind == "end":  # Nothing comes after this, so any request that is left is for it.
        return True
    if request.time > occasion.time:
        return False
    if occasion.kind == "input":  # A request is good for only the first prompt that follows it.
        return answered <= request.time
    # A batch that consists of the cell which asked is not the work that the user meant.
    is_one_cell = record.batch is not None and record.batch["cells"] == 1
    was_asked_within = work_began(record) <= request.time
    return not (request.is_whole_cell and is_one_cell and was_asked_within)


def _start_delivery(
    record: Record, occasion: Occasion, urls: Sequence[str]
) -> "tuple[str, str, Popen[bytes] | None]":
    """Returns the occasion's key, the notification's title, and the sender if it has started."""
    # These are imported late, so that a recorder starts without them.
    from .sending import Dispatch, start_sender
    from .wording import describe

    notification, sender = describe(record, occasion, notebook_of(record)), None
    dispatch = Dispatch(urls=urls, notification=notification, run_id=record.id, key=occasion.key)
    try:
        sender = start_sender(dispatch)
    except OSError as error:
        failure = f"No process could be started to send it ({error.strerror})."
        files.finish_delivery(record.id, occasion.key, notification.title, failure)
    return occasion.key, notification.title, sender
