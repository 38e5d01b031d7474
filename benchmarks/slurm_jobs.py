"""Following jobs on a real Slurm: how soon a line arrives, and what the controller must answer."""

import os
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from jobs.slurm.slurm_cluster import running_slurm, slurm_id

import ipy_consolelog as cl

from .jobs import TICKER
from .method import Row, duration

_JOBS = 50


def measure() -> Iterator[Row]:
    with running_slurm() as slurm:
        os.environ |= slurm.env
        yield _latency()
        yield from _questions(slurm)


def _latency() -> Row:
    ours: list[float] = []
    tails: list[float] = []
    for _ in range(3):
        job = cl.submit([sys.executable, "-c", TICKER], slurm=True)
        command = ["tail", "-F", f"slurm-{slurm_id(job)}.out"]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, text=True, **pipes) as tail:
            ticks = islice(tail.stdout or (), 60)
            beside = threading.Thread(target=_note_delays, args=(ticks, tails))
            beside.start()
            _note_delays((line.text for line in job.log.follow()), ours)
            beside.join(10)  # `tail` looks once a second, so our follower can end first.
            tail.kill()
    assert len(ours) == len(tails) == 180, (len(ours), len(tails))
    middle, worst = statistics.median(ours), max(ours)
    return Row(
        "From a write on Slurm to its follower",
        f"{duration(middle)}, at worst {duration(worst)}",
        f"`tail -F` on the same host: {duration(statistics.median(tails))}",
        "",
        "< 300 ms",
        worst < 0.3,
    )


def _note_delays(lines: Iterable[str], delays: list[float]) -> None:
    delays.extend(time.time() - float(line.split()[1]) for line in lines)


def _questions(slurm: Any) -> Iterator[Row]:
    """Counted by the controller itself."""
    jobs = [cl.submit("echo begun; exec sleep 900", slurm=True) for _ in range(_JOBS)]
    followers = [threading.Thread(target=list, args=(job.log.follow(),)) for job in jobs]
    for follower in followers:
        follower.start()

    def row(state: str, started: float) -> Row:
        counts = re.findall(r"REQUEST_JOB\w*INFO\w* .*count:(\d+)", slurm.run("sdiag"))
        interval = (time.monotonic() - started) / (sum(map(int, counts)) - 1)  # Gaps, at most.
        measure = f"Questions to the controller, following {_JOBS} jobs {state}"
        return Row(measure, f"one every {interval:.1f} s", "", "", "≥ 3 s", interval >= 3)

    time.sleep(120)
    slurm.run("sdiag", "--reset")
    started = time.monotonic()
    time.sleep(90)
    yield row("that have been quiet for two minutes", started)
    slurm.run("sdiag", "--reset")
    started = time.monotonic()
    for job in jobs:
        slurm.run("scancel", slurm_id(job))
        time.sleep(1)
    for follower in followers:
        follower.join()
    yield row("that end one after another", started)
    assert {job.status() for job in jobs} == {cl.Status.STOPPED}
