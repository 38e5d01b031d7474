"""Other people's jobs, and ours once their recorder or Slurm's memory of them has gone."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest
from jobs.helpers import (
    assert_one_line_error,
    files_holding,
    kill_recorder,
    python,
    record,
    wait_for_text,
)
from jobs.slurm.slurm_cluster import running_slurm, slurm_id
from support import wait_until
from support.cli import cli, cli_here, start_cli, waits_for

import ipy_consolelog as cl

pytestmark = pytest.mark.slurm


@pytest.fixture
def open_folder():
    """One that another user can work in."""
    with tempfile.TemporaryDirectory(prefix="their work") as folder:
        os.chmod(folder, 0o777)
        yield folder


def test_the_first_look_at_someone_elses_finished_job_tells_the_truth(slurm, open_folder):
    colleague = {"user": "nobody"} if slurm.has_other_users else {}
    options = ("--job-name=fit", "--array=7", "--output=%x %u %A_%3a on %N 100%%.txt")
    array = slurm.submit(*options, script="seq 50000; exit 3", cwd=open_folder, **colleague)
    slurm.wait_for(f"{array}_7", "FAILED")
    shown = cli("logs", f"slurm:{array}_7")
    assert shown.stdout.split() == [str(number + 1) for number in range(50000)]
    info = json.loads(cli_here("status", "--json", f"slurm:{array}_7").stdout)
    assert (info["status"], info["exit_code"], info["incomplete"]) == ("FAILED", 3, None)
    assert (info["name"], info["cwd"], info["host"]) == ("fit", open_folder, "lab")
    job = cl.get_job(f"slurm:{array}_7")
    times = slurm.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-hrtall", f"-j{array}", "-o%V %e")
    assert [record(job).created, record(job).ended] == [float(each) for each in times.split()]
    assert cli_here("clean", f"slurm:{array}_7").returncode == 0
    assert (cl.list_logs(), len(os.listdir(open_folder))) == ([], 1)


def test_a_job_submitted_by_hand_is_followed_from_pending_and_stopped(slurm):
    number = slurm.submit("--hold", script="echo begun; sleep 600")
    job = cl.get_job(f"slurm:{number}")
    assert job.status() is cl.Status.PENDING
    slurm.run("scontrol", "release", number)
    wait_for_text(job, "begun")
    assert cl.get_job(f"slurm:{number}").id == job.id
    assert cli_here("stop", f"slurm:{number}").returncode == 0
    assert slurm.states()[number] == "CANCELLED"


def test_what_cannot_be_found_is_named(slurm, tmp_path):
    number = slurm.submit("--output=gone-%j.txt")
    slurm.wait_for(number, "COMPLETED")
    os.unlink(f"gone-{number}.txt")
    assert_one_line_error(cli("logs", f"slurm:{number}"), f"{tmp_path}/gone-{number}.txt")
    assert_one_line_error(cli("status", "slurm:999999"), "knows no job 999999")
    assert cl.list_logs() == []


@pytest.mark.parametrize("look", ["handle", "get_job", "list", "search"])
def test_after_a_killed_mirror_the_next_look_catches_up_and_keeps_the_times(look, slurm):
    command = f"echo one; printf 'tw'; {waits_for('go')}; echo o; seq 3; exit 7"
    job = cl.submit(command, slurm=True)
    wait_until(lambda: record(job).backend.get("checkpoint", {}).get("offsets", {}).get("out"))
    first = job.log.tail()[0]
    kill_recorder(job)
    Path("go").touch()
    slurm.wait_for(slurm_id(job), "FAILED")
    if look == "list":
        assert "FAILED (7)" in cli("list", "--failed").stdout
    elif look == "search":
        assert job.id in cli("search", "-l", "two").stdout
    elif look == "get_job":
        assert cl.get_job(job.id).status() is cl.Status.FAILED
    assert (job.wait(60), job.exit_code, job.info()["incomplete"]) == (cl.Status.FAILED, 7, None)
    assert job.log.read() == "one\ntwo\n1\n2\n3\n"
    assert job.log.tail()[0] == first


def test_submit_exits_with_the_jobs_code_although_its_recorder_is_killed(slurm):
    words = ("--slurm", "--submission-id=fit", "--", f"echo one; {waits_for('go')}; exit 7")
    with start_cli("submit", *words) as submit:
        assert submit.stdout.readline() == "one\n"
        psutil.Process(record(cl.get_job("fit")).recorder_pid).kill()
        next(line for line in submit.stderr if "another takes over" in line)
        Path("go").touch()
        assert submit.wait(60) == 7


def test_a_new_recorder_masks_the_secrets_that_only_the_submitter_had(slurm, state_home):
    secrets = {"DB_PASSWORD": "two words & more", "SERVICE_TOKEN": "q7Zk2Lw9Xc4Vb8Nm"}
    script = f'echo one; {waits_for("go")}; echo "<$DB_PASSWORD> a${{SERVICE_TOKEN}}b $2"'
    command = ["sh", "-c", script, "sh", "--api-key", "Hj5Kd8Ps3Wq6"]
    job = cl.submit(command, slurm=True, env=secrets)
    wait_for_text(job, "one")
    kill_recorder(job)
    for secret in (*secrets.values(), command[-1]):
        assert files_holding(secret, state_home) == []
    Path("go").touch()
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "one\n<***> a***b ***\n")
    assert list(state_home.rglob("fingerprints")) == []


def test_a_mirror_killed_again_and_again_in_a_flood_copies_each_line_once(slurm):
    source = (
        "import itertools, os, time\n"
        "for n in itertools.takewhile(lambda _: not os.path.exists('go'), itertools.count()):\n"
        "    print(n); time.sleep(0.001)"
    )
    job = cl.submit(python(source), slurm=True)
    for _ in range(3):
        size = job.info()["size"]
        wait_until(lambda size=size: job.info()["size"] > size + 20_000)
        kill_recorder(job)
    Path("go").touch()
    assert job.wait(60) is cl.Status.SUCCEEDED
    assert job.log.read() == Path(f"slurm-{slurm_id(job)}.out").read_text()


def test_a_rerun_that_nobody_saw_and_that_emptied_the_file_is_marked(slurm):
    command = '[ "$SLURM_RESTART_COUNT" ] && exec seq 1000; echo first; exec sleep 600'
    job = cl.submit(command, slurm={"output": "out.txt"})
    wait_until(lambda: record(job).backend.get("checkpoint", {}).get("offsets", {}).get("out"))
    kill_recorder(job)
    slurm.run("scontrol", "requeue", slurm_id(job))
    slurm.start_now(slurm_id(job))
    slurm.wait_for(slurm_id(job), "COMPLETED")
    assert job.wait(60) is cl.Status.SUCCEEDED
    first, gap, *rerun = job.log.read().splitlines()
    assert (first, rerun) == ("first", [str(number + 1) for number in range(1000)])
    assert "ran the job again" in gap
    assert job.info()["incomplete"]


def test_what_slurm_has_forgotten_is_told_by_the_job_itself_or_is_unknown(monkeypatch):
    with running_slurm(remembered_seconds=2) as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        wait = f"echo begun; {waits_for('go')}"
        Path("job.sh").write_text(f"#!/bin/bash\n#SBATCH -J script\n{wait}\nexit 5\n")
        Path("killed.sh").write_text(f"#!/bin/bash\n#SBATCH -J killed\n{wait}\nkill -9 $$\n")
        jobs = {
            "command": cl.submit(f"{wait}; exit 7", slurm=True),
            "script": cl.submit("job.sh", slurm=True),
            "killed": cl.submit("killed.sh", slurm=True),
            "cancelled": cl.submit("echo begun; exec sleep 600", slurm=True),
            "theirs": cl.get_job(f"slurm:{slurm.submit(script=f'{wait}; echo last')}"),
        }
        for job in jobs.values():
            wait_for_text(job, "begun")
            kill_recorder(job)
        Path("go").touch()
        slurm.run("scancel", slurm_id(jobs["cancelled"]))
        wait_until(lambda: not slurm.states(), what="Slurm to forget them")
        cli_here("list")
        assert {name: (job.wait(60), job.exit_code) for name, job in jobs.items()} == {
            "command": ("FAILED", 7),
            "script": ("FAILED", 5),
            "killed": ("LOST", None),
            "cancelled": ("STOPPED", -15),
            "theirs": ("LOST", None),
        }
        assert "from the job's own files" in record(jobs["command"]).message
        theirs = cli("logs", f"slurm:{slurm_id(jobs['theirs'])}")
        assert theirs.stdout == "begun\nlast\n"
        assert "Slurm no longer knows job" in theirs.stderr


def test_a_job_is_followed_through_a_restart_of_the_controller(monkeypatch):
    with running_slurm() as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        job = cl.submit(f"echo one; {waits_for('a')}; echo two; {waits_for('b')}", slurm=True)
        wait_for_text(job, "one")
        with slurm.controller_down():
            wait_until(lambda: "Slurm does not answer" in record(job).message)
            Path("a").touch()
            wait_for_text(job, "two")
            assert job.status() is cl.Status.RUNNING
        Path("b").touch()
        assert (job.wait(60), job.info()["message"]) == (cl.Status.SUCCEEDED, "")


@pytest.mark.long
def test_what_the_controller_has_forgotten_is_asked_of_the_accounting_database(monkeypatch):
    with running_slurm(remembered_seconds=2, accounting=True) as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        followed = cl.get_job(f"slurm:{slurm.submit(script=waits_for('go') + '; exit 4')}")
        kill_recorder(followed)
        unseen = slurm.submit("--array=1-2", script="echo task $SLURM_ARRAY_TASK_ID; exit 6")
        apart = ("--output=%x on %N-%j.txt", "--error=errors-%j.txt")
        named = slurm.submit(*apart, script="echo out; echo err >&2")
        never_ran = slurm.submit("--array=1-3%2", "--hold")
        slurm.run("scancel", never_ran)
        Path("go").touch()
        wait_until(lambda: not slurm.states(), what="Slurm to forget them")
        assert cl.get_job(f"slurm:{never_ran}_2").status() is cl.Status.STOPPED
        if slurm.version >= (24, 5):
            lines = {line.kind: line.text for line in cl.get_job(f"slurm:{named}").log.tail()}
            assert lines == {"out": "out", "err": "err"}
        else:
            assert_one_line_error(cli("logs", f"slurm:{named}"), "give its path")
        assert (followed.wait(60), followed.exit_code) == (cl.Status.FAILED, 4)
        task = cl.get_job(f"slurm:{unseen}_2")
        assert (task.status(), task.exit_code, task.log.read()) == ("FAILED", 6, "task 2\n")
        assert_one_line_error(cli("status", f"slurm:{unseen}"), "is an array")


def test_a_failed_node_is_named_as_the_cause(monkeypatch):
    with running_slurm() as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        job = cl.submit("echo ready; sleep 600", slurm={"no-requeue": True})
        wait_for_text(job, "ready")
        slurm.run("scontrol", "update", "nodename=localhost", "state=down", "reason=test")
        assert job.wait(60) is cl.Status.FAILED
        assert "its node failed" in job.info()["message"]


def test_a_refusal_to_cancel_is_passed_on_and_the_job_is_still_followed(slurm, monkeypatch):
    if not slurm.has_other_users:
        pytest.skip("needs root, to be someone else")
    as_a_guest = f'#!/bin/sh\nexec setpriv --reuid=65534 {shutil.which("scancel")} "$@"\n'
    Path("scancel").write_text(as_a_guest)
    Path("scancel").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    name = f"slurm:{slurm.submit(script=waits_for('go'))}"
    assert_one_line_error(cli("stop", name), "is still running", "permission denied")
    Path("go").touch()
    assert cl.get_job(name).wait(60) is cl.Status.SUCCEEDED
