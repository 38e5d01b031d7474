"""Records a runner's companions: further jobs, such as an array's tasks, each on a thread.

An array then costs one process, however many tasks it has.
"""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable

from ..._store.errors import ConsoleLogError
from .protocol import Backend, Runnable

# Each companion costs three threads, which login nodes count as processes. Companions beyond this
# number wait for their turn, unless a user asks for one and so starts a runner for it.
MAX_COMPANIONS = 32
# A job that ends before its turn gets one of these extra threads, so that it is recorded before its
# cluster forgets it.
_EXTRA_FOR_ENDED_JOBS = 8
_POLL_SECONDS = 0.5

_Companion = tuple[str, Backend]


class Deferrable(ABC):
    """A backend that keeps track of its job while it waits for its turn."""

    @abstractmethod
    def has_ended(self) -> bool:
        """Whether the job has ended. This must not wait."""

    @abstractmethod
    def note_turn_taken(self) -> None:
        """Called once the job has a record and a runner, or has failed to get them."""


def run_with_companions(
    job: Runnable | None,
    companions: Iterable[_Companion],
    attach: Callable[[str, Backend], Runnable | None],
    on_attached: Callable[[], None],
) -> None:
    """Record the runner's own job and its companions, and return when all have ended.

    `on_attached` is called once the first companions have their records.
    """

    def attach_and_run(companion: _Companion) -> None:
        try:
            # The error is dropped here, since a user who asks for this job will get it again.
            with contextlib.suppress(ConsoleLogError, OSError):
                runnable = attach(*companion)
                _note_turn_taken(companion)
                if runnable:
                    runnable.run()
        finally:
            _note_turn_taken(companion)

    later = iter(companions)
    attached, waiting = [job], deque[_Companion]()
    for companion in itertools.islice(later, MAX_COMPANIONS):
        try:
            attached.append(attach(*companion))
            _note_turn_taken(companion)
        except (ConsoleLogError, OSError):
            # After the submitter's Ctrl-C, every claim of an id fails until the reply has been
            # sent.
            waiting.append(companion)
    waiting.extend(later)
    on_attached()
    if len(attached) > 1 or waiting:
        _record_on_threads([each for each in attached if each], waiting, attach_and_run)
    elif job:
        job.run()


def _record_on_threads(
    attached: list[Runnable],
    waiting: deque[_Companion],
    attach_and_run: Callable[[_Companion], None],
) -> None:
    # This import is slow, and most runners have no companions.
    from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

    usual_threads = 1 + MAX_COMPANIONS  # One thread is for the runner's own job.
    max_threads = usual_threads + _EXTRA_FOR_ENDED_JOBS
    with ThreadPoolExecutor(max_threads) as pool:
        running = {pool.submit(each.run) for each in attached}
        while waiting:
            while waiting and len(running) < usual_threads:
                running.add(pool.submit(attach_and_run, waiting.popleft()))
            ended = list(itertools.islice(filter(_has_ended, waiting), max_threads - len(running)))
            for companion in ended:
                waiting.remove(companion)
                running.add(pool.submit(attach_and_run, companion))
            running = wait(running, _POLL_SECONDS, FIRST_COMPLETED).not_done


def _has_ended(companion: _Companion) -> bool:
    return isinstance(backend := companion[1], Deferrable) and backend.has_ended()


def _note_turn_taken(companion: _Companion) -> None:
    if isinstance(backend := companion[1], Deferrable):
        backend.note_turn_taken()
