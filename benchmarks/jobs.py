"""How fast a local job's output reaches its log."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator

import ipy_consolelog as cl

from .method import Row, compare, ratio, seconds

LINE = "2026-03-01 12:00:00 INFO train_loop: epoch 12 step 34567 loss=0.123456 max_grad_norm=1.0 lr=3e-4 ok\n"  # noqa: E501
# It prints its clock at uneven moments, so that no poll can keep in step with it, and exits at
# once after the last. The pause lets every follower connect first.
TICKER = """
import os, random, time
time.sleep(3)
for _ in range(60):
    time.sleep(random.uniform(0, 0.3))
    print("tick", time.time(), flush=True)
os._exit(0)
"""


def printer(megabytes: int) -> list[str]:
    """A command that prints 100-byte lines as fast as a pipe takes them."""
    code = f"import sys\nfor _ in range({megabytes * 10}): sys.stdout.write({LINE!r} * 1000)"
    return [sys.executable, "-c", code]


def measure() -> Iterator[Row]:
    contenders = {"`ts`": lambda: _through_ts(200), "ours": lambda: _as_a_job(200)}
    times = compare(contenders, 3)
    yield ratio("A local job that prints 200 MB", times, "`ts`", 0.2)
    scaled = {"ours": _as_a_job(2000), "ten times 200 MB": 10 * times["ours"]}
    yield ratio("The same with 2 GB", scaled, "ten times 200 MB", 1.2)


def _through_ts(megabytes: int) -> float:
    command = f"{shlex.join(printer(megabytes))} | ts > stamped.log"
    return seconds(lambda: subprocess.run(command, shell=True, check=True))


def _as_a_job(megabytes: int) -> float:
    jobs = []
    taken = seconds(lambda: (jobs.append(cl.submit(printer(megabytes))), jobs[0].wait()))
    assert jobs[0].exit_code == 0
    assert jobs[0].log.tail(1)[0].text == LINE.rstrip()
    shutil.rmtree(jobs[0].log.path.parent)
    return taken
