"""Several processes submit jobs, while jobs, runners and guards are killed at random."""

import contextlib
import itertools
import os
import random
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from jobs.helpers import python
from support import child_env, processes_using, wait_until

from ipy_consolelog import Status, get_job
from ipy_consolelog._os import process
from ipy_consolelog._store.runs import liveness

LIMIT, SUBMITTERS, JOBS_EACH = 2, 3, 8
# The job itself is the witness. The system releases its lock only when it has really ended, so a
# second job in one slot would find the lock taken.
JOB = """
import fcntl, os, sys, time
name, slot = os.environ["IPY_CONSOLELOG_JOB"], os.environ["IPY_CONSOLELOG_SLOT"]
try:
    fcntl.flock(os.open(f"slot-{slot}", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    slot = "shared"
os.write(os.open("starts", os.O_WRONLY | os.O_APPEND), f"{name} {slot}\\n".encode())
time.sleep(float(sys.argv[1]))
"""
SUBMITTER = f"""
import random, sys, ipy_consolelog as cl
chance = random.Random(sys.argv[1])
for n in range({JOBS_EACH}):
    name = f"{{sys.argv[1]}}-{{n}}"
    command = [sys.executable, "-IS", "-c", {JOB!r}, str(chance.uniform(0.1, 0.8))]
    cl.submit(command, submission_id=name)
    open(f"submitted/{{name}}", "w").close()
"""


def kill(*identities):
    for identity in identities:
        if process.is_running(identity):
            with contextlib.suppress(psutil.Error):
                psutil.Process(int(identity.split("/")[-2])).kill()


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 10))]
)
def test_the_limit_holds_and_every_job_starts_or_is_stopped(seed, state_home, tmp_path):
    chance = random.Random(seed)
    Path("submitted").mkdir()
    Path("starts").touch()
    env = child_env(IPY_CONSOLELOG_MAX_LOCAL_JOBS=str(LIMIT), TMPDIR=str(tmp_path))
    submitters = [
        subprocess.Popen([*python(SUBMITTER), f"{seed}-{n}"], env=env) for n in range(SUBMITTERS)
    ]
    killed, stopped, unguarded = set(), set(), set()

    def unfinished():
        records = map(liveness.load, sorted(os.listdir("submitted")))
        return [record for record in records if not record.finished]

    while any(each.poll() is None for each in submitters) or unfinished():
        time.sleep(chance.uniform(0, 0.2))
        # The running and the first waiting jobs are where the races are, so they are hit most.
        if not (candidates := sorted(unfinished(), key=lambda record: record.created)):
            continue
        victim = chance.choice(candidates[: chance.choice([LIMIT + 1, None])])
        match chance.choices(["runner", "job", "stop", "guard too"], [12, 3, 1, 1])[0]:
            case "runner":
                kill(victim.recorder)
            case "job" if victim.process:
                killed.add(victim.id)
                kill(victim.process)
            case "stop":
                stopped.add(victim.id)
                get_job(victim.id).stop()
            case "guard too":
                unguarded.add(victim.id)
                kill(victim.guard, victim.recorder)

    assert [each.wait() for each in submitters] == [0] * SUBMITTERS
    wait_until(lambda: not processes_using(state_home), what="every process to exit")
    starts = [line.split() for line in Path("starts").read_text().splitlines()]
    started = [name for name, _ in starts]
    assert {slot for _, slot in starts} == set(map(str, range(LIMIT)))
    assert len(started) == len(set(started))
    records = [liveness.load(name) for name in sorted(os.listdir("submitted"))]
    assert len(records) == SUBMITTERS * JOBS_EACH
    for record in records:
        causes = {Status.FAILED: killed, Status.STOPPED: stopped, Status.LOST: unguarded}
        assert record.id in causes.get(record.status, started), record
        assert record.began is not None or record.id not in started
    for _, of_one_submitter in itertools.groupby(records, lambda record: record.id[:-1]):
        order = [record.began for record in of_one_submitter if record.began]
        assert order == sorted(order)
