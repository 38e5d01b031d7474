import json
import os
import sys
import time
from pathlib import Path

import pytest
from support.cli import cli_here, waits_for
from support.handmade import HandMadeLog

from ipy_consolelog import Status, list_logs, submit
from ipy_consolelog._jobs.api import submit_python
from ipy_consolelog._os import process
from ipy_consolelog._store import paths
from ipy_consolelog._store.queries import clean
from ipy_consolelog._store.runs import renames
from ipy_consolelog._ui.cli import summary
from ipy_consolelog._ui.cli.table import table

DAY = 86400


def aged(log_id, days, **options):
    made = HandMadeLog(log_id, **options)
    made.write("\n".join(["text"] * 300))
    then = time.time() - days * DAY
    made.finish(ended=then, heartbeat=then)
    for path in made.reader.files():
        os.utime(path, (then, then))
    return made


def test_list_is_a_table_with_one_row_each():
    started, then = time.time() - 3.5 * 3600, time.mktime((2025, 3, 2, 18, 4, 11, 0, 0, -1))
    HandMadeLog("s1", runner="script", name="my run.py", created=started, last_output=started + DAY)
    job = HandMadeLog("j1", type="job", runner="local", name="a\n\x1b[2Jb")
    job.write("x" * 2000)
    job.finish(Status.FAILED, exit_code=3, created=then, ended=then + 75)
    date = time.strftime("%Y-%m-%d %H:%M", time.localtime(started))
    assert cli_here("list").stdout.splitlines() == [
        "ID  STATE       STARTED             TOOK  TYPE         SIZE  NAME",
        f"s1  RUNNING     {date}  3h 30m  script        0 B  my run.py",
        "j1  FAILED (3)  2025-03-02 18:04  1m 15s  local job  2.1 kB  a [2Jb",
    ]


def test_long_names_are_cut_to_the_terminal():
    record = HandMadeLog(name="日本" * 100).record
    row = table([record], 80).splitlines()[1]
    assert row.endswith("…")
    assert len(row) + row.count("日") + row.count("本") in (79, 80)


def test_json_is_alike_in_list_and_status_and_is_valid_when_empty():
    assert json.loads(cli_here("list", "--json").stdout) == []
    job = submit([sys.executable, "-c", "exit(3)"])
    job.wait()
    (listed,) = json.loads(cli_here("list", "--json").stdout)
    assert json.loads(cli_here("status", job.id, "--json").stdout) == listed
    assert (listed["id"], listed["status"], listed["exit_code"]) == (job.id, "FAILED", 3)
    assert cli_here("status", job.id).stdout.split()[:5] == [
        "status:",
        "FAILED",
        "exit",
        "code:",
        "3",
    ]


@pytest.mark.parametrize(
    ("size", "text"), [(999, "999 B"), (1000, "1.0 kB"), (999_999, "1.0 MB"), (25e9, "25 GB")]
)
def test_sizes_are_short(size, text):
    assert summary.format_size(size) == text


def test_clean_deletes_every_part_of_old_finished_logs_and_nothing_else():
    old = aged("old", 40, max_bytes=4000)
    doomed = old.reader.files()
    aged("recent", 2)
    aged("running", 40).update(status=Status.RUNNING, ended=None)
    aged("background", 40).write("a child prints on")
    orphan = aged("orphan", 40, type="job", process=process.identify(os.getpid()))
    orphan.update(status=Status.RUNNING, ended=None)
    orphan.lose_recorder()
    aged("reused", 40).path.write_text("now someone's notes\n")
    Path(paths.part_path(str(old.path), 99)).write_text("not ours\n")
    before = set(Path.cwd().iterdir())

    rehearsal = cli_here("clean", "--older-than", "30d", "--dry-run")
    assert (rehearsal.stdout.splitlines(), set(Path.cwd().iterdir())) == (doomed, before)
    assert cli_here("clean", "--older-than", "30d").stdout.splitlines() == doomed
    assert set(Path.cwd().iterdir()) == before - set(map(Path, doomed))
    assert {log.id for log in list_logs()} == {"recent", "running", "background", "orphan"}


def test_clean_removes_a_jobs_folder_unless_the_job_saved_something_there(state_home):
    submit_python("print(1)").wait()
    saver = submit_python("open(__file__ + '.weights', 'w').close()")
    saver.wait()
    # What a Ray job whose recorder was lost leaves behind.
    (saver.log.path.parent / paths.JOB_LOCK).touch()
    (saver.log.path.parent / paths.JOB_EARLIER_COPY).mkdir()
    (saver.log.path.parent / paths.JOB_EARLIER_COPY / saver.log.path.name).touch()
    assert "Deleted 2 logs" in cli_here("clean", "--older-than", "0s").stderr
    left = [path.name for path in (state_home / "jobs").rglob("*")]
    assert (left, list_logs()) == ([saver.id, "cell.py.weights"], [])


def test_clean_takes_ids_or_filters_and_spares_what_runs():
    for log_id in ("a", "b", "c", "d", "e"):
        aged(log_id, 2).update(name=f"{log_id}.py", cwd=os.getcwd() if log_id == "e" else "/")
    aged("failed", 2).update(status=Status.FAILED, cwd="/")
    HandMadeLog("running", cwd=os.getcwd()).write("text")

    def deleted(*arguments, code=0):
        before = {log.id for log in list_logs()}
        assert cli_here("clean", *arguments).returncode == code
        return " ".join(sorted(before - {log.id for log in list_logs()}))

    assert deleted("a", "typo", code=1) == deleted("a", "--dry-run") == ""
    assert deleted("a", "--older-than", "3d") == deleted("a", "--failed") == ""
    assert deleted("a", "running", "b", "a", code=1) == "a b"
    assert deleted("--older-than", "1d", "--failed") == "failed"
    assert deleted("--older-than", "1d", "--name", "c.py") == "c"
    assert deleted("--older-than", "0s", "--here") == "e"
    assert sorted(path.name for path in Path.cwd().iterdir()) == [
        "console_d.log",
        "console_running.log",
    ]


def test_clean_spares_a_finished_job_whose_child_may_still_print(monkeypatch):
    monkeypatch.setattr(clean, "_RECORDER_EXIT_SECONDS", 0)
    job = submit(f"({waits_for('go')}) &")
    job.wait()
    done = cli_here("clean", job.id)
    assert (done.returncode, "may still print" in done.stderr, list_logs()) == (1, True, [job.log])


def test_a_kernels_note_of_a_rename_goes_with_its_last_log():
    for log_id in "ab":
        aged(log_id, 2).update(kernel_id="ours")
    aged("c", 2).update(kernel_id="alive", process=process.identify(os.getpid()))
    for kernel in ("ours", "alive", "unrecorded"):
        renames.save(kernel, "/new.ipynb")

    def left_by(*arguments):
        cli_here("clean", *arguments)
        return " ".join(sorted(os.listdir(paths.notebooks_folder())))

    assert left_by("a") == left_by("b", "--dry-run") == "alive.kernel ours.kernel unrecorded.kernel"
    assert left_by("b", "c") == "alive.kernel unrecorded.kernel"


def test_stop_takes_several_ids_and_a_wrong_one_spares_no_other():
    first, second, third = jobs = [submit(["sleep", "600"]) for _ in range(3)]
    done = cli_here("stop", first.id, "typo", second.id)
    assert (done.returncode, done.stderr.count("was stopped"), "typo" in done.stderr) == (
        1,
        2,
        True,
    )
    assert [job.status() for job in jobs] == [Status.STOPPED, Status.STOPPED, Status.RUNNING]
    assert cli_here("stop", "--no-wait", third.id).stderr == f"Asked job {third.id} to stop.\n"
    assert third.wait() is Status.STOPPED
