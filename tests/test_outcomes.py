"""How a run ended is told truly: its exception, its crash, a limit, or a record that is damaged."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, wait_until
from support.cli import CLI, cli_here
from support.handmade import HandMadeLog
from support.hosts import ON, run_script
from support.kernel import Kernel
from support.readers import why_incomplete

import ipy_consolelog as cl
from ipy_consolelog._store import paths

SECRET = {"MY_API_KEY": "a8Zk2-not-for-logs"}


def test_a_kernel_whose_last_cell_failed_keeps_its_status_and_is_found_as_a_failure():
    with Kernel(**ON, **SECRET) as kernel:
        kernel.run("1 / 0", may_fail=True)
        (log,) = cl.list_logs()
        wait_until(lambda: log.info()["error"] == "ZeroDivisionError: division by zero")
        kernel.run("class Mute(Exception): pass")
        wait_until(lambda: log.info()["error"] is None)
        kernel.run("raise Mute", may_fail=True)
        wait_until(lambda: log.info()["error"] == "Mute")
        kernel.run(
            "raise ValueError(__import__('os').environ['MY_API_KEY'] + '\\nmore')", may_fail=True
        )
        kernel.manager.shutdown_kernel()
    assert "Its last cell failed with ValueError: ***" in cli_here("logs", "-f").stderr
    (row,) = cli_here("list", "--failed").stdout.splitlines()[1:]
    assert row.split()[1:3] == ["CELL", "FAILED"]
    assert log.status() is cl.Status.SUCCEEDED
    assert row.endswith("[last cell failed: ValueError: ***]")
    assert "error:        ValueError: ***\n" in cli_here("status", log.id).stdout


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("try: {}['a']\nexcept KeyError: raise ValueError('bad\\ninput')", "ValueError: bad"),
        ("import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()", None),
        (
            "import traceback\ntry: {}['a']\nexcept KeyError: traceback.print_exc(); exit(7)",
            "KeyError: 'a'",
        ),
        ("import sys; sys.exit('no traceback')", None),
    ],
)
def test_the_exception_that_ended_a_script_command_or_job(code, error):
    job = cl.submit([sys.executable, "-c", code])
    run_script(code, **ON)
    subprocess.run([*CLI, "run", "--", sys.executable, "-c", code], env=child_env())
    job.wait()
    for log in cl.list_logs():
        list(log.follow())
        assert log.info()["error"] == error
    assert job.info() == job.log.info() == json.loads(cli_here("status", job.id, "--json").stdout)


def test_every_kind_of_failure_is_found_but_clean_deletes_only_those_with_that_status():
    def ended(log_id, status=cl.Status.SUCCEEDED, **fields):
        made = HandMadeLog(log_id, runner="kernel", **fields)
        made.write("loss 0.5")
        if status:
            made.finish(status)
        return made

    for number in range(25):  # With this many records, the first listing saves an index.
        ended(f"good{number}")
    ended("stopped", cl.Status.STOPPED)
    ended("idle", None)
    ended("cell", error="KeyError: 'lr'")
    ended("culled", cl.Status.STOPPED, error="KeyError: 'lr'")
    ended("died", cl.Status.FAILED, death={"signal": "SIGKILL"})
    ended("lost", None).lose_recorder()
    ended("open", None, error="KeyError: 'lr'")
    failures = {"cell", "culled", "died", "lost", "open"}
    for _ in ("from the records", "from the index"):
        listed = json.loads(cli_here("list", "--failed", "--json").stdout)
        assert {each["id"] for each in listed} == failures
    assert set(cli_here("search", "loss", "-l", "--failed").stdout.split()) == failures
    rows = cli_here("list", "--failed").stdout
    assert "STOPPED, cell failed" in rows
    assert "RUNNING, cell failed" in rows
    assert "SUCCEEDED (its last cell failed)" in cli_here("status", "cell").stdout

    for chosen in (["--older-than", "0s"], sorted(failures)):
        deleted = cli_here("clean", "--failed", "--dry-run", *chosen).stdout
        assert [Path(each).name for each in deleted.splitlines()] == ["console_died.log"]


def test_a_job_that_crashes_shows_its_stack_and_memory():
    # It prints more than a pipe holds, so the runner has looked at it before it crashes.
    code = "import ctypes\ndef load(): ctypes.string_at(0)\nprint('line\\n' * 1_000_000); load()"
    job = cl.submit([sys.executable, "-c", code])
    assert job.wait() is cl.Status.FAILED
    assert "line 2 in load" in job.log.read()
    assert "last seen using" in job.info()["message"]
    assert " memory_mb=" in job.log.tail(1)[0].text


@pytest.mark.slow
def test_a_recorder_that_runs_out_of_processor_time_is_restarted_and_names_the_limit():
    limited = ["sh", "-c", 'ulimit -t 2; exec "$@"', "sh", *CLI, "submit", "--no-wait", "--"]
    bars = ["yes", "\r1\r2\r3\r4\r5"]  # Far cheaper to print than to fold.
    job_id = subprocess.check_output([*limited, *bars], env=child_env(), text=True).strip()
    job = cl.get_job(job_id)
    why = wait_until(lambda: job.info()["incomplete"])
    assert why.endswith("the recorder was restarted at its limit of processor time (ulimit -t).")
    job.stop()
    assert job.wait() is cl.Status.STOPPED


DAMAGED = [
    *("", "[]", "null", "{}", '{"id": "other"}', "\0\0\0"),
    *(
        json.dumps({"id": "bad", key: value})
        for key, value in [
            *(("created", None), ("created", "today"), ("ended", 1e300), ("name", 7)),
            *(("status", "?"), ("live", [{}]), ("live", "text"), ("losses", [1]), ("path", None)),
        ]
    ),
]


def test_a_damaged_record_is_reported_and_hides_no_other(caplog):
    good = HandMadeLog("good")
    good.finish()
    path = Path(paths.record_path("bad"))
    for text in DAMAGED:
        path.write_text(text)
        listed = {each["id"]: each for each in json.loads(cli_here("list", "--json").stdout)}
        assert (listed["good"]["status"], listed["bad"]["status"]) == ("SUCCEEDED", "LOST"), text
        assert f"Cannot read the status record {path}" in listed["bad"]["message"]
        assert str(path) in cli_here("list").stdout
        assert str(path) in cli_here("status", "bad").stderr
        assert cl.list_logs() == [good.log]
    assert str(path) in caplog.text
    assert why_incomplete("good") is None
    assert cli_here("clean", "--older-than", "0s").returncode == 0
    assert path.exists()
