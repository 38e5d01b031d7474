"""Following a job, locally and on a real cluster, beside Ray's own `tail_job_logs`."""

import asyncio
import logging
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from jobs.ray.ray_cluster import running_cluster
from support.cli import CLI, cli

import ipy_consolelog as cl

from .jobs import LINE, TICKER, printer
from .method import Row, compare, ratio, seconds

PEER = "`tail_job_logs`"
OnLine = Callable[[str], None]


def measure() -> Iterator[Row]:
    with running_cluster(sys.executable) as cluster:
        os.environ |= cluster.env
        from ray.job_submission import JobSubmissionClient

        logging.disable(logging.WARNING)  # Their notices would break up the table.
        client = JobSubmissionClient(cluster.url)
        yield from _live(client, cluster.url)
        yield from _catching_up(client, cluster.url)


def _tail_with_ray(client: Any, job_id: str, on_chunk: OnLine) -> None:
    async def tail() -> None:
        async for chunk in client.tail_job_logs(job_id):
            on_chunk(chunk)

    asyncio.run(tail())


def _live(client: Any, address: str) -> Iterator[Row]:
    command = [sys.executable, "-c", TICKER]
    ends: dict[str, list[float]] = {}

    def follow_ours(address: str | None, on_text: OnLine) -> None:
        for line in cl.submit(command, address=address).log.follow():
            on_text(line.text)

    def follow_rays(on_text: OnLine) -> None:
        _tail_with_ray(client, client.submit_job(entrypoint=shlex.join(command)), on_text)

    def run(name: str, follow: Callable[[OnLine], None]) -> float:
        ticks: list[tuple[float, float]] = []

        def note(text: str) -> None:
            lines = (line for line in text.splitlines() if line.startswith("tick "))
            ticks.extend((float(line.split()[1]), time.time()) for line in lines)

        follow(note)
        ends.setdefault(name, []).append(time.time() - ticks[-1][0])
        assert len(ticks) == 60
        return statistics.median(received - written for written, received in ticks)

    followers = {
        PEER: follow_rays,
        "local": partial(follow_ours, None),
        "on Ray": partial(follow_ours, address),
    }
    latencies = compare({name: partial(run, name, each) for name, each in followers.items()}, 3)
    endings = {name: statistics.median(values) for name, values in ends.items()}
    for title, times, most in (
        ("From a write to its follower", latencies, 0.1),
        ("From a job's exit to the tail's end", endings, 0.2),
    ):
        for name in ("local", "on Ray"):
            yield ratio(f"{title}, {name}", {**times, "ours": times[name]}, PEER, most)


def _catching_up(client: Any, address: str) -> Iterator[Row]:
    job_id = client.submit_job(entrypoint=shlex.join(printer(200)))
    while not client.get_job_status(job_id).is_terminal():
        time.sleep(0.5)

    def with_no_copy(way: Callable[[], None]) -> float:
        if any(log.id == job_id for log in cl.list_logs()):
            assert cli("clean", job_id).returncode == 0
        return seconds(way)

    def follow() -> None:
        command = [*CLI, "logs", "-f", "--address", address, job_id]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tail:
            chunks = iter(partial(os.read, tail.stdout.fileno(), 1 << 20), b"")
            assert sum(chunk.count(b"\n") for chunk in chunks) >= 2_000_000

    def rays_follow() -> None:
        counts: list[int] = []
        _tail_with_ray(client, job_id, lambda chunk: counts.append(chunk.count("\n")))
        assert sum(counts) >= 2_000_000

    def wait_and_read() -> None:
        job = cl.get_job(job_id, address)
        job.wait()
        assert job.log.read().count(LINE) == 2_000_000

    def rays_text() -> None:
        chunks: list[str] = []
        _tail_with_ray(client, job_id, chunks.append)
        assert "".join(chunks).count(LINE) == 2_000_000

    for title, ours, rays in (
        ("`logs -f`, until the last line has come", follow, rays_follow),
        ("`wait()` and `read()`, until the text is in memory", wait_and_read, rays_text),
    ):
        times = compare({PEER: partial(with_no_copy, rays), "ours": partial(with_no_copy, ours)}, 5)
        yield ratio(f"Catching up on a 200 MB Ray log with {title}", times, PEER, 0.5)
