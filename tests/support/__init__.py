"""Helpers that every test folder shares."""

import contextlib
import os
import sys
import time

import psutil

WINDOWS = sys.platform == "win32"


def wait_until(condition, timeout=60, what=None):
    """Return the first true value of `condition()`, or fail the test."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < timeout, f"timed out waiting for {what or condition}"
        time.sleep(min(0.01 + waited / 10, 0.1))  # Looking takes time from what we wait for.
    return value


def child_env(**extra):
    """The environment of a real user's process."""
    # These hide buffering losses, slow start-up and turn off ipykernel's descriptor watcher.
    misleading = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTEST_CURRENT_TEST")
    return {key: value for key, value in os.environ.items() if key not in misleading} | extra


def command_lines_using(state_home):
    """Of every live process that a test started. One may end at any moment."""
    lines = []
    for process in processes_using(state_home):
        with contextlib.suppress(psutil.NoSuchProcess):
            lines.append(" ".join(process.cmdline()))
    return lines


def processes_using(state_home):
    """Every live process that a test started, found by the state folder that it inherited."""
    found = []
    for process in psutil.process_iter():
        try:
            ours = process.environ().get("IPY_CONSOLELOG_HOME") == str(state_home)
            if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except psutil.Error:
            continue
    return found
