"""A kernel does not wait for its recorder until its first cell, and loses nothing by that."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, processes_using, wait_until
from support.hosts import ON
from support.kernel import Kernel
from support.logs import log_files, records, texts, wait_for_line, wait_for_marker

from ipy_consolelog._os.system import IS_LINUX

pytestmark = pytest.mark.skipif(not IS_LINUX, reason="Elsewhere, a kernel waits")

_GATED_PYTHON = """#!/bin/sh
until [ -e {gate} ]; do sleep 0.02; done
exec {python} "$@"
"""


def hold_recorder(startup, python=sys.executable, config=""):
    """Until the file that this returns exists. `startup` is run just after our startup file."""
    gate, gated = Path("gate").absolute(), Path("gated-python").absolute()
    gated.write_text(_GATED_PYTHON.format(gate=gate, python=python))
    gated.chmod(0o755)
    profile = Path.home() / ".ipython/profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text(
        f"import sys; sys.executable = {str(gated)!r}\n"
        f"c.InteractiveShellApp.exec_files = ['startup.py']\n{config}"
    )
    Path("startup.py").write_text(f"import os; {startup}")
    return gate


def test_what_is_printed_before_the_recorder_has_started_is_logged_once():
    gate = hold_recorder("print('from Python'); os.system('echo from a child')")
    with Kernel(**ON) as kernel:
        assert records() == []
        kernel.send("os.kill(os.getpid(), 9)")
        gate.touch()
        assert "cell=1" in wait_for_marker("died")
    assert sorted(texts()) == ["from Python", "from a child"]


def test_a_startup_file_that_asks_for_the_log_gets_one_that_exists():
    hold_recorder("import ipy_consolelog as cl; open('gate', 'w'); print(cl.current().status())")
    with Kernel(**ON):
        wait_for_line("RUNNING")


def test_a_crash_before_the_recorder_has_started_leaves_its_last_words():
    gate = hold_recorder("os.write(2, b'last words\\n'); os.abort()")
    command = [sys.executable, "-m", "ipykernel_launcher", "--transport=ipc"]
    silent = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    assert subprocess.run(command, env=child_env(**ON), **silent).returncode == -6
    gate.touch()
    assert "signal=SIGABRT" in wait_for_marker("died")
    assert texts("err") == ["last words"]


@pytest.mark.parametrize("fails", ["at once", "while a child writes"])
def test_a_recorder_that_fails_holds_nothing_up_and_the_first_cell_says_so(fails):
    write = "import subprocess; subprocess.run('touch gate; seq 30000', shell=True)"
    gate = hold_recorder(write, python="false")
    if fails == "at once":
        gate.touch()
    with Kernel(**ON) as kernel:
        (warning,) = kernel.run("pass").stderr.splitlines()
        assert "not recording: the recorder could not be run with" in warning
        state = kernel.run("%consolelog")
        assert "Not recording: the recorder could not be run with" in state.stdout
        assert state.stderr == ""


def test_a_recorder_that_does_not_start_in_time_is_called_off(state_home):
    impatient = (
        "import ipy_consolelog._session.capture.transport.channel as ch; ch._START_SECONDS = 0.1"
    )
    gate = hold_recorder("pass", config=impatient)
    with Kernel(**ON) as kernel:
        assert "did not start in 0.1 s" in kernel.run("pass").stderr
        kernel.run("os.system('seq 30000; echo all shown')")
        kernel.wait_for("all shown")
        gate.touch()
        wait_until(lambda: [each.pid for each in processes_using(state_home)] == [kernel.pid])
    assert (log_files(), records()) == ([], [])
