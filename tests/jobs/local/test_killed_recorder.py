"""A local job's recorder is restarted by its guard, as a session's is."""

import contextlib
import signal
from pathlib import Path

import psutil
import pytest
from jobs.helpers import files_holding, guard_of, is_gone, python, record, wait_for_text
from support import processes_using, wait_until
from support.cli import cli_here, waits_for
from support.logs import markers

import ipy_consolelog as cl
from ipy_consolelog._os import system

RESTARTED = "Lines may be missing: the recorder was restarted."


@pytest.fixture(params=["native", "portable"])
def on_both_paths(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv(system.PORTABLE_VARIABLE, "1")


def kill_and_wait_for_a_new_recorder(job):
    killed = record(job).recorder_pid
    psutil.Process(killed).kill()
    wait_until(lambda: record(job).recorder_pid != killed or record(job).status is cl.Status.LOST)
    assert record(job).status is not cl.Status.LOST


@contextlib.contextmanager
def no_recorder(job):
    """Kill the recorder, and hold its guard back meanwhile."""
    guard, recorder = guard_of(job), record(job).recorder_pid
    guard.suspend()
    psutil.Process(recorder).kill()
    wait_until(lambda: is_gone(recorder))
    yield
    guard.resume()


def printed(job):
    return [line.text for line in job.log.follow() if line.kind != "log"]


@pytest.mark.usefixtures("on_both_paths")
def test_a_follower_gets_the_rest_and_the_true_exit_code_after_repeated_kills(state_home):
    steps = "; ".join(f"echo step {n}; {waits_for(f'go{n}')}" for n in range(4))
    job = cl.submit(f"{steps}; seq 30000 >&2; exit 7")
    lines = (line.text for line in job.log.follow() if line.kind != "log")
    for n in range(4):
        assert next(lines) == f"step {n}"
        kill_and_wait_for_a_new_recorder(job)
        Path(f"go{n}").touch()
    assert list(lines) == [str(n) for n in range(1, 30_001)]
    assert (job.status(), job.exit_code) == (cl.Status.FAILED, 7)
    assert job.info()["incomplete"] == RESTARTED
    assert job.info()["command"][0] == "/bin/sh"
    wait_until(lambda: not processes_using(state_home), what="the guard and the rest to exit")


@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(
    ("last_command", "status", "code"),
    [("exit 0", "SUCCEEDED", 0), ("exit 143", "FAILED", 143), ("kill $$", "FAILED", -15)],
)
def test_a_job_that_ends_while_it_has_no_recorder(last_command, status, code):
    job = cl.submit(f"echo before; {waits_for('go')}; echo after; {last_command}")
    wait_for_text(job, "before")
    with no_recorder(job):
        Path("go").touch()
        wait_until(lambda: is_gone(record(job).pid))
        assert job.status() is cl.Status.RUNNING
    assert (job.wait(), job.exit_code) == (status, code)
    assert printed(job) == ["before", "after"]


@pytest.mark.usefixtures("on_both_paths")
def test_a_stop_that_is_asked_while_it_has_no_recorder_ends_the_whole_tree():
    job = cl.submit("env -i sh -c 'echo $$; exec sleep 600' & sleep 600")
    child = int(wait_until(job.log.read))
    with no_recorder(job):
        job.stop()
    assert (job.wait(), job.exit_code) == (cl.Status.STOPPED, -signal.SIGTERM)
    assert is_gone(child)


def test_a_job_whose_recorder_is_killed_while_stopping_it_is_still_stopped():
    job = cl.submit(
        f"trap 'echo asked; {waits_for('go')}; exit 0' TERM; echo ready; sleep 600 & wait"
    )
    wait_for_text(job, "ready")
    job.stop()
    wait_for_text(job, "asked")
    with no_recorder(job):
        Path("go").touch()
        wait_until(lambda: is_gone(record(job).pid))
    assert job.wait() is cl.Status.STOPPED


def test_a_new_recorder_masks_and_rotates_as_the_first_did(state_home, monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_MAX_BYTES", "10 KB")
    in_env, in_command = "correct-horse-battery", "staple4711xyz"
    script = f"echo ready; {waits_for('go')}; echo $MY_TOKEN $2; seq 1000"
    job = cl.submit(["sh", "-c", script, "sh", "--password", in_command], env={"MY_TOKEN": in_env})
    wait_for_text(job, "ready")
    kill_and_wait_for_a_new_recorder(job)
    Path("go").touch()
    assert printed(job)[:2] == ["ready", "*** ***"]
    assert files_holding(in_env, state_home) + files_holding(in_command, state_home) == []
    assert len(list(job.log.path.parent.glob("*.log"))) > 2


def test_a_line_that_was_unfinished_at_the_kill_is_kept():
    job = cl.submit(f"printf 'loading...'; {waits_for('go')}; echo done")
    wait_until(lambda: job.log.path.exists() and "~ loading" in job.log.path.read_text())
    wait_until(lambda: record(job).written == job.log.path.stat().st_size)
    kill_and_wait_for_a_new_recorder(job)
    Path("go").touch()
    assert printed(job) == ["loading...", "done"]


def test_a_traceback_that_the_killed_recorder_logged_is_still_the_error():
    source = f"""
import os, sys, traceback
try: 1 / 0
except Exception: traceback.print_exc()
os.system({waits_for("go")!r}); sys.exit(7)"""
    job = cl.submit(python(source))
    wait_for_text(job, "ZeroDivisionError")
    kill_and_wait_for_a_new_recorder(job)
    Path("go").touch()
    job.wait()
    assert job.info()["error"] == "ZeroDivisionError: division by zero"


def test_a_background_child_of_an_ended_job_is_still_recorded_and_can_be_stopped(state_home):
    job = cl.submit(f"({waits_for('go')}; echo late; exec sleep 600) & exit 3")
    job.wait()
    ended = record(job).ended
    kill_and_wait_for_a_new_recorder(job)
    Path("go").touch()
    wait_for_text(job, "\nlate")
    assert cli_here("stop", job.id).returncode == 0
    wait_until(lambda: not processes_using(state_home))
    assert (job.status(), job.exit_code, record(job).ended) == (cl.Status.FAILED, 3, ended)
    assert len(markers("end", job.log.path.parent)) == 1


@pytest.mark.usefixtures("on_both_paths")
def test_a_job_whose_parent_is_killed_is_recorded_to_its_end_and_never_called_a_success():
    job = cl.submit(f"echo before; {waits_for('go')}; echo after; exit 7")
    parent = psutil.Process(record(job).pid).parent()
    parent.kill()
    wait_until(lambda: is_gone(parent.pid))
    Path("go").touch()
    assert printed(job) == ["before", "after"]
    # Only a recent Linux tells the exit code to a process that is not the parent.
    assert (job.status(), job.exit_code) in [(cl.Status.FAILED, 7), (cl.Status.LOST, None)]
    assert job.info()["incomplete"] is None
