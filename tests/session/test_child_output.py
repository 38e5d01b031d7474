"""A kernel's child that is given `sys.stdout` is logged, and is shown where it is without us."""

import os
from pathlib import Path

import psutil
import pytest
from support import wait_until
from support.hosts import ON
from support.kernel import Kernel
from support.logs import records, texts


@pytest.fixture
def kernel():
    with open("server.txt", "wb") as output, Kernel(server_output=output, **ON) as kernel:
        kernel.run("import asyncio, os, subprocess, sys")
        yield kernel


def server_lines():
    return Path("server.txt").read_text().splitlines()


def test_it_is_logged_once_and_still_goes_to_the_server_and_not_to_the_notebook(kernel):
    kernel.run("""
subprocess.run("echo one; echo two >&2", shell=True, stdout=sys.stdout, stderr=sys.stderr)
subprocess.check_call(["echo", "three"], stdout=sys.stdout.fileno())
child = await asyncio.create_subprocess_exec("echo", "four", stdout=sys.stdout)
await child.wait()
assert subprocess.check_output(["echo", "piped"], stderr=sys.stderr) == b"piped\\n"
""")
    assert (texts("out"), texts("err")) == (["one", "three", "four"], ["two"])
    shown = [line for line in server_lines() if line in ("one", "two", "three", "four")]
    assert sorted(shown) == ["four", "one", "three", "two"]
    assert kernel.everything.text == ""


def test_a_descriptor_that_the_program_has_pointed_elsewhere_is_left_alone(kernel):
    kernel.run("""
os.dup2(os.open("own.txt", os.O_WRONLY | os.O_CREAT), sys.stdout.fileno())
_ = subprocess.run(["echo", "private"], stdout=sys.stdout)
""")
    assert (Path("own.txt").read_text(), texts()) == ("private\n", [])


def test_a_child_goes_on_printing_when_the_recorder_and_its_guard_are_killed(kernel):
    os.mkfifo("go")
    kernel.run("child = subprocess.Popen('read _ < go; echo later', shell=True, stdout=sys.stdout)")
    recorder = psutil.Process(wait_until(records)[0]["recorder_pid"])
    for process in (recorder.parent(), recorder):
        process.kill()
    # Outside Linux, a kernel finds that out only at the end of a cell.
    wait_until(lambda: kernel.run("pass") and "recording has stopped" in kernel.everything.stderr)
    Path("go").write_text("\n")
    kernel.run("assert child.wait() == 0")
    wait_until(lambda: "later" in server_lines())
