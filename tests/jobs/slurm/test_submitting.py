"""Commands, scripts and arrays that we submit to a real Slurm."""

import os
import time
from pathlib import Path

import pytest
from jobs.helpers import assert_one_line_error, python, record, wait_for_text
from jobs.slurm.slurm_cluster import slurm_id
from support import wait_until
from support.cli import cli, cli_here, waits_for

import ipy_consolelog as cl
from ipy_consolelog._jobs.api import submit_python

pytestmark = [pytest.mark.slurm, pytest.mark.usefixtures("slurm")]

SCRIPT = """\
#!/bin/bash -eu
#SBATCH --job-name=sweep
#SBATCH --output="my logs/%x-%j.txt"
#SBATCH --error="my logs/%x-%j.err"
echo "$SLURM_JOB_NAME [$1] ${BASH_ENV-} ${FROM_THEIRS-} $PYTHONUNBUFFERED"
echo trouble >&2
exit 7
"""


@pytest.mark.parametrize("is_from_windows", [False, True])
def test_a_scripts_own_lines_hold_and_its_error_file_is_stderr(is_from_windows, tmp_path):
    Path("my logs").mkdir()
    Path("theirs").write_text("FROM_THEIRS=yes")
    text = "\ufeff" + SCRIPT.replace("\n", "\r\n") if is_from_windows else SCRIPT
    Path("job.sh").write_bytes(text.encode())
    job = cl.submit(["job.sh", "a b"], slurm=True, env={"BASH_ENV": "./theirs"})
    assert (job.wait(60), job.exit_code) == (cl.Status.FAILED, 7)
    lines = {line.kind: line.text for line in job.log.tail()}
    assert lines == {"out": "sweep [a b] ./theirs yes 1", "err": "trouble"}
    assert Path(f"my logs/sweep-{slurm_id(job)}.err").read_text() == "trouble\n"
    assert Path("job.sh").read_bytes() == text.encode()


def test_a_signal_is_told_from_an_exit_code_that_looks_like_one():
    killed = cl.submit(
        python("import os; print('last words'); os.kill(os.getpid(), 9)"), slurm=True
    )
    exited = cl.submit(python("raise SystemExit(137)"), slurm=True)
    assert (killed.wait(60), killed.exit_code) == (cl.Status.FAILED, -9)
    assert "SIGKILL" in killed.info()["message"]
    assert killed.log.tail(2)[0].text == "last words"
    assert (exited.wait(60), exited.exit_code) == (cl.Status.FAILED, 137)


def test_a_cancelled_job_has_time_for_its_last_words(slurm):
    source = (
        "import signal, sys, time\n"
        "signal.signal(15, lambda *_: (time.sleep(0.5), print('saved'), sys.exit(3)))\n"
        "print('ready'); time.sleep(600)"
    )
    job = cl.submit(python(source), slurm=True)
    wait_for_text(job, "ready")
    slurm.run("scancel", slurm_id(job))
    assert job.wait(60) is cl.Status.STOPPED
    assert job.info()["message"] == "It was cancelled."
    assert "saved\n" in job.log.read()


def test_a_warning_signal_reaches_the_command(slurm):
    source = "import signal; signal.signal(10, lambda *_: print('warned')); print('ready'); "
    job = cl.submit(python(source + "signal.pause()"), slurm={"signal": "B:USR1@60"})
    wait_for_text(job, "ready")
    slurm.run("scancel", "--batch", "--signal=USR1", slurm_id(job))
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "ready\nwarned\n")


def test_a_pending_job_says_what_it_waits_for(slurm):
    held = cl.submit("echo first", slurm={"hold": True, "time": None})
    after = cl.submit("echo second", slurm={"dependency": f"afterok:{slurm_id(held)}"})
    assert held.status() is cl.Status.PENDING
    assert "its owner to release it" in cli_here("logs", held.id).stderr
    wait_until(
        lambda: f"another job (Dependency: afterok:{slurm_id(held)}" in record(after).message
    )
    assert f"[slurm:{slurm_id(held)}] [Waiting for its owner" in cli_here("list").stdout
    assert "cancelled before it started" in cli_here("stop", f"slurm:{slurm_id(after)}").stderr
    wait_until(lambda: time.time() > record(held).created + 2)  # Slurm counts whole seconds.
    slurm.run("scontrol", "release", slurm_id(held))
    assert (held.wait(60), held.log.read()) == (cl.Status.SUCCEEDED, "first\n")
    assert record(held).created + 1 < record(held).began <= record(held).ended
    assert "submitted:" in (never_ran := cli_here("status", after.id).stdout)
    assert "started:" not in never_ran
    assert (after.log.read(), after.info()["incomplete"]) == ("", None)


def test_preemption_is_named_as_the_cause(slurm):
    job = cl.submit("echo ready; sleep 600", slurm={"exclusive": True})
    wait_for_text(job, "ready")
    slurm.submit("--partition=urgent")
    assert job.wait(60) is cl.Status.FAILED
    assert "it was preempted" in job.info()["message"]


@pytest.mark.long
def test_a_time_limit_is_named_as_the_cause():
    job = cl.submit("sleep 600", slurm={"time": 1})
    assert job.wait(170) is cl.Status.FAILED
    assert "it reached its time limit of 1:00" in job.info()["message"]


@pytest.mark.parametrize("options", [{}, {"output": "emptied.txt"}])
def test_a_requeued_job_goes_on_in_the_same_log(options, slurm):
    command = 'echo "run ${SLURM_RESTART_COUNT:-0}"; [ "$SLURM_RESTART_COUNT" ] || exec sleep 600'
    job = cl.submit(command, slurm=options)
    wait_for_text(job, "run 0")
    slurm.run("scontrol", "requeue", slurm_id(job))
    wait_until(lambda: "its start time" in record(job).message)
    assert job.status() is cl.Status.PENDING
    slurm.start_now(slurm_id(job))
    assert job.wait(60) is cl.Status.SUCCEEDED
    lines = [line for line in job.log.read().splitlines() if "*** JOB" not in line]
    assert lines == ["run 0", '[consolelog: requeued reason="Run 2 follows."]', "run 1"]
    assert job.info()["incomplete"] is None


def test_a_file_that_other_jobs_write_to_does_not_pass_for_this_ones_alone(slurm):
    for name, is_shared in (("fixed.out", True), ("own-%j.out", False)):
        number = slurm.submit(f"--output={name}", script=f"echo {name}; touch -d 1min /dev/stdout")
        job = cl.get_job(f"slurm:{number}")
        job.wait(60)
        assert ("another job's output" in (job.info()["incomplete"] or "")) is is_shared


def test_two_jobs_that_write_to_one_file_at_once_both_say_so():
    command = f"echo $SLURM_JOB_ID; touch $SLURM_JOB_ID; {waits_for('go')}"
    one, other = (cl.submit(command, slurm={"output": "same.out"}) for _ in range(2))
    wait_until(lambda: all(os.path.exists(slurm_id(job)) for job in (one, other)))
    Path("go").touch()
    for job, rival in ((one, other), (other, one)):
        assert job.wait(60) is cl.Status.SUCCEEDED
        assert f"slurm:{slurm_id(rival)} also writes to" in job.info()["incomplete"]

    wait_until(
        lambda: time.time() > record(one).ended + 2 and time.time() > record(other).ended + 2
    )
    later = cl.submit("echo alone", slurm={"output": "same.out"})
    later.wait(60)
    assert (later.log.read(), later.info()["incomplete"]) == ("alone\n", None)


def test_a_likely_mistake_that_cannot_be_refused_gets_a_warning(capsys):
    Path("job.sh").write_text(SCRIPT)
    for command, said in (("bash job.sh", "#SBATCH lines do not count"), ("jbo.sh", "not found")):
        cl.submit(command, slurm={"hold": True})
        assert said in capsys.readouterr().err
    cl.submit("job.sh", slurm={"hold": True})
    assert capsys.readouterr().err == ""


def test_the_allocation_that_we_run_in_does_not_leak_into_the_job():
    show = "env | grep -E '^(SLURM_(NTASKS|MEM_PER_NODE)|CUDA_VISIBLE_DEVICES|KEPT)=' | sort"
    source = (
        "import os, ipy_consolelog as cl\n"
        "assert os.environ['SLURM_NTASKS'] == '3'\n"
        "os.environ.update(CUDA_VISIBLE_DEVICES='2', SLURM_MEM_PER_NODE='9', KEPT='yes')\n"
        f"cl.submit({show!r}, slurm=True, submission_id='inner').wait()"
    )
    outer = cl.submit(python(source), slurm={"ntasks": 3})
    assert outer.wait(60) is cl.Status.SUCCEEDED, outer.log.read()
    assert cl.open_log("inner").read() == "KEPT=yes\n"


def test_a_cell_runs_even_where_the_node_cannot_see_our_folder(slurm, state_home):
    source = '#SBATCH --array=1-2\r\n#PBS -o elsewhere\nprint("a\'b\\n#")\n'
    job = submit_python(source, slurm={"hold": True, "export": "NONE"})
    (state_home / "jobs" / job.id / "cell.py").unlink()
    slurm.run("scontrol", "release", slurm_id(job))
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "a'b\n#\n")
    assert os.listdir() == [f"slurm-{slurm_id(job)}.out"]


def test_a_file_that_the_job_moves_away_is_read_to_its_end():
    command = f"echo one; {waits_for('go')}; mv slurm-*.out kept; echo two"
    job = cl.submit(command, slurm=True)
    wait_for_text(job, "one")
    Path("go").touch()
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "one\ntwo\n")


def test_an_earlier_jobs_file_is_not_taken_for_this_ones(slurm):
    Path("out.txt").write_text("yesterday\n")
    os.utime("out.txt", (0, 0))
    job = cl.submit("echo today", slurm={"output": "out.txt"})
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "today\n")


def test_an_output_path_that_cannot_be_written_is_named(tmp_path):
    Path("file").touch()
    job = cl.submit("true", slurm={"output": "file/%j.out"})
    assert job.wait(60) is cl.Status.FAILED
    assert f"{tmp_path}/file/{slurm_id(job)}.out" in job.info()["message"]


def test_a_refusal_is_one_line_with_slurms_reason_and_leaves_nothing(state_home):
    for option, reason in [
        ("partition=nowhere", "invalid partition"),
        ("no-such-thing", "unrecognized option '--no-such-thing'"),
        ("time=soon", "Invalid --time specification"),
    ]:
        assert_one_line_error(cli("submit", "--slurm-option", option, "--", "true"), reason)
    assert (cl.list_logs(), os.listdir(state_home / "jobs")) == ([], [])


def test_doctor_says_that_slurm_answers():
    assert "Slurm answers. Its partitions: debug, urgent." in cli("doctor").stdout
