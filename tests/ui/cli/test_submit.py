import json
import os
import signal
import sys
from pathlib import Path

import pytest
from jobs.helpers import is_gone, kill_recorder
from support import wait_until
from support.cli import cli, start_cli, waits_for
from support.handmade import HandMadeLog

import ipy_consolelog as cl
from ipy_consolelog import Status, get_job
from ipy_consolelog._jobs import api
from ipy_consolelog._store.runs import liveness
from ipy_consolelog._ui.cli import main
from ipy_consolelog._ui.cli.commands import make_group, run_command
from ipy_consolelog._ui.cli.console import Console


@pytest.mark.parametrize(
    ("ending", "code", "message"),
    [
        ("true", 0, "succeeded"),
        ("exit 7", 7, "failed with exit code 7"),
        ("kill -9 $$", 137, "killed by SIGKILL"),
    ],
)
def test_submit_prints_the_output_and_exits_as_the_job_did(ending, code, message):
    done = cli("submit", "--", "sh", "-c", f"printf 'one\\n\\033[31mtwo\\033[0m'; {ending}")
    assert done.returncode == code
    assert done.stdout.startswith("one\ntwo\n")
    assert ("[consolelog: died" in done.stdout) == (code == 137)
    assert message in done.stderr.splitlines()[-1]


def test_words_are_run_as_they_are_and_one_string_by_the_shell():
    assert cli("submit", "echo", "--no-wait", "$HOME", "a|b").stdout == "--no-wait $HOME a|b\n"
    assert cli("submit", "--", "echo a | tr a b").stdout == "b\n"
    Path("my job").write_text("#!/bin/sh\necho ran\n")
    os.chmod("my job", 0o700)
    assert cli("submit", "--", "./my job").stdout == "ran\n"


def test_no_wait_prints_just_the_id():
    os.mkdir("work")
    done = cli("submit", "--no-wait", "--submission-id", "j1", "--working-dir", "work", "--", "pwd")
    assert (done.returncode, done.stdout, done.stderr) == (0, "j1\n", "")
    assert cli("logs", "-f", "j1").stdout == f"{Path('work').resolve()}\n"


def test_ctrl_c_detaches_and_the_advice_brings_you_back():
    with start_cli("submit", "--", f"echo started; {waits_for('go')}; echo ended") as tail:
        assert tail.stdout.readline() == "started\n"
        tail.send_signal(signal.SIGINT)
        advice = tail.stderr.read()
    assert tail.returncode == 130
    Path("go").touch()
    command = advice.partition("Follow it: python -m ipy_consolelog ")[2].splitlines()[0]
    back = cli(*command.split())
    assert (back.returncode, back.stdout) == (0, "started\nended\n")


def test_stop_waits_for_the_end_and_fails_whoever_is_watching():
    with start_cli("submit", "--submission-id", "j", "--", "echo started; sleep 600") as tail:
        assert tail.stdout.readline() == "started\n"
        done = cli("stop", "j")
        assert (done.returncode, get_job("j").status()) == (0, Status.STOPPED)
        assert "was stopped" in tail.stderr.read()
    assert tail.returncode != 0
    assert "Nothing to stop" in cli("stop", "j").stderr


def test_a_recorder_that_is_killed_with_its_guard_is_reported_as_lost():
    with start_cli("submit", "--submission-id", "j", "--", "echo started; sleep 600") as tail:
        assert tail.stdout.readline() == "started\n"
        kill_recorder(cl.get_job("j"))
        assert "LOST" in tail.stderr.read()
    assert tail.returncode == 1
    assert cli("logs", "-f", "j").returncode == 1
    assert "LOST" in cli("logs", "j").stderr

    pid = liveness.load("j").pid
    stopped = cli("stop", "j")
    assert (stopped.returncode, is_gone(pid)) == (0, True)
    assert "Job j was stopped" in stopped.stderr
    assert "This log is incomplete" in stopped.stderr


def test_a_reader_that_leaves_does_not_end_the_job():
    with start_cli("submit", "--submission-id", "j", "--", f"echo a; {waits_for('go')}") as tail:
        assert tail.stdout.readline() == "a\n"
        tail.stdout.close()
        assert "Detached" in tail.stderr.read()
    assert tail.returncode == 141
    Path("go").touch()
    wait_until(lambda: get_job("j").status() is Status.SUCCEEDED)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("submit", "no command"),
        ("submit -- no-such-program", "not found"),
        ("submit --submission-id taken -- true", "already taken"),
        ("submit --submission-id ../x -- true", "not a valid id"),
        ("submit --working-dir absent -- true", "no folder"),
        ("submit --entrypoint-num-gpus 1 -- true", "for Ray"),
        ("submit --runtime-env-json [] -- true", "not a JSON object"),
        ("submit --runtime-env absent.yaml -- true", "does not exist"),
        ('submit --headers {"Authorization":"hunter2 -- true', "not JSON"),
        ("stop taken", "only jobs"),
        ("stop unknown", "no job"),
        ("status unknown", "no job"),
        ("status ../x", "not a valid id"),
        ("logs unknown", "no log"),
        ("logs ../x", "no file"),
        ("logs -n -1", "range"),
        ("clean", "--older-than"),
        ("clean --older-than 30", "not an age"),
        ("lgos", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, monkeypatch, capfd):
    HandMadeLog("taken")
    monkeypatch.setattr(sys, "argv", ["jupyter-consolelog", *arguments.split()])
    with pytest.raises(SystemExit) as exited:
        main()
    out, err = capfd.readouterr()
    (line,) = err.splitlines()
    assert line.startswith("Error: ")
    assert cause in line
    assert "hunter2" not in line
    assert (exited.value.code in (1, 2), out) == (True, "")


def test_rays_flags_become_the_arguments_of_submit(monkeypatch):
    calls, submit = [], api.submit
    monkeypatch.setattr(api, "submit", lambda _, **given: calls.append(given) or submit("true"))
    Path("env.yaml").write_text("pip:\n  - torch\n")
    flags = {
        "--address": "http://127.0.0.1:1",
        "--runtime-env": "env.yaml",
        "--working-dir": ".",
        "--metadata-json": json.dumps({"owner": "me"}),
        "--entrypoint-num-cpus": "0.5",
        "--entrypoint-num-gpus": "0",
        "--entrypoint-memory": "1000",
        "--entrypoint-resources": json.dumps({"tpu": 1}),
        "--entrypoint-label-selector": json.dumps({"zone": "a"}),
        "--headers": json.dumps({"X-Team": "a"}),
        "--verify": "False",
    }
    words = [word for pair in flags.items() for word in pair]
    run_command(make_group(), ["submit", "--no-wait", *words, "true"], Console(sys.stdout), "cli")
    assert calls == [
        {
            "name": None,
            "submission_id": None,
            "address": "http://127.0.0.1:1",
            "runtime_env": {"pip": ["torch"], "working_dir": "."},
            "metadata": {"owner": "me"},
            "entrypoint_num_cpus": 0.5,
            "entrypoint_num_gpus": 0,
            "entrypoint_memory": 1000,
            "entrypoint_resources": {"tpu": 1},
            "entrypoint_label_selector": {"zone": "a"},
            "slurm": False,
            "headers": {"X-Team": "a"},
            "verify": False,
        }
    ]
