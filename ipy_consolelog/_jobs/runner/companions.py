"""More jobs that one runner records, each on a thread, so that an array costs one process."""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

from ..._store.errors import ConsoleLogError
from .protocol import Backend

# Each costs three threads, which login nodes count as processes. The rest take their turns, unless
# someone asks for them sooner.
MAX_COMPANIONS = 32
# A job that ends before its turn is copied on one of these, before its cluster forgets it.
_EXTRA_FOR_ENDED_JOBS = 8
_POLL_SECONDS = 0.5

_Companion = tuple[str, Backend]


class Runnable(Protocol):
    """What records one job until its end."""

    def run(self) -> None: ...


class Deferrable(ABC):
    """A backend that keeps track of its job while it waits for its turn."""

    @abstractmethod
    def has_ended(self) -> bool:
        """Never waits."""

    @abstractmethod
    def note_turn_taken(self) -> None:
        """From now on the job has a record and a runner, or could not get them."""


def run_with_companions(
    job: Runnable | None,
    companions: Iterable[_Companion],
    attach: Callable[[str, Backend], Runnable | None],
    on_attached: Callable[[], None],
) -> None:
    """`on_attached` is called once the first companions have their records."""

    def attach_and_run(companion: _Companion) -> None:
        try:
            # Whoever asks for the job will be told what is wrong.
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
        except (ConsoleLogError, OSError):  # After Ctrl-C, every claim fails until we have replied.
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
    from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait  # Slow to import.

    usual = 1 + MAX_COMPANIONS  # The runner's own job, and its companions.
    most = usual + _EXTRA_FOR_ENDED_JOBS
    with ThreadPoolExecutor(most) as pool:
        running = {pool.submit(each.run) for each in attached}
        while waiting:
            while waiting and len(running) < usual:
                running.add(pool.submit(attach_and_run, waiting.popleft()))
            ended = list(itertools.islice(filter(_has_ended, waiting), most - len(running)))
            for companion in ended:
                waiting.remove(companion)
                running.add(pool.submit(attach_and_run, companion))
            running = wait(running, _POLL_SECONDS, FIRST_COMPLETED).not_done


def _has_ended(companion: _Companion) -> bool:
    return isinstance(backend := companion[1], Deferrable) and backend.has_ended()


def _note_turn_taken(companion: _Companion) -> None:
    if isinstance(backend := companion[1], Deferrable):
        backend.note_turn_taken()
