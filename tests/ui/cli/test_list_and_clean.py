import json
import os
import sys
import time
from pathlib import Path

import pytest
from support.cli import cli_here
from support.handmade import HandMadeLog

from ipy_consolelog import Status, list_logs, submit
from ipy_consolelog._jobs.api import submit_python
from ipy_consolelog._os import process
from ipy_consolelog._store import paths
from ipy_consolelog._ui.cli import summary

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
    HandMadeLog("s1", runner="kernel", name="my run.ipynb", created=time.time() - 3.5 * 3600)
    job = HandMadeLog("j1", type="job", runner="local", name="a\n\x1b[2Jb", created=1)
    job.write("x" * 2000)
    job.finish(Status.FAILED, exit_code=3, created=time.time() - 2.5 * DAY)
    assert cli_here("list").stdout.splitlines() == [
        "ID  STATE       TYPE       AGE    SIZE  NAME",
        "s1  RUNNING     kernel      3h     0 B  my run.ipynb",
        "j1  FAILED (3)  local job   2d  2.1 kB  a [2Jb",
    ]


def test_long_names_are_cut_to_the_terminal():
    record = HandMadeLog(name="日本" * 100).record
    row = summary.table([record], 80).splitlines()[1]
    assert row.endswith("...")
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
