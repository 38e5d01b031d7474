"""Real jobs, which notify a receiver on loopback, and the `notify` command."""

import sys
from pathlib import Path

import psutil
import pytest
from jobs.helpers import files_holding, free_port, is_gone, kill_recorder, record, wait_for_text
from support import WINDOWS, command_lines_using, wait_until
from support.cli import cli_here
from support.notifications import TOPIC, Receiver

import ipy_consolelog as cl
from ipy_consolelog._config import definitions

PRINT_VARIABLE = "import os; print('variable:', os.environ.get('IPY_CONSOLELOG_NOTIFY'))\n"
WAIT_FOR_GO = "import os, time\nwhile not os.path.exists({!r}): time.sleep(0.02)\n"


@pytest.fixture
def receiver(monkeypatch, no_ambient_cluster):
    with Receiver() as receiver:
        monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", receiver.url)
        yield receiver


@pytest.fixture
def all_work_is_long(monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY_AFTER", "0")


def script(source):
    Path("train.py").write_text(source)
    return [sys.executable, Path("train.py").resolve(), "--private"]


def script_that_waits():
    return script(PRINT_VARIABLE + WAIT_FOR_GO.format(str(Path("go").resolve())))


def status(job):
    return " ".join(cli_here("status", job.id).stdout.split())


@pytest.mark.parametrize("backend", ["local", pytest.param("ray", marks=pytest.mark.ray)])
def test_a_job_notifies_once_waits_for_no_receiver_and_stores_no_url(
    backend, request, state_home, all_work_is_long, monkeypatch
):
    where = {"address": request.getfixturevalue("cluster").url} if backend == "ray" else {}
    receiver = request.getfixturevalue("receiver")
    receiver.may_answer.clear()
    monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", f"{receiver.url}?rto=600")
    job = cl.submit(script(f"{PRINT_VARIABLE}raise KeyError('private')"), name="private", **where)
    assert job.wait(60) is cl.Status.FAILED
    assert f"variable: {None if where else '***'}\n" in job.log.read()
    receiver.wait_for(1)
    wait_until(lambda: is_gone(record(job).recorder_pid), what="the runner to exit")
    assert 'notification: sending "train.py failed"' in status(job)
    receiver.may_answer.set()
    assert receiver.all_titles(state_home) == ["train.py failed"]
    assert receiver.received[0]["message"].endswith(f"s: KeyError, exit code 1. Job {job.id}.")
    assert "private" not in str(receiver.received)
    assert files_holding(TOPIC, state_home) == []
    assert 'notification: sent "train.py failed"' in status(job)
    assert cli_here("clean", job.id).returncode == 0
    assert list((state_home / "notifications").iterdir()) == []


@pytest.mark.slurm
def test_slurm_gets_no_url_and_an_array_or_a_job_notifies_once(
    slurm, receiver, state_home, all_work_is_long
):
    job = cl.submit(script_that_waits(), slurm=True)
    fail = "import os, sys; sys.exit(3 * (os.environ['SLURM_ARRAY_TASK_ID'] == '1'))"
    array = cl.submit([sys.executable, "-c", fail], slurm={"array": "0-2"})
    wait_for_text(job, "variable: None\n")
    kill_recorder(job)
    job.status()  # This starts a new runner, with this process's URL.
    Path("go").touch()
    assert (job.wait(60), array.wait(60)) == (cl.Status.SUCCEEDED, cl.Status.FAILED)
    python = Path(sys.executable).name
    assert sorted(receiver.all_titles(state_home)) == [f"{python} failed", "train.py finished"]
    assert f": exit code 3. Job {array.id}." in str(receiver.received)
    assert files_holding(TOPIC, state_home) == []


@pytest.mark.slurm
@pytest.mark.long
def test_a_job_that_is_only_looked_at_notifies_when_asked(
    slurm, receiver, state_home, all_work_is_long
):
    wait = f"until [ -e {Path('go').resolve()} ]; do sleep 0.1; done"
    looked_at, asked = (f"slurm:{slurm.submit(script=wait)}" for _ in "12")
    jobs = [cl.get_job(looked_at)]
    assert cli_here("notify", asked).returncode == 0
    jobs.append(cl.get_job(asked))
    Path("go").touch()
    assert [job.wait(60) for job in jobs] == [cl.Status.SUCCEEDED] * 2
    assert receiver.all_titles(state_home) == ["A job finished"]
    assert jobs[1].id in receiver.received[0]["message"]


def test_a_short_job_notifies_only_when_asked_and_a_refusal_shows_in_status(receiver, state_home):
    receiver.status = 500
    short, asked = cl.submit(script_that_waits()), cl.submit(script_that_waits())
    assert "notify: when it ends, if that took 5m 0s or more" in status(short)
    assert (
        cli_here("notify", asked.id).stderr == f"You will be notified when job {asked.id} ends.\n"
    )
    Path("go").touch()
    assert (short.wait(60), asked.wait(60)) == (cl.Status.SUCCEEDED, cl.Status.SUCCEEDED)
    assert receiver.all_titles(state_home) == ["train.py finished"]
    assert "notif" not in status(short).replace(str(Path.cwd()), "")
    assert 'notification: FAILED TO SEND "train.py finished"' in status(asked)
    assert "json://*** answered with HTTP status 500." in status(asked)
    assert "There is nothing to wait for." in cli_here("notify", asked.id).stderr


@pytest.mark.skipif(WINDOWS, reason="It has no guard.")
def test_a_runner_that_is_restarted_after_the_end_does_not_notify_again(
    receiver, state_home, all_work_is_long
):
    # The background child keeps the runner at work after the job has ended.
    job = cl.submit("(until [ -e go ]; do sleep 0.02; done) & kill -9 $$")
    assert "s: killed by SIGKILL. " in receiver.wait_for(1)["message"]
    assert TOPIC not in str(command_lines_using(state_home))
    psutil.Process(killed := record(job).recorder_pid).kill()
    wait_until(lambda: record(job).recorder_pid != killed)
    Path("go").touch()
    assert receiver.all_titles(state_home) == ["sh died"]


def test_notify_says_when_the_run_has_no_url_even_if_the_asker_has_one(monkeypatch):
    job = cl.submit(script_that_waits())
    assert "There is no URL to notify." in cli_here("notify", "--test").stderr
    monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", f"json://127.0.0.1:{free_port()}")
    done = cli_here("notify", job.id)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Job {job.id} has no URL to notify, or started without")
    assert "Set IPY_CONSOLELOG_NOTIFY" in done.stderr


def test_a_trial_tries_every_url_and_names_those_that_fail_by_scheme(receiver, monkeypatch):
    assert cli_here("notify", "--test").stderr == "Sent a trial notification to json://***.\n"
    with Receiver() as gone:
        pass
    monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", f"nosuch://{TOPIC} {gone.url} {receiver.url}")
    done = cli_here("notify", "--test")
    assert (done.returncode, len(receiver.received)) == (1, 2)
    assert done.stderr == (
        "Error: The trial failed. nosuch://*** (URL 1 of 3) is not a URL that Apprise can use. "
        "json://*** (URL 2 of 3) could not be reached, or did not answer in time. "
        "Check the `notify` setting.\n"
    )


@pytest.mark.long
def test_a_sender_gives_up_on_a_receiver_that_hangs_for_good(receiver, monkeypatch):
    receiver.may_answer.clear()
    monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", f"{receiver.url}?rto=600")
    assert "json://*** did not answer within 30 s." in cli_here("notify", "--test").stderr


def test_a_missing_extra_is_one_line_and_fails_no_job(
    receiver, state_home, all_work_is_long, monkeypatch, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['apprise'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "apprise", None)
    monkeypatch.setattr(definitions, "_shown_warnings", set())
    line = "Notifications need the extra `notify`. Install it: pip install apprise"
    assert cli_here("notify", "--test").stderr == f"Error: {line}\n"
    done = cli_here("submit", "--no-wait", "--", sys.executable, "-c", "")
    assert done.stderr == f"{line}\n"
    job = cl.get_job(done.stdout.strip())
    assert job.wait(60) is cl.Status.SUCCEEDED
    assert receiver.all_titles(state_home) == []
    assert line in status(job)
    assert not record(job).can_notify  # So a bell uses the browser's notification.
