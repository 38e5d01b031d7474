"""What a hundred jobs cost while they wait for a slot, and how soon a freed slot is taken."""

import contextlib
import itertools
import os
import statistics
import time
from collections.abc import Iterator
from unittest import mock

import psutil
from support import processes_using, wait_until

import ipy_consolelog as cl

from .method import Row, duration

WAITING, HANDOVERS, IDLE_SECONDS = 100, 6, 3


def measure() -> Iterator[Row]:
    home = os.environ["IPY_CONSOLELOG_HOME"]
    # The FIFOs of the jobs that are killed at the end are left in TMPDIR.
    settings = {"IPY_CONSOLELOG_MAX_LOCAL_JOBS": "1", "TMPDIR": os.getcwd()}
    with mock.patch.dict(os.environ, settings):
        holder = cl.submit(["sleep", "600"])
        running = set(processes_using(home))
        timed = [cl.submit("date +%s.%N; sleep 0.5; date +%s.%N") for _ in range(HANDOVERS + 1)]
        others = [cl.submit(["sleep", "600"]) for _ in range(WAITING - len(timed))]
    time.sleep(0.5)
    waiting = set(processes_using(home)) - running
    before = _processor_seconds(waiting)
    time.sleep(IDLE_SECONDS)
    load = (_processor_seconds(waiting) - before) / IDLE_SECONDS
    megabytes = sum(each.memory_full_info().pss for each in waiting) / 1e6
    yield Row(
        f"{WAITING} jobs that wait for a slot", f"{load:.1%} of a core, {megabytes:.0f} MB", "", ""
    )

    holder.stop()
    assert all(job.wait() is cl.Status.SUCCEEDED for job in timed)
    spans = [[*map(float, job.log.read().split())] for job in timed]
    gap = statistics.median(later[0] - earlier[1] for earlier, later in itertools.pairwise(spans))
    yield Row(
        "From a job's last line to the first line of the next in its slot", duration(gap), "", ""
    )

    assert others[-1].status() is cl.Status.PENDING
    wait_until(lambda: not _kill_all(home))


def _processor_seconds(processes: set[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def _kill_all(home: str) -> bool:
    """Returns whether any process was left. They are paused first, so that none wakes another."""
    left = processes_using(home)
    for signal in (psutil.Process.suspend, psutil.Process.kill):
        for each in left:
            with contextlib.suppress(psutil.Error):
                signal(each)
    return bool(left)
