"""More jobs that one runner records, each on a thread, so that an array costs one process."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from typing import Protocol

from ..._store.errors import ConsoleLogError
from .protocol import Backend

# Each costs three threads, which login nodes count as processes. The rest take their turns, unless
# someone asks for them sooner.
AT_ONCE = 32


class Runnable(Protocol):
    def run(self) -> None: ...


def run_with_companions(
    job: Runnable | None,
    companions: Iterable[tuple[str, Backend]],
    attach: Callable[[str, Backend], Runnable | None],
    on_attached: Callable[[], None],
) -> None:
    def try_attach(companion: tuple[str, Backend]) -> Runnable | None:
        with contextlib.suppress(ConsoleLogError, OSError):  # Whoever asks for it will be told.
            return attach(*companion)
        return None

    def run_later(companion: tuple[str, Backend]) -> None:
        if later := try_attach(companion):
            later.run()

    waiting = iter(companions)
    attached = [job, *map(try_attach, itertools.islice(waiting, AT_ONCE - 1))]
    on_attached()
    if len(attached) == 1:
        return job.run() if job else None
    from concurrent.futures import ThreadPoolExecutor  # Slow to import.

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for each in filter(None, attached):
            pool.submit(each.run)
        for companion in waiting:
            pool.submit(run_later, companion)
    return None
