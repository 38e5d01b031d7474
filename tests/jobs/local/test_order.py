"""A traceback is logged after what was printed before it, however late the recorder reads."""

import os
from pathlib import Path

import psutil
import pytest
from jobs.helpers import python, record, wait_for_text
from support import wait_until
from support.cli import waits_for

import ipy_consolelog as cl
from ipy_consolelog._jobs.local.output import JobOutput

HEADING = "Traceback (most recent call last):"
WARN = "print('warning', file=sys.stderr)\n"
HANDLED = "try: 1 / 0\nexcept Exception: traceback.print_exc()\n"


def lines_read_late(source):
    """The lines of a job that prints them all while its recorder gets no processor time."""
    start = f"import atexit, os, sys, traceback\nprint('ready'); os.system({waits_for('go')!r})\n"
    job = cl.submit(python(f"{start}atexit.register(open, 'done', 'w')\n{source}"))
    wait_for_text(job, "ready")
    recorder = psutil.Process(record(job).recorder_pid)
    recorder.suspend()
    wait_until(lambda: recorder.status() == psutil.STATUS_STOPPED)
    Path("go").touch()
    wait_until(Path("done").exists)
    recorder.resume()
    return [line.text for line in job.log.follow() if not line.text.startswith(" ")][1:]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("print('one'); print('two')", ["one", "two"]),
        (f"{WARN}print('one'); print('two')", ["warning", "one", "two"]),
        (f"{WARN}print('unfinished', end='')", ["warning", "unfinished"]),
        (f"{HANDLED}print('one')", [HEADING, "ZeroDivisionError: division by zero", "one"]),
    ],
)
def test_the_last_print_comes_before_the_traceback(source, expected):
    lines = lines_read_late(f"{source}\nraise KeyError('k')")
    assert lines == [*expected, HEADING, "KeyError: 'k'"]


def test_a_chain_of_exceptions_is_not_split():
    lines = lines_read_late(f"{WARN}print('one')\ntry: 1 / 0\nexcept Exception: raise KeyError")
    assert lines[:4] == ["warning", "one", HEADING, "ZeroDivisionError: division by zero"]


def test_a_print_that_follows_a_handled_traceback_stays_after_it():
    lines = lines_read_late(f"{HANDLED}print('after')")
    assert lines == [HEADING, "ZeroDivisionError: division by zero", "after"]


def test_stderr_is_not_taken_to_be_first_just_because_it_was_read_last():
    (out, out_inlet), (err, err_inlet) = os.pipe(), os.pipe()
    output = JobOutput(out, err)
    os.write(err_inlet, b"warning\n")
    assert output.read(1) == [("err", b"warning\n")]
    os.write(out_inlet, b"one\n")
    os.write(err_inlet, HEADING.encode())
    assert output.read(1) == [("out", b"one\n"), ("err", HEADING.encode())]
    for fd in (out, out_inlet, err, err_inlet):
        os.close(fd)
