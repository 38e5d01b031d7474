"""What the job tests share."""

import contextlib
import re
import socket
import sys

import psutil
from support import wait_until

import ipy_consolelog as cl
from ipy_consolelog._store.runs import liveness


def python(source):
    return [sys.executable, "-c", source]


def assert_one_line_error(result, *words):
    assert result.returncode == 1
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


def record(job):
    return liveness.load(job.id)


def wait_for_text(job, text):
    wait_until(lambda: text in job.log.read(), what=f"{text!r} in the log")


def guard_of(job):
    return psutil.Process(int(record(job).guard.split("/")[-2]))


def kill_recorder(job):
    """Kill it for good: with its guard, if it has one."""
    if record(job).guard:
        guard_of(job).kill()
    psutil.Process(record(job).recorder_pid).kill()
    wait_until(lambda: record(job).status is cl.Status.LOST)


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def files_holding(secret, folder):
    found = []
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):  # A folder, or a record's draft that has gone.
            if secret.encode() in path.read_bytes():
                found.append(path)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def after_begin(text):
    """A Ray job's own lines. Ray adds some before them, and one that races with the first."""
    text = re.sub("Running entrypoint for job .*\n", "", text)
    return f"\n{text}".partition("\nbegin\n")[2].splitlines()


def printed(job):
    return after_begin(job.log.read())


class Puppet:
    """A Ray job that prints exactly what the test tells it to, when it is told."""

    _SOURCE = """
import os, sys, time
print("begin", flush=True)
with open(sys.argv[1], "rb") as script:
    while True:
        done = os.path.exists(sys.argv[1] + ".done")
        sys.stdout.buffer.write(script.read())
        sys.stdout.flush()
        if done:
            break
        time.sleep(0.01)
"""

    def __init__(self, folder, address):
        self._script = folder / "script"
        self._script.touch()
        self.lines = []
        (folder / "puppet.py").write_text(self._SOURCE)
        self.job = cl.submit(["python", folder / "puppet.py", self._script], address=address)
        wait_for_text(self.job, "begin\n")

    def say(self, lines):
        self.lines += lines
        with self._script.open("a") as script:
            script.write("".join(f"{line}\n" for line in lines))

    def wait_until_mirrored(self):
        wait_until(lambda: len(printed(self.job)) >= len(self.lines), what="the lines to arrive")

    def exit(self):
        self._script.with_suffix(".done").touch()

    def assert_ends_with_each_line_once(self):
        self.exit()
        assert self.job.wait(timeout=120) is cl.Status.SUCCEEDED
        lines = printed(self.job)
        assert len(lines) == len(self.lines)
        assert lines == self.lines
