"""A job waits for a disk that refuses or stalls, and a copy of a cluster's log does too."""

import contextlib
import re
import time
from pathlib import Path

import psutil
import pytest
from jobs.helpers import is_gone, printed, python, record, wait_for_text
from jobs.ray.old_cluster import OldCluster
from support import processes_using, wait_until
from support.cli import cli_here, waits_for
from support.disks import Disks, leased
from support.hosts import ON, run_script
from support.logs import markers, texts
from support.readers import why_incomplete

import ipy_consolelog as cl
from ipy_consolelog._store import paths

DISK_WAIT_VARIABLE = "_IPY_CONSOLELOG_DISK_WAIT"
LINES = 40_000  # Of 1 kB each, which is more than twice what a recorder holds in memory.
FLOOD = f"""
import os
print("begin")
os.system({{wait!r}})
for n in range({LINES}):
    print(n, "x" * 1000)
open({{done!r}}, "w")
"""


def flood():
    return python(FLOOD.format(wait=waits_for(Path("go").absolute()), done=f"{Path.cwd()}/done"))


def numbers(lines):
    return [int(line.split()[0]) for line in lines if line[0].isdigit()]


@contextlib.contextmanager
def refusing(job):
    """The log's file can grow no further, but the small status record can still be written."""
    recorder = psutil.Process(record(job).recorder_pid)
    usual = recorder.rlimit(psutil.RLIMIT_FSIZE)
    recorder.rlimit(psutil.RLIMIT_FSIZE, (8000, usual[1]))
    yield
    with contextlib.suppress(psutil.NoSuchProcess):
        recorder.rlimit(psutil.RLIMIT_FSIZE, usual)


@contextlib.contextmanager
def stalling(job):
    """The log's second part cannot be opened."""
    part = Path(paths.part_path(str(job.log.path), 1))
    part.touch()
    with leased(part):
        yield


def wait_until_it_stops_reading(job):
    """The disk's trouble has been noticed, and no output has been read for a while."""
    wait_until(lambda: "cannot be written" in record(job).message)
    wait_until(lambda: time.time() - record(job).last_output > 2)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [refusing, stalling])
def test_a_job_waits_and_every_line_is_kept(fault, monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_MAX_BYTES", "2 MB")
    job = cl.submit(flood())
    wait_for_text(job, "begin")
    with fault(job):
        Path("go").touch()
        wait_until(lambda: "cannot be written" in record(job).message or Path("done").exists())
        if fault is refusing:  # The stall has lasted five seconds by the time it is reported.
            later = time.time() + 2
            wait_until(lambda: record(job).heartbeat > later, what="a heartbeat")
        assert (job.status(), Path("done").exists()) == (cl.Status.RUNNING, False)
    assert job.wait() is cl.Status.SUCCEEDED
    assert numbers(printed(job)) == list(range(LINES))
    assert (job.info()["incomplete"], markers("gap", job.log.path.parent)) == (None, [])


@pytest.mark.slow
def test_after_the_wait_lines_are_dropped_and_counted_until_the_disk_recovers(monkeypatch):
    monkeypatch.setenv(DISK_WAIT_VARIABLE, "1")
    job = cl.submit(
        [*flood()[:2], f"{flood()[2]}os.system({waits_for('mended')!r}); print('last')"]
    )
    wait_for_text(job, "begin")
    with refusing(job):
        Path("go").touch()
        wait_until(Path("done").exists)
    # The lines that were still in the job's pipe may follow the gap.
    wait_until(lambda: not record(job).unwritten and markers("gap", job.log.path.parent))
    Path("mended").touch()
    assert job.wait() is cl.Status.SUCCEEDED
    lines = printed(job)
    dropped = sum(map(int, re.findall(r"lost_lines=(\d+)", "".join(lines))))
    assert (0 < dropped == LINES - len(numbers(lines)), lines[-1]) == (True, "last")
    assert job.info()["incomplete"] == "Some lines could not be written: File too large."


@pytest.mark.long
def test_the_wait_is_a_minute():
    job = cl.submit(flood())
    wait_for_text(job, "begin")
    with refusing(job):
        Path("go").touch()
        began = time.monotonic()
        wait_until(Path("done").exists, timeout=120)
        assert time.monotonic() - began >= 60


@pytest.mark.slow
def test_a_waiting_job_can_be_stopped_and_say_its_last_words():
    goodbye = "import signal, sys; signal.signal(15, lambda *_: sys.exit('saved ' + 'y' * 10**5))"
    job = cl.submit([*flood()[:2], goodbye + flood()[2]])
    wait_for_text(job, "begin")
    with refusing(job):
        Path("go").touch()
        wait_until_it_stops_reading(job)
        stopped = cli_here("stop", job.id)
        assert (stopped.returncode, "was stopped" in stopped.stderr) == (0, True)
        assert (job.status(), job.exit_code) == (cl.Status.STOPPED, 1)
        assert is_gone(record(job).pid)
    job.wait()
    assert f"saved {'y' * 10**5}" in printed(job)
    assert job.info()["incomplete"] is None


def test_a_job_can_be_stopped_although_its_folder_takes_no_new_file(monkeypatch):
    with Disks() as disks:
        disk = disks.new("disk")
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(disk))
        job = cl.submit("echo begin; sleep 600")
        wait_for_text(job, "begin")
        with disks.read_only(disk):
            job.stop()
            wait_until(lambda: is_gone(record(job).pid))
        assert job.wait() is cl.Status.STOPPED
        wait_until(lambda: not processes_using(disk))


@pytest.mark.slow
def test_a_job_and_a_session_that_end_on_a_full_disk_keep_their_lines(monkeypatch):
    with Disks() as disks:
        disk = disks.new("disk", size="8m")
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(disk))
        job = cl.submit(f"echo begin; {waits_for('go')}; seq 5000; exit 3")
        wait_for_text(job, "begin")
        with disks.full(disk):
            Path("go").touch()
            elsewhere = {"IPY_CONSOLELOG_HOME": str(Path("state").absolute())}
            run_script("print('kept')", IPY_CONSOLELOG_DIRECTORY=str(disk), **elsewhere, **ON)
            wait_until(lambda: job.status() is cl.Status.FAILED)
            with pytest.raises(TimeoutError):
                job.wait(8)  # Longer than a session's readers wait.
        assert (job.wait(), job.exit_code) == (cl.Status.FAILED, 3)
        assert numbers(printed(job)) == list(range(1, 5001))
        assert why_incomplete(job.id) is None
        wait_until(lambda: not processes_using(elsewhere["IPY_CONSOLELOG_HOME"]))
        assert texts(folder=disk) == ["kept"]
        wait_until(lambda: not processes_using(disk))


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend",
    [
        pytest.param("cluster", marks=pytest.mark.ray),
        pytest.param("slurm", marks=pytest.mark.slurm),
    ],
)
def test_a_copy_outwaits_a_local_job_and_its_job_can_be_stopped(backend, request, monkeypatch):
    monkeypatch.setenv(DISK_WAIT_VARIABLE, "1")
    cluster = request.getfixturevalue(backend)
    where = {"slurm": True} if backend == "slurm" else {"address": cluster.url}
    source = (
        f"{flood()[2]}open('{Path.cwd()}/pid', 'w').write(str(os.getpid())); os.system('sleep 600')"
    )
    job = cl.submit(python(source), **where)
    wait_for_text(job, "begin\n")
    with refusing(job):
        Path("go").touch()
        pid = int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text()))
        wait_until_it_stops_reading(job)
        job.stop()
        wait_until(lambda: is_gone(pid))
        if backend == "slurm":  # The outcome is noted at once, since Slurm soon forgets it.
            wait_until(lambda: "CANCELLED" in str(record(job).backend))
    wait_until(lambda: job.wait() is cl.Status.STOPPED and not job.info()["incomplete"])
    assert numbers(printed(job)) == list(range(LINES))


@pytest.mark.slow
def test_a_copy_of_an_ended_job_is_completed_after_its_readers_have_stopped_waiting(monkeypatch):
    monkeypatch.setenv(DISK_WAIT_VARIABLE, "1")
    with OldCluster("2.9.3") as cluster:
        cluster.log = b"begin\n"
        job = cl.submit("true", address=cluster.url)
        wait_for_text(job, "begin")
        with refusing(job):
            cluster.log += b"".join(b"%d\n" % n for n in range(5000))
            cluster.status = "SUCCEEDED"
            assert job.wait() is cl.Status.SUCCEEDED
            assert "File too large" in job.info()["incomplete"]
            wait_until(lambda: time.time() - record(job).ended > 3)
        wait_until(lambda: not job.info()["incomplete"])
    assert numbers(printed(job)) == list(range(5000))
