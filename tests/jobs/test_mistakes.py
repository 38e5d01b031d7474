"""Each mistake gets one line that names its cause, and leaves no job behind."""

import pytest
from jobs.helpers import assert_one_line_error, free_port
from support.cli import cli

import ipy_consolelog as cl
from ipy_consolelog._jobs.api import submit_python
from ipy_consolelog._store.runs import records

NOWHERE = "http://127.0.0.1:1"  # Each of these is refused before any connection is made.


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("  ", {}, "command is empty"),
        ([], {}, "command is empty"),
        (None, {}, "must be a string or a list"),
        (["echo", 3], {}, "must be a string, not int"),
        ("echo \0", {}, "null character"),
        (["no-such-program"], {}, "'no-such-program': command not found"),
        (["echo hello"], {}, "each argument separately"),
        (["/dev/null"], {}, "Make it executable"),
        ("true", {"cwd": "absent"}, "There is no folder"),
        ("true", {"env": {"A": 1}}, r"env\['A'\] must be a string"),
        ("true", {"env": {"A=B": ""}}, "without '='"),
        ("true", {"submission_id": "../x"}, "not a valid id"),
        ("true", {"submission_id": 7}, "must be a string"),
        ("true", {"entrypoint_num_gpus": 1}, "entrypoint_num_gpus is for Ray jobs"),
        ("true", {"address": ""}, "must be a URL"),
        ("true", {"address": "ftp://127.0.0.1"}, "not a cluster's address"),
        ("true", {"address": "http://127.0.0.1:port"}, "not a cluster's address"),
        ("true", {"address": NOWHERE, "metadata": {"a": 1}}, "dict of strings"),
        ("true", {"address": NOWHERE, "entrypoint_num_cpus": -1}, "from 0 up"),
        ("true", {"address": NOWHERE, "runtime_env": {"a": print}}, "cannot be sent"),
        ("true", {"address": NOWHERE, "headers": {"A": "b\nc"}}, "one line"),
        ("true", {"address": NOWHERE, "verify": "absent.pem"}, "Cannot load certificates"),
        ("true", {"address": NOWHERE, "cwd": ".", "runtime_env": {"working_dir": "."}}, "Give one"),
    ],
)
def test_a_bad_submission_is_refused(command, options, cause):
    with pytest.raises(cl.ConsoleLogError, match=cause) as raised:
        cl.submit(command, **options)
    assert "\n" not in str(raised.value)
    assert cl.list_logs() == []


@pytest.mark.parametrize(
    ("program", "content", "remedy"),
    [
        ("./run", b"#!/bin/sh\r\n", "must not end in CRLF"),
        ("./run", b"echo hi\n", "Give it a #! line"),
        ("run", b"#!/bin/sh\n", "or write ./run"),
        ("FOO=1", b"", "put `env` first"),
    ],
)
def test_a_script_that_cannot_be_run_gets_the_right_remedy(program, content, remedy, tmp_path):
    (tmp_path / "run").write_bytes(content)
    (tmp_path / "run").chmod(0o755)
    with pytest.raises(cl.ConsoleLogError, match=remedy):
        cl.submit([program, "argument"])


def test_a_relative_state_folder_stays_where_it_was_first_found(state_home, monkeypatch):
    monkeypatch.chdir(state_home.parent)
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", state_home.name)
    job = cl.submit("true")
    monkeypatch.chdir(state_home)
    assert job.wait(60) == "SUCCEEDED"
    assert state_home in job.log.path.parents


def test_source_that_cannot_be_run_is_refused():
    with pytest.raises(cl.ConsoleLogError, match="no code to run"):
        submit_python(" \n")
    with pytest.raises(cl.ConsoleLogError, match="too long to send"):
        submit_python("#" * 100_000, address=NOWHERE)


def test_an_id_is_free_again_after_a_failed_start():
    with pytest.raises(cl.ConsoleLogError):
        cl.submit(["no-such-program"], submission_id="x")
    assert cl.submit("true", submission_id="x").wait() is cl.Status.SUCCEEDED


def test_get_job_finds_only_jobs():
    records.save(records.Record("notebook"))
    with pytest.raises(cl.ConsoleLogError, match="There is no job 'absent'"):
        cl.get_job("absent")
    with pytest.raises(cl.ConsoleLogError, match="is a session"):
        cl.get_job("notebook")
    with pytest.raises(cl.ConsoleLogError, match="not a Ray job"):
        cl.get_job("notebook", NOWHERE)


def test_an_unusable_state_folder_or_setting_runs_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(tmp_path / "file" / "state"))
    with pytest.raises(cl.ConsoleLogError, match="set IPY_CONSOLELOG_HOME"):
        cl.submit("touch ran")
    monkeypatch.setenv("IPY_CONSOLELOG_MAX_BYTES", "lots")
    with pytest.raises(cl.ConsoleLogError, match="IPY_CONSOLELOG_MAX_BYTES cannot be 'lots'"):
        cl.submit("touch ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("prefix", ["http://", "", "http://me:my-password@"])
def test_an_unreachable_address_is_one_line_with_no_password(prefix):
    place = f"127.0.0.1:{free_port()}"
    result = cli("submit", "--address", prefix + place, "true")
    assert_one_line_error(result, f"Cannot reach Ray at http://{place}: connection refused.")
    assert "my-password" not in result.stderr
