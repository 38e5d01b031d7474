"""`max_local_jobs`: further jobs wait their turn, and each job has a slot of its own."""

from pathlib import Path

import psutil
import pytest
from jobs.helpers import files_holding, python, record
from support import processes_using, wait_until
from support.cli import cli_here

import ipy_consolelog as cl

LIMIT = "IPY_CONSOLELOG_MAX_LOCAL_JOBS"
PENDING, RUNNING = cl.Status.PENDING, cl.Status.RUNNING
# It prints its slot, and runs until the file that its argument names exists.
HOLDER = """
import os, sys, time
print(os.environ["IPY_CONSOLELOG_SLOT"])
while not os.path.exists(sys.argv[1]): time.sleep(0.01)
"""


@pytest.fixture
def limit(monkeypatch):
    return lambda number: monkeypatch.setenv(LIMIT, str(number))


def hold(until, **options):
    return cl.submit([*python(HOLDER), until], **options)


def slot_of(job):
    return int(wait_until(job.log.read, what="the job to start"))


def wait_for_places(*jobs):
    wanted = [
        (PENDING, f"Waiting for a slot, number {n + 1} in the queue.") for n in range(len(jobs))
    ]
    wait_until(lambda: [(record(each).status, record(each).message) for each in jobs] == wanted)


def is_hibernating(job):
    return "consolelog-waiting" in psutil.Process(record(job).recorder_pid).cmdline()


def test_jobs_wait_in_order_show_their_place_and_can_be_stopped(limit, state_home):
    limit(2)
    a, b, c, d, e, f = (hold(name, env={"MY_TOKEN": "correct-horse-battery"}) for name in "abcdef")
    assert (slot_of(a), slot_of(b)) == (0, 1)
    wait_for_places(c, d, e, f)
    assert "number 3 in the queue" in cli_here("status", e.id).stdout
    assert "number 4 in the queue" in cli_here("list").stdout
    assert f.info()["command"][-1] == "f"
    assert files_holding("correct-horse-battery", state_home) == []
    assert "still running" in cli_here("clean", f.id).stderr

    assert cli_here("stop", e.id).stderr == f"Job {e.id} was stopped. It never started.\n"
    c.stop()
    wait_for_places(d, f)
    for stopped in (c, e):
        assert (stopped.wait(), stopped.exit_code) == (cl.Status.STOPPED, None)
        assert (stopped.log.read(), stopped.info()["incomplete"]) == ("", None)
        assert record(stopped).began is None

    Path("b").touch()
    assert slot_of(d) == 1
    assert record(d).began >= record(b).ended
    wait_for_places(f)
    psutil.Process(record(a).pid).kill()
    assert slot_of(f) == 0
    Path("d").touch()
    Path("f").touch()
    assert cli_here("wait", d.id, f.id).returncode == 0
    wait_until(lambda: not processes_using(state_home), what="the runners and guards to exit")
