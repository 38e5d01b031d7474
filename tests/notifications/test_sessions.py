"""Real kernels, shells and scripts, which notify a receiver on loopback."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from jobs.helpers import files_holding
from support import WINDOWS, child_env, command_lines_using, processes_using, wait_until
from support.cli import cli, cli_here
from support.hosts import IPythonHost, run_script
from support.kernel import Kernel
from support.notifications import TOPIC

from ipy_consolelog._session.events import NewLog
from ipy_consolelog._session.recorder.notify_rule import _is_part_of_another_run
from ipy_consolelog._store.queries import listing

pytestmark = pytest.mark.slow

WORK = "import time; time.sleep(0.35)"  # One of these is short work, and two are long.
AFTER = "0.65"
ON = {"IPY_CONSOLELOG_TO_FILE": "1"}


def record():
    (only,) = listing.newest_first()
    return only


def wait_for_the_batch_to_end():
    wait_until(lambda: (batch := record().batch) and batch["ended"], what="the batch's end")


def recorded_kernel(*arguments, **env):
    notebook = os.path.abspath("train.ipynb")
    arguments = ("--ext=ipy_consolelog", *arguments)
    return Kernel(*arguments, IPY_CONSOLELOG_TO_FILE="1", JPY_SESSION_NAME=notebook, **env)


def run_all(kernel, *cells):
    for request in [kernel.client.execute(cell) for cell in cells]:
        kernel.collect(request)


def test_a_run_all_that_succeeds_fails_or_segfaults_notifies_once(receiver, state_home, tmp_path):
    with recorded_kernel() as kernel:
        kernel.run(f'%config ConsoleLog.notify = "{receiver.url}"')
        assert TOPIC not in kernel.run("%config ConsoleLog").text
        kernel.run("print(*get_ipython().config.ConsoleLog.values())")
        wait_for_the_batch_to_end()  # That was short work.
        run_all(kernel, f"%config ConsoleLog.notify_after = {AFTER}", WORK, WORK, "print('loss')")
        first = receiver.wait_for(1)
        assert first["type"] == "success"
        assert first["message"].startswith("train.ipynb finished after ")
        assert first["message"].endswith(f"s. Session {record().id}.")
        if not WINDOWS:  # The next recorder finds the same batch, and has the URL too.
            psutil.Process(killed := record().recorder_pid).kill()
            wait_until(lambda: record().recorder_pid != killed)
        run_all(kernel, WORK, WORK, "raise KeyError('private')", "print('skipped')")
        assert receiver.wait_for(2)["message"].endswith(f"s: KeyError. Session {record().id}.")
        assert TOPIC not in str(command_lines_using(state_home))
        for cell in (WORK, WORK, "import faulthandler; faulthandler._sigsegv()"):
            kernel.send(cell)
        assert WINDOWS or "s: segmentation fault (SIGSEGV)." in receiver.wait_for(3)["message"]
    outcomes = ["finished", "failed", "died"]
    assert receiver.all_titles(state_home) == [f"train.ipynb {each}" for each in outcomes]
    assert "private" not in str(receiver.received)
    assert files_holding(TOPIC, state_home) + files_holding(TOPIC, tmp_path) == []
    assert 'notification: sent "train.ipynb died"' in cli_here("status", record().id).stdout


def test_a_request_waits_for_work_and_brings_its_prompt_and_its_kill(receiver, state_home):
    with recorded_kernel(f"--ConsoleLog.notify={receiver.url}") as kernel:
        assert "or else the next that you run" in kernel.run("%consolelog notify").stdout
        wait_for_the_batch_to_end()
        assert "when a batch of cells ends, as asked" in cli_here("status", record().id).stdout
        kernel.send("input('private? ')")
        assert receiver.wait_for(1)["type"] == "info"
        psutil.Process(kernel.pid).kill()
        assert receiver.wait_for(2)["type"] == "failure"
    assert receiver.all_titles(state_home) == [
        "train.ipynb is waiting for input",
        "train.ipynb died",
    ]
    assert "private" not in str(receiver.received)
    assert files_holding(TOPIC, state_home) == []


def test_a_receiver_that_hangs_changes_nothing_about_a_script(receiver, state_home):
    receiver.may_answer.clear()
    url = f"{receiver.url}?rto=600"  # Apprise then waits for as long as the receiver hangs.
    code = "import ipy_consolelog as cl\nwith cl.capture(): print('out')\nraise OSError('private')"
    done = run_script(code, IPY_CONSOLELOG_NOTIFY=url, IPY_CONSOLELOG_NOTIFY_AFTER="0", **ON)
    assert (done.returncode, done.stdout) == (1, "out\n")
    assert done.stderr.endswith("OSError: private\n")
    run_id = receiver.wait_for(1)["message"].split()[-1].rstrip(".")
    assert 'notification: sending "script.py failed"' in cli_here("status", run_id).stdout
    wait_until(lambda: len(processes_using(state_home)) == 1, what="only the sender to be left")
    receiver.may_answer.set()
    assert receiver.all_titles(state_home) == ["script.py failed"]
    assert "s: OSError, exit code 1. " in receiver.received[0]["message"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "titles"),
    [
        ({"RANK": "0"}, ["script.py finished"]),
        ({"RANK": "1"}, []),
        ({"IPY_CONSOLELOG_JOB": "k3f9"}, []),
    ],
)
def test_a_launch_or_a_job_notifies_for_all_of_its_processes(receiver, state_home, env, titles):
    start = f"import ipy_consolelog as cl; cl.start(notify={receiver.url!r}, notify_after=0)"
    run_script(start, auto=False, **env)
    assert receiver.all_titles(state_home) == titles
    # A script that prints nothing usually leaves no log, but a notification must lead somewhere.
    assert len(list(listing.newest_first())) == len(titles)


@pytest.mark.long
def test_a_script_notifies_of_a_prompt_after_long_work_but_not_of_the_next(receiver, state_home):
    Path("ask.py").write_text(f"import ipy_consolelog.auto\n{WORK}; {WORK}; input(); input()")
    env = child_env(IPY_CONSOLELOG_NOTIFY=receiver.url, IPY_CONSOLELOG_NOTIFY_AFTER=AFTER, **ON)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "ask.py"], env=env, **pipes) as script:
        receiver.wait_for(1)
        script.stdin.write(b"yes\n")
        script.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            script.wait(4)
        script.communicate(b"yes\n")
    assert receiver.all_titles(state_home) == ["ask.py is waiting for input", "ask.py finished"]


def test_a_thread_that_waits_for_a_key_does_not_stop_the_clock(receiver, state_home):
    waits = "import threading; threading.Thread(target=input, daemon=True).start()"
    Path("ask.py").write_text(
        f"import ipy_consolelog.auto, os\n{waits}\n{WORK}; {WORK}; os._exit(0)"
    )
    env = child_env(IPY_CONSOLELOG_NOTIFY=receiver.url, IPY_CONSOLELOG_NOTIFY_AFTER=AFTER, **ON)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "ask.py"], env=env, **pipes):
        receiver.wait_for(1)
    (title,) = receiver.all_titles(state_home)
    assert "waiting for input" not in title


def test_a_kernel_that_a_notebooks_cell_has_started_leaves_notifying_to_that_notebook(monkeypatch):
    inherited = {"notebook": "/home/me/driver.ipynb"}
    monkeypatch.setenv("JPY_SESSION_NAME", inherited["notebook"])
    logs = [NewLog(runner="kernel", kernel_id=each, start_fields=inherited) for each in ("k", None)]
    assert list(map(_is_part_of_another_run, logs)) == [False, True]


@pytest.mark.long
def test_time_at_a_prompt_is_not_work(receiver, state_home):
    env = {"IPY_CONSOLELOG_NOTIFY": receiver.url, "IPY_CONSOLELOG_NOTIFY_AFTER": "2"}
    with recorded_kernel(**env) as kernel:
        request = kernel.send("input()")
        kernel.client.get_stdin_msg(timeout=60)
        wait_until(lambda: (batch := record().batch) and time.time() - batch["started"] > 3)
        kernel.client.input("yes")
        kernel.collect(request)
    assert receiver.all_titles(state_home) == []


@pytest.mark.long
def test_terminal_ipython_notifies_of_the_cell_after_the_request_only(receiver, state_home):
    with IPythonHost(IPY_CONSOLELOG_NOTIFY=receiver.url) as shell:
        shell.run("%load_ext ipy_consolelog")
        shell.run("%consolelog on")
        wait_for_the_batch_to_end()
        earlier = record().batch
        shell.run("%consolelog notify")
        wait_until(lambda: record().batch != earlier)
        wait_for_the_batch_to_end()
        shell.run("1 / 0")
        receiver.wait_for(1)
        shell.run("1 / 1")
        shell.exit()
    assert receiver.all_titles(state_home) == ["ipython failed"]


@pytest.mark.long
def test_run_notifies_of_its_command(receiver, state_home):
    env = {"IPY_CONSOLELOG_NOTIFY": receiver.url, "IPY_CONSOLELOG_NOTIFY_AFTER": "0"}
    Path("train.py").write_text("raise SystemExit('Private')")
    assert cli("run", "--", sys.executable, "train.py", "private", **env).returncode == 1
    assert receiver.all_titles(state_home) == ["train.py failed"]
    assert "private" not in str(receiver.received).lower()
