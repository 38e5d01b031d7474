"""Mistakes, and the states that one node cannot cause."""

import pytest
from jobs.helpers import assert_one_line_error
from support.cli import cli, cli_here

import ipy_consolelog as cl
from ipy_consolelog._jobs.slurm import commands, files, names, states
from ipy_consolelog._jobs.slurm.commands import JobRow
from ipy_consolelog._jobs.slurm.job_state import JobState
from ipy_consolelog._jobs.slurm.self_report import SelfReport

ROW = JobRow(
    "12", number="12", state="RUNNING", nodes="n[1-2]", host="n1.lab", folder="/w", user="u"
)


def test_without_sbatch_the_error_says_where_to_go(tmp_path):
    for command in (["submit", "--slurm", "--", "true"], ["logs", "slurm:1"]):
        assert_one_line_error(cli(*command, PATH=str(tmp_path)), "Cannot run s", "login node")
    assert cl.list_logs() == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"slurm": "gpu"}, "dict of sbatch's long options"),
        ({"slurm": {"p": "gpu"}}, "not a long option"),
        ({"slurm": {"time=1 --hold": 1}}, "not a long option"),
        ({"slurm": {"time": [1]}}, "must be text, a number or True"),
        ({"slurm": {"wrap": "true"}}, "Give the command itself"),
        ({"slurm": True, "address": "http://127.0.0.1:1"}, "only one of them"),
        ({"slurm": True, "entrypoint_num_gpus": 1}, "is for Ray jobs"),
        ({"slurm": True, "command": "sbatch job.sh"}, "Leave sbatch out"),
        ({"slurm": True, "command": "--time=5 job.sh"}, "Give it as a Slurm option"),
        ({"slurm": True, "command": __file__}, "Name its interpreter first"),
    ],
)
def test_a_mistake_is_named_before_slurm_is_asked(arguments, said):
    with pytest.raises(cl.ConsoleLogError, match=said):
        cl.submit(**{"command": "true"} | arguments)


@pytest.mark.parametrize("name", ["slurm:", "slurm:--all", "slurm:1,2", "slurm:1_[1-3]"])
def test_only_one_jobs_number_can_follow_the_colon(name):
    assert_one_line_error(cli("stop", name), "is not a Slurm job", "slurm:1234_5")


def test_slurms_own_spellings_are_pointed_to_ours():
    assert "--slurm-option KEY=VALUE" in cli_here("submit", "--slurm", "--time=5", "true").stderr
    for command in ("logs", "status", "stop"):
        assert_one_line_error(cli_here(command, "8_1"), "write slurm:8_1")


@pytest.mark.parametrize("name", ["RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"])
def test_a_job_that_runs_here_despite_rays_variable_says_so(name, monkeypatch):
    monkeypatch.setenv(name, "http://127.0.0.1:1")
    done = cli_here("submit", "--", "echo", "here")
    assert (done.stdout, f"add --address ${name}" in done.stderr) == ("here\n", True)


@pytest.mark.parametrize(
    ("state", "status", "cause", "notice"),
    [
        (
            "OUT_OF_MEMORY",
            "253",
            "out of memory",
            "Detected 1 oom-kill event(s) in StepId=12.batch. Some of your processes",
        ),
        (
            "OUT_OF_MEMORY",
            "0:125",
            "out of memory",
            "Detected 1 oom_kill event in StepId=12.batch. Some of the step tasks",
        ),
        (
            "FAILED",
            "",
            "",
            "*** JOB 12 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TASK FAILURE ***",
        ),
        (
            "FAILED",
            "",
            "",
            "*** JOB 12 ON n1 FAILED (non-zero exit code or other failure mode) ***",
        ),
        (
            "NODE_FAIL",
            "0",
            "its node failed",
            "*** JOB 12 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO NODE FAILURE, SEE LOG ***",
        ),
        (
            "TIMEOUT",
            "0",
            "it reached its time limit",
            "*** JOB 12 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***",
        ),
    ],
)
def test_a_cause_is_named_by_slurm_or_by_its_notice_in_the_file(state, status, cause, notice):
    ending = states.ending(ROW._replace(state=state, status=status))
    assert (ending.status, ending.exit_code, ending.cause) == (cl.Status.FAILED, None, cause)
    exited_cleanly = SelfReport(0, "12", "n1", 0, 1.0)
    found = states.ending_in_files(ROW, exited_cleanly, f"slurmstepd: error: {notice}\n", 2.0)
    assert (found.status, found.cause) == (cl.Status.FAILED, cause)
    assert states.ending_in_files(ROW._replace(number="1"), None, notice, 2.0) is None


@pytest.mark.parametrize("cause", ["", " DUE to SIGNAL Terminated", " DUE to SIGNAL Killed"])
def test_a_cancelled_job_that_exits_cleanly_is_stopped_by_every_releases_notice(cause):
    notice = f"error: *** JOB 12 ON n1 CANCELLED AT 2026-01-02T03:04:05{cause} ***\n"
    found = states.ending_in_files(ROW, SelfReport(0, "12", "n1", 0, 1.0), notice, 2.0)
    assert found.status is cl.Status.STOPPED


def test_a_state_that_we_have_never_heard_of_is_not_an_ending():
    assert not states.is_final(ROW._replace(state="HIBERNATING"))


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("", "/w/slurm-12.out"),
        ("%N.%n.%t.%s", "/w/n1.0.0.batch"),
        ("/x/%5j-%A-%a", "/x/00012-12-4294967294"),
        (r"\%j", "/w/%j"),
        ("%b-%3b", "/w/4-004"),
        ("%r-%3r", "/w/0-000"),
        ("50%-%q", "/w/50%-%q"),
    ],
)
def test_a_pattern_is_filled_in_as_slurm_does(pattern, path, monkeypatch):
    monkeypatch.setattr(commands, "is_at_least", lambda release: True)
    assert files.paths(ROW._replace(out=pattern)) == {"out": path}


def test_a_record_that_took_newer_slurms_null_for_an_error_file_is_resumed_without_it():
    row = ROW._asdict() | {"out": "/w/slurm-%j.out", "err": "(null)"}
    del row["sluid"]
    places = {"out": ["/w/slurm-12.out", 0], "err": ["/w/(null)", 0]}
    kept = {"row": row, "cluster": "", "report": "", "appends": True, "files": places, "marked": 0}
    job = JobState.of({"job": kept})
    assert (files.paths(job.row), list(job.files)) == ({"out": "/w/slurm-12.out"}, ["out"])


def test_a_large_arrays_tasks_are_named_in_ranges():
    def named(numbers):
        return names.name_tasks([JobRow(f"9_{number}") for number in numbers])

    assert named(range(0, 100, 5)) == "slurm:9_[0-95:5]"
    assert named([*range(20), 30, 32, 33]) == "slurm:9_[0-19,30,32-33]"
