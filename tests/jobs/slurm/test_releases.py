"""What differs between Slurm's releases, and what only some clusters do."""

import os
import re
from pathlib import Path

import pytest
from jobs.helpers import record, wait_for_text
from jobs.slurm.slurm_cluster import add_sibling, running_slurm, slurm_id
from jobs.slurm.wrappers import wrap
from support import wait_until
from support.cli import waits_for

import ipy_consolelog as cl

pytestmark = pytest.mark.slurm

TWO_RUNS = 'echo "run ${SLURM_RESTART_COUNT:-0}"; [ "$SLURM_RESTART_COUNT" ] || exec sleep 600'
REQUEUED = '[consolelog: requeued reason="Run 2 follows."]'


def edit_squeues_answers(sed_script, monkeypatch):
    """One node cannot be made to say these things. `|` stands for the end of a field."""
    Path("edits").write_text(sed_script.replace("|", "\x1f"))
    wrap("squeue", '"$real" "$@" | sed -E -f "$here/edits"', monkeypatch)


def lines_without_notices(job):
    return [line for line in job.log.read().splitlines() if "*** JOB" not in line]


def test_a_job_with_no_error_file_has_a_whole_log(slurm):
    ours = cl.submit("echo ours", slurm=True)
    theirs = slurm.submit(script="echo theirs")
    slurm.wait_for(theirs, "COMPLETED")
    for job, text in ((ours, "ours\n"), (cl.get_job(f"slurm:{theirs}"), "theirs\n")):
        assert (job.wait(60), job.log.read(), job.info()["incomplete"]) == ("SUCCEEDED", text, None)


def test_the_default_file_is_found_in_a_folder_whose_name_looks_like_a_pattern(slurm):
    Path("50%jobs").mkdir()
    job = cl.submit("echo found", slurm=True, cwd="50%jobs")
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "found\n")


def test_every_symbol_in_a_file_name_is_filled_in_as_this_release_does(slurm):
    pattern = "%A-%a-%b-%3b-%J-%4j-%N-%n-%r-%3r-%S-%s-%t-%u-%x-%q-%2q-%%.txt"
    ours = cl.submit("echo ours", slurm={"output": pattern})
    theirs = slurm.submit("--array=13", f"--output={pattern}", script="echo theirs")
    slurm.wait_for(f"{theirs}_13", "COMPLETED")
    assert cl.get_job(f"slurm:{theirs}_13").log.read() == "theirs\n"
    assert (ours.wait(60), ours.log.read()) == (cl.Status.SUCCEEDED, "ours\n")


@pytest.mark.parametrize("pattern", ["%j-%r.out", "%S.out"])
def test_a_requeued_job_is_followed_into_the_file_of_each_run(pattern, slurm):
    """Before Slurm 25.11 these symbols stay as they are, and both runs have one file."""
    job = cl.submit(TWO_RUNS, slurm={"output": pattern})
    wait_for_text(job, "run 0")
    slurm.run("scontrol", "requeue", slurm_id(job))
    wait_for_text(job, "requeued")
    slurm.start_now(slurm_id(job))
    assert (job.wait(60), job.info()["incomplete"]) == (cl.Status.SUCCEEDED, None)
    assert lines_without_notices(job) == ["run 0", REQUEUED, "run 1"]


def test_earlier_runs_with_files_of_their_own_are_read_or_said_to_be_missing(slurm):
    jobs = [slurm.submit(f"--output=%j-{each}", script=TWO_RUNS) for each in ("%r", "%S")]
    for number in jobs:
        wait_until(lambda number=number: any(map(os.path.getsize, Path().glob(f"{number}-*"))))
        slurm.run("scontrol", "requeue", number)
    for number in jobs:
        slurm.start_now(number)
    for number in jobs:
        slurm.wait_for(number, "COMPLETED")
    by_count, by_sluid = (cl.get_job(f"slurm:{number}") for number in jobs)
    assert by_sluid.info()["incomplete"]
    assert lines_without_notices(by_sluid)[-1] == "run 1"
    if slurm.version >= (25, 11):
        assert lines_without_notices(by_count) == ["run 0", REQUEUED, "run 1"]
    assert bool(by_count.info()["incomplete"]) is (slurm.version < (25, 11))


def test_a_job_for_which_slurm_has_no_exit_code_still_gets_its_outcome(slurm, monkeypatch):
    edit_squeues_answers(r"s/(|FAILED|[^|]*|)[0-9:]+/\1/", monkeypatch)
    job = cl.submit("exit 3", slurm=True)
    assert (job.wait(60), job.exit_code) == (cl.Status.FAILED, None)


def test_a_job_that_awaits_an_expedited_rerun_is_pending(slurm, monkeypatch):
    edit_squeues_answers("s/|PENDING|/|EXPEDITING|/", monkeypatch)
    job = cl.submit("true", slurm={"hold": True})
    assert (job.status(), "EXPEDITING" in job.info()["message"]) == (cl.Status.PENDING, True)


def test_a_job_that_a_sibling_cluster_has_taken_is_followed_to_its_end(slurm, monkeypatch):
    edit_squeues_answers("s/^([0-9]+|[0-9]+|)[A-Z]+/\\1REVOKED/", monkeypatch)
    job = cl.submit(f"echo begun; {waits_for('go')}; exit 3", slurm=True)
    wait_for_text(job, "begun")
    wait_until(lambda: "Another cluster of the federation" in record(job).message)
    Path("go").touch()
    assert (job.wait(60), job.exit_code) == (cl.Status.FAILED, 3)


@pytest.mark.long
def test_in_a_real_federation_a_job_is_followed_on_the_cluster_that_runs_it(monkeypatch):
    with running_slurm(accounting=True) as slurm:
        monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        add_sibling(slurm)
        slurm.run("scontrol", "update", "nodename=localhost", "state=drain", "reason=test")
        command = f"echo $SLURM_CLUSTER_NAME; {waits_for('go')}; exit 3"
        jobs = [
            cl.submit(command, slurm=True),
            cl.submit(command, slurm={"clusters": "lab,annex"}),
            cl.get_job(f"slurm:{slurm.submit(script=command)}"),
        ]
        for job in jobs:
            wait_for_text(job, "annex")
        Path("go").touch()
        for job in jobs:
            assert (job.wait(60), job.exit_code, job.info()["host"]) == ("FAILED", 3, "annex")


def test_the_controller_is_asked_about_one_owner_at_a_time(slurm, monkeypatch):
    """Given a list of owners, it would send every job that it has."""
    if not slurm.has_other_users:
        pytest.skip("needs root, to be someone else")
    wrap("squeue", 'echo "$@" >>"$here/asked"; exec "$real" "$@"', monkeypatch)
    theirs = cl.get_job(f"slurm:{slurm.submit('--hold', user='nobody', cwd='/')}")
    ours = cl.submit("true", slurm=True)
    assert ours.wait(60) is cl.Status.SUCCEEDED
    slurm.run("scancel", slurm_id(theirs))
    assert theirs.wait(60) is cl.Status.STOPPED
    assert set(re.findall(r"--user=(\S+)", Path("asked").read_text())) == {"0", "65534"}
