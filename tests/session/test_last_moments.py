"""What a log says of where a program was when it ended."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, wait_until
from support.hosts import ON, run_script
from support.kernel import Kernel
from support.logs import markers, records, texts, wait_for_line, wait_for_marker
from support.outputs import executions

import ipy_consolelog as cl

HALF = "import ctypes, faulthandler, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
HALF += "print('half a line', end='', flush=True)\n"
CRASH = "ctypes.string_at(0)"


def finished_record():
    return wait_until(lambda: [each for each in records() if each["ended"]])[0]


@pytest.mark.parametrize(
    ("settings", "source", "first_line", "name"),
    [
        ({}, "\n\nmodel = 'fit'  ", "model = 'fit'", "In [2] \"model = 'fit'\""),
        ({}, "password = 'hunter2x9'", "password = '***'", "In [2] \"password = '***'\""),
        # The secret spans the places at which the record and the message cut the line.
        ({}, f"x = 'ghp_{'a1B2' * 60}'", "x = '***'", "In [2] \"x = '***'\""),
        ({"IPY_CONSOLELOG_RECORD_INPUT": "0"}, "model = 'fit'", None, "In [2]"),
    ],
    ids=["plain", "password", "long-token", "record-input-off"],
)
def test_the_record_and_a_death_name_the_running_cell(settings, source, first_line, name):
    with Kernel(**ON, **settings) as kernel:
        kernel.run("import os, time")
        kernel.send(f"{source}\nprint('busy'); time.sleep(100)")
        wait_for_line("busy")
        cell = wait_until(lambda: (cell := records()[0]["cell"]) and cell["n"] == 2 and cell)
        os.kill(kernel.pid, 9)
        message = finished_record()["message"]
    assert ("first_line" in cell, cell.get("first_line")) == (first_line is not None, first_line)
    assert re.match(rf"It died [\d.]+ s into {re.escape(name)}[,:] ", message), message


def test_a_crash_in_the_cell_that_starts_recording_names_it_after_its_last_words():
    with Kernel() as kernel:
        kernel.run("import ipy_consolelog as cl")
        kernel.send(f"cl.start()\n{HALF}{CRASH}")
        died = wait_for_marker("died")
    assert died.startswith("died cell=2 memory_mb=")  # When that cell began, we cannot know.
    assert finished_record()["message"].startswith("It died during In [2],")
    assert texts()[:2] == ["half a line", "Fatal Python error: Segmentation fault"]


def test_the_cell_that_starts_recording_is_not_blamed_once_it_has_ended():
    with Kernel() as kernel:
        kernel.run("%%capture\n%consolelog on")
        kernel.run(f"{HALF}1 / 0", may_fail=True)
        assert texts()[1] == "half a line"
        assert [text.split()[1] for text in markers("cell")] == ["n=2", "n=2"]
    assert "cell=" not in wait_for_marker("died")


@pytest.mark.parametrize("ending", [CRASH, f"faulthandler.enable(); {CRASH}", "1 / 0"])
def test_half_a_line_stands_before_a_scripts_stack(ending):
    run_script(HALF + ending, **ON)
    finished_record()
    assert texts()[0] == "half a line"
    assert texts()[1].startswith(("Fatal Python error", "Traceback"))


@pytest.mark.parametrize("ending", [f"faulthandler.enable(); {CRASH}", "1 / 0"])
def test_half_a_line_stands_before_a_jobs_stack(ending):
    job = cl.submit([sys.executable, "-c", HALF + ending])
    job.wait()
    first, second, *_ = job.log.read().splitlines()
    assert first == "half a line"
    assert second.startswith(("Fatal Python error", "Traceback"))


SERVER = """
import sys
from support.kernel import Kernel
kernel = Kernel()
kernel.send("print('training'); import time; time.sleep(1000)")
sys.stdin.read()
"""


def test_a_kernel_whose_server_has_gone_is_stopped():
    env = child_env(PYTHONPATH=str(Path(__file__).parents[1]), **ON)
    with subprocess.Popen([sys.executable, "-c", SERVER], stdin=subprocess.PIPE, env=env) as server:
        wait_for_line("training")
        server.kill()
    record = finished_record()
    assert (record["status"], record["death"]) == ("STOPPED", None)
    assert re.search(r's into In \[1\] ".+", because its server went away\.$', record["message"])
    assert markers("end") == ['end status=STOPPED reason="its server went away"']
    assert wait_until(lambda: executions()[-1].ended and executions()[-1]).state == "stopped"


def test_a_cells_own_abrupt_exit_is_still_a_death():
    with Kernel(**ON) as kernel:
        kernel.send("import os, threading; threading.Thread(target=os._exit, args=[1]).start()")
        assert finished_record()["status"] == "FAILED"
