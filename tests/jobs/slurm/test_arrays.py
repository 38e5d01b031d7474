"""An array is one job, which has every task's lines and succeeds only if every task does."""

import json
import re
import signal
from pathlib import Path

import psutil
import pytest
from jobs.helpers import assert_one_line_error, kill_recorder, record, wait_for_text
from jobs.slurm.slurm_cluster import slurm_id
from jobs.slurm.wrappers import wrap
from support import wait_until
from support.cli import cli, cli_here, start_cli, waits_for
from support.kernel import Kernel

import ipy_consolelog as cl
from ipy_consolelog._jobs.runner.companions import MAX_COMPANIONS

pytestmark = [pytest.mark.slurm, pytest.mark.usefixtures("slurm")]

TASK = "$SLURM_ARRAY_TASK_ID"


def lines_of(job):
    return sorted(job.log.read().splitlines())


def test_submit_waits_for_every_task_names_those_that_failed_and_exits_with_the_worst_code():
    command = f"echo task {TASK}; case {TASK} in 3) exit 7;; 4) exit 2;; esac"
    done = cli("submit", "--slurm-option", "array=1-5%3", "--name", "sweep", "--", command)
    array = re.search(r"slurm:\d+", done.stderr)[0]
    assert done.returncode == 7
    assert sorted(done.stdout.splitlines()) == [f"[{n}] task {n}" for n in range(1, 6)]
    failures = f"2 of 5 tasks failed: {array}_3 (exit code 7); {array}_4 (exit code 2)."
    assert done.stderr.splitlines()[-1].endswith(failures)

    assert cli("logs", array).stdout == done.stdout
    task = cl.get_job(f"{array}_4")
    assert (task.exit_code, task.name, task.log.read()) == (2, "sweep", "task 4\n")
    assert len(json.loads(cli_here("list", "--failed", "--json").stdout)) == 3


def test_a_job_handle_tells_of_the_whole_array():
    command = f"echo {TASK} >&2; [ {TASK} = 0 ] || {{ {waits_for('go')}; kill -9 $$; }}"
    job = cl.submit(command, slurm={"array": "0,5", "error": "%j.err"})
    assert cl.get_job(f"slurm:{slurm_id(job)}_0").wait(60) is cl.Status.SUCCEEDED
    with pytest.raises(TimeoutError):
        job.wait(0.5)
    Path("go").touch()
    assert (job.wait(60), job.exit_code) == (cl.Status.FAILED, 137)
    assert cl.get_job(job.id).exit_code == 137
    assert f"slurm:{slurm_id(job)}_5 (killed by SIGKILL)" in job.info()["message"]
    assert sorted(line.text for line in job.log.tail() if line.kind == "err") == ["[0] 0", "[5] 5"]


def test_a_cell_that_submits_an_array_shows_the_whole_array():
    with Kernel() as kernel:
        kernel.run("%load_ext ipy_consolelog")
        command = f"'echo task {TASK}; exit {TASK}'"
        kernel.run(f"job = %consolelog submit --slurm-option array=0-1 -- {command}")
        shown = kernel.run("job.wait(); job").text
        log = kernel.run("job.log").text
    heading, whole, first, second, *_ = shown.splitlines()
    assert heading == "2 tasks: 1 failed, 1 succeeded"
    assert re.match(r"FAILED \(1\) +All tasks: ", whole)
    assert re.match(r"SUCCEEDED .* slurm:\d+_0 ", first)
    assert re.match(r"FAILED \(1\) .* slurm:\d+_1 .* last line: task 1$", second)
    assert {"[0] task 0", "[1] task 1"} <= set(log.splitlines())


def test_ctrl_c_detaches_and_stop_ends_every_task(slurm):
    words = ("--slurm-option", "array=1-4%2", "--submission-id=sweep", "--", "echo go; sleep 600")
    with start_cli("submit", *words) as submit:
        assert {submit.stdout.readline() for _ in range(2)} == {"[1] go\n", "[2] go\n"}
        submit.send_signal(signal.SIGINT)
        assert (submit.wait(60), "stop sweep" in submit.stderr.read()) == (130, True)
    job = cl.get_job("sweep")
    assert job.status() is cl.Status.RUNNING
    assert "4 of 4 tasks got cancelled" in cli_here("stop", "sweep").stderr
    assert {log.status() for log in cl.list_logs()} == {cl.Status.STOPPED}
    tasks = [f"{slurm_id(job)}_{number}" for number in range(1, 5)]
    assert {slurm.states()[task] for task in tasks} == {"CANCELLED"}


def test_a_task_that_is_cancelled_while_pending_is_stopped_and_the_array_is_no_success(slurm):
    job = cl.submit(f"echo {TASK}", slurm={"array": "1-3", "hold": True})
    wait_until(lambda: "its owner to release it" in record(job).message)
    assert job.status() is cl.Status.PENDING
    stopped = cli_here("stop", f"slurm:{slurm_id(job)}_2")
    assert (stopped.returncode, "cancelled before it started" in stopped.stderr) == (0, True)
    slurm.run("scontrol", "release", slurm_id(job))
    assert (job.wait(60), lines_of(job)) == (cl.Status.STOPPED, ["[1] 1", "[3] 3"])
    assert job.info()["message"] == f"1 of 3 tasks got cancelled: slurm:{slurm_id(job)}_2."


def test_a_task_past_the_recorders_limit_is_copied_when_it_ends_or_is_asked_for(slurm):
    last = MAX_COMPANIONS + 4
    options = {"array": f"1-{last}", "hold": True}
    job = cl.submit(f"echo {TASK}; [ {TASK} != {last} ]", slurm=options)
    array = slurm_id(job)
    assert len({log._record().recorder_pid for log in cl.list_logs()}) == 1
    asked = cl.get_job(f"slurm:{array}_{last - 1}")
    assert asked.status() is cl.Status.PENDING
    psutil.Process(record(asked).recorder_pid).kill()

    slurm.run("scancel", f"{array}_{last - 2}")
    slurm.run("scontrol", "release", f"{array}_{last}")
    wait_until(lambda: all(word in record(job).message for word in ("failed", "cancelled")))
    assert wait_until(lambda: lines_of(job)) == [f"[{last}] {last}"]

    slurm.run("scontrol", "release", f"{array}_[1-{last - 3},{last - 1}]")
    assert (job.wait(90), job.exit_code) == (cl.Status.FAILED, 1)
    assert lines_of(job) == sorted(f"[{n}] {n}" for n in range(1, last + 1) if n != last - 2)


def test_after_a_killed_recorder_an_array_has_each_line_of_each_task_once(slurm):
    last = MAX_COMPANIONS + 2
    command = f"echo one; echo; {waits_for('go')}; echo two; exit $(({TASK} == {last}))"
    job = cl.submit(command, slurm={"array": f"1-{last}", "hold": True})
    slurm.run("scontrol", "release", f"{slurm_id(job)}_[1-2]")
    wait_until(lambda: len(lines_of(job)) == 4)
    wait_until(lambda: record(job).backend.get("checkpoint", {}).get("offsets", {}).get("out"))
    kill_recorder(job)
    Path("go").touch()
    slurm.run("scontrol", "release", f"{slurm_id(job)}_[3-{last}]")
    cli_here("list")
    assert (job.wait(90), job.exit_code, job.info()["incomplete"]) == (cl.Status.FAILED, 1, None)
    wanted = (f"[{n}] {text}" for n in range(1, last + 1) for text in ("one", "", "two"))
    assert lines_of(job) == sorted(wanted)


def test_a_file_that_all_tasks_share_is_shown_once_and_as_nobodys():
    job = cl.submit(f"echo {TASK}", slurm={"array": "1-3", "output": "all-%A.out"})
    job.wait(60)
    printed = [line for line in lines_of(job) if "consolelog" not in line]
    assert printed == ["[*] 1", "[*] 2", "[*] 3"]
    assert "Every task of its array writes to" in job.info()["incomplete"]


def test_an_unrelated_job_under_a_tasks_id_is_not_taken_for_that_task():
    cl.submit("echo unrelated", submission_id="sweep_1").wait(60)
    job = cl.submit("echo ours; exit 3", slurm={"array": "1"}, submission_id="sweep")
    assert (job.wait(60), job.log.read()) == (cl.Status.FAILED, "[1] ours\n")


def test_an_array_that_the_controller_could_not_list_at_first_is_not_taken_for_a_task(monkeypatch):
    wrap("squeue", 'case "$*" in *--jobs=*) exit 1;; esac; exec "$real" "$@"', monkeypatch)
    job = cl.submit(f"echo {TASK}; exit {TASK}", slurm={"array": "0-1"})
    assert job.wait(60) is cl.Status.LOST
    wait_for_text(cl.get_job(job.id), "[1] 1")
    assert (job.wait(60), job.exit_code, lines_of(job)) == ("FAILED", 1, ["[0] 0", "[1] 1"])


def test_someone_elses_array_is_an_error_that_lists_its_tasks(slurm):
    array = slurm.submit("--array=1-2", "--hold")
    assert_one_line_error(cli("logs", f"slurm:{array}"), f"slurm:{array}_1, slurm:{array}_2")
