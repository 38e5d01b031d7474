import os
import signal
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from support import child_env
from support.cli import CLI, cli, cli_here, start_cli
from support.handmade import HandMadeLog

from ipy_consolelog import Status, __version__
from ipy_consolelog._os import process


@pytest.fixture
def session():
    made = HandMadeLog()
    made.write("cell n=1 state=running", "log")
    made.write("train()", "in")
    made.write("10%", "err", "~")
    made.write("\x1b[32mepoch 1\x1b[0m")
    made.write("gap reason=full", "log")
    made.show_live("55%")
    return made


def test_logs_shows_source_output_losses_and_the_present_bar(session):
    done = cli_here("logs", "abc")
    assert done.stdout == ">>> # In [1]\n>>> train()\nepoch 1\n[consolelog: gap reason=full]\n55%\n"
    assert (done.returncode, done.stderr) == (0, "")


def test_n_limits_the_lines_and_t_adds_their_times(session):
    lines = cli_here("logs", "-t", "-n", "3", str(session.path)).stdout.splitlines()
    times, texts = zip(*(line.split(" ", 1) for line in lines), strict=True)
    assert texts == ("epoch 1", "[consolelog: gap reason=full]", "55%")
    assert all(datetime.fromisoformat(time).tzinfo for time in times)
    assert cli_here("logs", "-n", "0", "abc").stdout == ""


def test_a_pipe_gets_each_line_once_in_its_finished_form(session):
    with start_cli("logs", "-f", "-n", "1", "abc") as tail:
        assert tail.stdout.readline() == "[consolelog: gap reason=full]\n"
        session.write("100%", "err")
        session.write("died cell=1", "log")
        session.finish(Status.FAILED, message="It ran out of memory.")
        assert tail.stdout.read() == "100%\n[consolelog: died cell=1]\n"
        assert "out of memory" in tail.stderr.read()


def test_the_default_is_the_newest_log_that_has_anything():
    assert "no logs yet" in cli_here("logs").stderr
    HandMadeLog("old", created=1).write("old text")
    HandMadeLog("new", created=2).write("new text")
    HandMadeLog("silent", created=3)
    assert cli_here("logs").stdout == "new text\n"


def test_inside_a_session_the_default_is_its_log_which_cannot_be_fed_to_itself():
    HandMadeLog("ours", created=1, process=process.identify(os.getpid())).write("our text")
    HandMadeLog("newer", created=2).write("other text")
    assert cli("logs").stdout == "our text\n"
    done = cli("logs", "-f")
    assert (done.returncode, done.stdout, "never stop" in done.stderr) == (1, "", True)


def test_a_pending_job_shows_what_it_waits_for():
    made = HandMadeLog(type="job", status=Status.PENDING, message="Waiting for a GPU.")
    assert cli_here("logs", "abc").stderr == "Waiting for a GPU.\n"
    assert "Waiting for a GPU." in cli_here("list").stdout
    with start_cli("logs", "-f", "abc") as tail:
        assert tail.stderr.readline() == "Waiting for a GPU.\n"
        made.finish(message="")
        assert "succeeded" in tail.stderr.read()


def test_following_waits_for_a_queued_jobs_file_and_says_so():
    with start_cli("logs", "-f", "slurm-1.out") as tail:
        assert "Waiting for" in tail.stderr.readline()
        Path("slurm-1.out").write_text("started\nno line end")
        assert tail.stdout.readline() == "started\n"
        tail.send_signal(signal.SIGINT)
        assert tail.stdout.read() == "no line end\n"
    assert tail.returncode == 130


@pytest.mark.parametrize("flags", ["", "-f", "-f -n 3"])
def test_head_ends_it_quietly(flags):
    Path("big.out").write_text("line\n" * 200_000)
    pipeline = ["sh", "-c", f'"$@" logs {flags} big.out | head -1', "sh", *CLI]
    done = subprocess.run(pipeline, capture_output=True, text=True, env=child_env())
    assert (done.stdout, done.stderr) == ("line\n", "")


def test_a_full_disk_under_stdout_is_an_error():
    Path("job.out").write_text("line\n")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*CLI, "logs", "job.out"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


def test_a_narrow_encoding_loses_nothing_and_raises_nothing():
    made = HandMadeLog(name="日本.ipynb")
    made.write("日本")
    bare = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert cli("logs", "abc", **bare).stdout == "日本\n"
    assert cli("logs", "abc", PYTHONIOENCODING="cp1252").stdout == "\\u65e5\\u672c\n"
    assert cli("list", PYTHONIOENCODING="ascii").returncode == 0
    Path("日本.out").write_text("x\n")
    assert cli("logs", "日本.out", **bare).stdout == "x\n"


def test_alone_it_lists_every_command():
    listed = cli_here().stdout.partition("Commands:\n")[2].splitlines()
    names = " ".join(line.split()[0] for line in listed)
    assert (
        names
        == "clean disable doctor enable export list logs notify restore run search status stop "
        "submit wait"
    )


@pytest.mark.parametrize("program", [["jupyter", "consolelog"], ["jupyter-consolelog"], CLI])
def test_every_spelling_runs_it(program):
    assert subprocess.check_output([*program, "--version"], text=True) == f"{__version__}\n"
