"""What a kernel or shell is doing, and how its last batch of cells ended, as its record says."""

import os
import sys
import time
from pathlib import Path

import pytest
from support import WINDOWS, wait_until
from support.handmade import HandMadeLog
from support.hosts import ON, IPythonHost
from support.kernel import Kernel

import ipy_consolelog as cl
from ipy_consolelog._os.system import IS_LINUX
from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.values import CellReport, ReportState
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.queries.queued_cells import count_queued_cells
from ipy_consolelog._store.runs.activity import activity_of, latest_batch

WAIT_FOR_GO = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"


def record():
    return listing.load_all()[-1]


def state_of(record):
    return (activity := activity_of(record)) and activity.state


def states():
    return [state_of(each) for each in listing.load_all()]


@pytest.mark.slow
def test_a_kernels_activity_and_batch_follow_its_cells():
    with Kernel(**ON, IPY_CONSOLELOG_RECORD_OUTPUTS="0") as kernel:
        wait_until(lambda: states() == ["idle"])
        assert latest_batch(record()) is None

        codes = ("print('first')", WAIT_FOR_GO, "input('Go on? ')", "1 / 0")
        requests = [kernel.send(code) for code in codes]
        wait_until(lambda: (record().cell or {}).get("n") == 2)
        batch = latest_batch(record())
        assert (states(), record().last_line) == (["busy"], None)
        assert (batch.ended, batch.outcome, batch.requests) == (None, None, requests[:2])

        Path("go").touch()
        wait_until(lambda: states() == ["input"] and record().last_line == "Go on?")
        kernel.client.get_stdin_msg()
        answered = time.time()
        kernel.client.input("yes")
        wait_until(lambda: latest_batch(record()).ended)
        ended = latest_batch(record())
        assert activity_of(record()) == ("idle", ended.ended)
        assert ended.started == batch.started < answered < ended.ended
        assert ended[2:6] == (4, 1, "error", "ZeroDivisionError")

        # A cell that catches an interrupt of its prompt is busy again, in a log that it opens too.
        kernel.send(
            "try: input()\nexcept KeyboardInterrupt: print('carrying on')\n"
            "import ipy_consolelog\nwith ipy_consolelog.capture(): time.sleep(600)"
        )
        wait_until(lambda: states() == ["input"])
        kernel.client.get_stdin_msg()
        kernel.manager.interrupt_kernel()
        wait_until(lambda: states() == ["busy", "busy"])
        os.kill(kernel.pid, 9)
        wait_until(lambda: record().finished)
        assert activity_of(record()) is None
        assert latest_batch(record())[2:6] == (1, 0, "cut short", None)


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="needs a pty")
def test_a_terminal_shell_says_when_a_cell_waits_for_input():
    with IPythonHost(**ON) as host:
        for prompt, ask in (("NAME", "input"), ("PIN", "import getpass; getpass.getpass")):
            code = f"{ask}({prompt.lower()!r}.upper())"
            host.send(f"{code}\n{WAIT_FOR_GO}\nos.unlink('go')")
            host.until(lambda: states() == ["input"])
            host.wait_for(prompt)
            host.terminal.send("x\n")
            host.until(lambda: states() == ["busy"])
            Path("go").touch()
            host.until(lambda: states() == ["idle"])
            host._wait_for_prompt()
        host.run("Cli = type('Cli', (), {'ask': input})")
        host.run("import pickle; assert pickle.loads(pickle.dumps(input)) is input")
        wait_until(lambda: states() == ["idle"])
        assert latest_batch(record()).failed_cells == 0
        host.send("Cli().ask('Again? ')")
        host.until(lambda: states() == ["input"])
        if IS_LINUX:  # Elsewhere the descriptors are not captured, so neither is a prompt.
            host.until(lambda: record().last_line == "Again?")
        host.terminal.send("\x04")
        host.until(lambda: latest_batch(record()).error_type == "EOFError")
        host.wait_for("EOFError")
        assert "terminal_input" not in host.shown or sys.version_info < (3, 11)


@pytest.mark.parametrize(
    ("batch", "count"),
    [
        ({"requests": ["a"]}, 2),
        ({"requests": ["a", "b"]}, 1),
        ({"requests": ["a", "b", "c"]}, 0),
        ({"requests": ["a"], "outcome": "ok"}, 2),  # The kernel is between two cells.
        ({"requests": ["a"], "outcome": "error"}, 0),  # It skips the rest.
        ({"requests": ["a"], "outcome": "ok", "ended": 20.0}, 0),  # The rest never arrived.
        ({"requests": ["a", "of a cell that was queued again"]}, 2),
        ({"requests": ["from a console"], "started": 11.5}, 1),
    ],
)
def test_the_queue_is_what_pages_sent_after_the_running_cell(batch, count):
    path = os.path.realpath("a.ipynb")
    usual = {"started": 10.0, "ended": None, "cells": 1, "failed_cells": 0, "outcome": None}
    batch = usual | {"error_type": None} | batch
    kernel = HandMadeLog(runner="kernel", name=path, kernel_id="k", batch=batch).record
    assert count_queued_cells(kernel) is None

    reports = {
        "long ago": CellReport("z", kernel="k", sent=1),
        "1": CellReport("a", kernel="k", sent=10),
        "2": CellReport("b", kernel="k", sent=11, state=ReportState.CLEARED),
        "3": CellReport("c", kernel="k", sent=12, state=ReportState.PARTLY_SAVED),
        "4": CellReport("d", kernel="another", sent=13),
    }
    page_reports.save(page_reports.NotebookState(path, ["k"], reports))
    assert count_queued_cells(kernel) == count


def test_a_record_whose_activity_is_damaged_is_reported_as_damaged():
    HandMadeLog(runner="kernel", activity={"state": "idle", "since": "noon"})
    with pytest.raises(cl.ConsoleLogError, match='activity cannot be "noon"'):
        cl.open_log("abc")
