"""Jobs on a real Ray cluster that wants a token."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from jobs.helpers import (
    after_begin,
    assert_one_line_error,
    files_holding,
    printed,
    record,
    wait_for_text,
)
from support import child_env, wait_until
from support.cli import CLI, cli, waits_for

import ipy_consolelog as cl
from ipy_consolelog._jobs.api import submit_python
from ipy_consolelog._store import paths

pytestmark = pytest.mark.ray

AWKWARD_OUTPUT = r"""
import os, time
os.write(1, b"begin\nbad \xff byte\n")
for byte in "€\n".encode():
    os.write(1, bytes([byte]))
    time.sleep(0.1)
os.write(1, b"x" * 10_000_000 + b"\n")
for percent in range(101):
    os.write(2, b"\r%3d%%" % percent)
os.write(1, b"\n\x1b[31mred\x1b[0m\nno line feed")
"""

DRIVER = """
import ipy_consolelog.auto
import os, sys, time, ray

ray.init(address=sys.argv[1])
ray.get(ray.remote(lambda: print("hello from", "a worker")).remote())
while not os.path.exists(sys.argv[2]):
    sys.stdout.flush()
    time.sleep(0.02)
"""


def test_submit_tails_to_the_last_line_and_exits_with_the_jobs_code(cluster):
    script = "echo begin; echo 'a  $b'; exit 7"
    result = cli("submit", "--address", cluster.url, "--", "sh", "-c", script)
    assert result.returncode == 7
    assert after_begin(result.stdout) == ["a  $b"]


def test_awkward_output_arrives_whole(cluster):
    job = submit_python(AWKWARD_OUTPUT, address=cluster.url)
    assert job.wait() is cl.Status.SUCCEEDED
    expected = ["bad \ufffd byte", "€", "x" * 10_000_000, "100%", "red", "no line feed"]
    assert printed(job) == expected
    assert "\x1b[31mred" in job.log.path.read_text()


def test_a_failed_runtime_env_says_why(cluster):
    job = cl.submit("true", address=cluster.url, runtime_env={"working_dir": "gcs://absent.zip"})
    assert job.wait() is cl.Status.FAILED
    assert job.exit_code is None
    assert "runtime_env setup failed" in record(job).message
    assert "\n" not in record(job).message
    assert "absent.zip" in job.log.read()


def test_options_and_local_files_reach_the_job(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(tmp_path / "project" / "[state]"))
    cl.submit("echo private").wait()
    log = Path(paths.new_log_path(tmp_path / "project" / "notebooks"))
    log.parent.mkdir()
    for path in (log, Path(paths.part_path(str(log), 1)), log.with_name("console_notes.log")):
        path.write_text("text")
    (tmp_path / "project" / "excluded").write_text("text")
    (tmp_path / "project" / "mine.py").write_text("VALUE = 'uploaded'")
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "__init__.py").write_text("VALUE = 'module'")
    job = submit_python(
        "import os, mine, library\nprint('begin')\n"
        "print(mine.VALUE, library.VALUE, *map(os.getenv, ('A', 'B', 'IPY_CONSOLELOG_JOB')))\n"
        "print(sorted(name for *_, names in os.walk('.') for name in names if 'pyc' not in name))\n"
        "raise ValueError('$HOME')",
        address=cluster.url,
        cwd="project",
        env={"A": "1"},
        runtime_env={
            "env_vars": {"B": "2"},
            "py_modules": [tmp_path / "library"],
            "excludes": ["excluded"],
        },
        metadata={"owner": "me"},
        entrypoint_num_cpus=0.5,
        entrypoint_memory=1e6,
        entrypoint_label_selector={"zone": "!absent"},
    )
    assert (job.wait(), job.exit_code) == (cl.Status.FAILED, 1)
    lines = printed(job)
    assert lines[0] == f"uploaded module 1 2 {job.id}"
    assert lines[1] == "['console_notes.log', 'mine.py']"
    assert lines[-2:] == ["    raise ValueError('$HOME')", "ValueError: $HOME"]
    assert cluster.request("GET", f"/api/jobs/{job.id}").json()["metadata"] == {"owner": "me"}


def test_a_pending_job_says_what_it_waits_for(cluster):
    job = cl.submit("true", address=cluster.url, entrypoint_resources={"absent": 1})
    assert job.status() is cl.Status.PENDING
    assert "waiting for resources" in record(job).message
    job.stop()
    wait_until(lambda: "as soon as it starts" in record(job).message)


def test_ctrl_c_detaches_and_a_process_without_the_token_can_stop_the_job(cluster):
    command = [*CLI, "submit", "--address", cluster.url, "--submission-id", "detached"]
    with subprocess.Popen(
        [*command, "--", "echo up; sleep 600"],
        env=child_env(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as tail:
        assert b"up\n" in tail.stdout
        tail.send_signal(signal.SIGINT)
        assert b"logs -f detached" in tail.communicate()[1]
    job = cl.get_job("detached")
    assert job.status() is cl.Status.RUNNING
    assert cli("stop", job.id, RAY_AUTH_TOKEN="").returncode == 0
    assert job.status() is cl.Status.STOPPED
    assert cluster.request("GET", f"/api/jobs/{job.id}").json()["status"] == "STOPPED"


def test_someone_elses_job_can_be_followed_by_several_at_once(cluster):
    body = {"entrypoint": "echo begin; seq 1000", "submission_id": "theirs"}
    cluster.request("POST", "/api/jobs/", json=body).raise_for_status()
    command = [*CLI, "logs", "-f", "theirs", "--address", cluster.url]
    tails = [subprocess.Popen(command, env=child_env(), stdout=subprocess.PIPE) for _ in range(3)]
    for tail in tails:
        lines = after_begin(tail.communicate()[0].decode())
        assert lines == [str(number) for number in range(1, 1001)]
        assert tail.returncode == 0
    assert record(cl.get_job("theirs")).name == body["entrypoint"]


def test_mistakes_get_one_line_and_leave_no_record(cluster):
    submit = ("submit", "--address", cluster.url)
    taken = cli(*submit, "--submission-id", cluster.first_job, "true")
    assert_one_line_error(taken, "already taken")
    assert_one_line_error(cli(*submit, "--submission-id", "../x", "true"), "not a valid id")
    assert_one_line_error(cli(*submit, "--working-dir", "absent", "true"), "no folder 'absent'")
    selector = cli(*submit, "--entrypoint-label-selector", '{"zone": "no good!"}', "true")
    assert_one_line_error(selector, "Invalid label selector")
    assert_one_line_error(cli("logs", "absent", "--address", cluster.url), "no job 'absent'")
    assert_one_line_error(cli(*submit, "true", RAY_AUTH_TOKEN=""), "needs a token")
    wrong = cli(*submit, "true", RAY_AUTH_TOKEN="not-the-real-token")
    assert_one_line_error(wrong, "refused the token")
    assert "not-the-real-token" not in wrong.stderr
    assert cl.list_logs() == []


def test_the_token_reaches_no_file_or_command_line(cluster, monkeypatch, state_home, tmp_path):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    command = f"echo shown={cluster.token}; {waits_for(tmp_path / 'go')}"
    job = cl.submit(command, address=cluster.url, token=cluster.token)
    wait_for_text(job, "shown=***\n")
    assert cluster.token not in " ".join(psutil.Process(record(job).recorder_pid).cmdline())
    (tmp_path / "go").touch()
    job.wait()
    assert files_holding(cluster.token, state_home) == []
    assert cluster.token not in repr(job) + repr(vars(job))


def test_the_head_nodes_address_leads_to_its_dashboard(cluster, monkeypatch, state_home):
    (state_home.parent / ".ray").mkdir()
    (state_home.parent / ".ray" / "auth_token").write_text(f"{cluster.token}\n")
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:1")  # The argument must win.
    job = cl.get_job(cluster.first_job, cluster.gcs_address)
    assert record(job).backend["address"] == cluster.url
    assert job.wait() is cl.Status.SUCCEEDED


def test_a_driver_logs_its_workers_prints(cluster, tmp_path):
    command = [sys.executable, "-c", DRIVER, cluster.gcs_address, tmp_path / "go"]
    env = child_env(RAY_DRIVER_CONSOLE_LOG_TO_FILE="1")
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as driver:
        assert any(b"hello from a worker" in line for line in driver.stdout)
        (tmp_path / "go").touch()
        driver.communicate()
    assert driver.returncode == 0
    (log,) = cl.list_logs()
    assert sum("hello from a worker" in line.text for line in log.follow()) == 1


def test_a_driver_that_runs_as_a_ray_job_writes_no_console_log(cluster, tmp_path, state_home):
    (tmp_path / "driver.py").write_text(DRIVER)
    switch = {"IPY_CONSOLELOG_TO_FILE": "1", "IPY_CONSOLELOG_HOME": str(state_home)}
    # Through Ray's own API, and into a pipe, so that only being a Ray job can turn recording off.
    body = {
        "entrypoint": f"cd '{tmp_path}' && python driver.py auto go 2>&1 | cat",
        "runtime_env": {"env_vars": switch},
    }
    job_id = cluster.request("POST", "/api/jobs/", json=body).json()["submission_id"]
    job = cl.get_job(job_id, cluster.url)
    wait_for_text(job, "hello from a worker")
    (tmp_path / "go").touch()
    assert job.wait() is cl.Status.SUCCEEDED
    assert list(tmp_path.glob("console_*")) == []
    assert cl.list_logs() == [job.log]
