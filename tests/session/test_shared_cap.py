"""What gives way when all sessions' kept outputs pass 2 GB, and what never does."""

import os
import time

import pytest
from support import wait_until
from support.cli import cli_here
from support.hosts import ON
from support.kernel import Kernel
from support.notebooks import HandMadeSession, shown, write_notebook
from support.outputs import run_cell, texts_of

from ipy_consolelog._session.recorder.outputs import shared_cap
from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._store.outputs.values import CellReport, ReportState
from ipy_consolelog._store.runs import records

DAY = 24 * 3600
MB = 1_000_000


@pytest.fixture
def make_session(state_home):
    def make(log_id, *cells, days_ago=1, is_running=False, **fields):
        ended = time.time() - days_ago * DAY
        session = HandMadeSession(log_id, created=ended - 1, **fields)
        for cell in cells:
            session.run(cell, f"{cell}\n", cell=cell)
        if not is_running:
            session.log.finish(ended=ended)
        return session

    def inflate(**megabytes):
        """Make each execution of these sessions that large, with a sparse file."""
        for log_id, size in megabytes.items():
            for folder in (state_home / "outputs" / log_id).glob("[0-9]*"):
                (folder / "superseded").touch()
                os.truncate(folder / "superseded", size * MB)
        (state_home / "output-sizes").unlink(missing_ok=True)

    make.inflate = inflate
    return make


@pytest.fixture(autouse=True)
def hand_made_sessions_check_no_cap(monkeypatch):
    monkeypatch.setattr(shared_cap.SharedCap, "note_size", lambda *_: None)


def kept(state_home):
    return sorted(f"{each.parent.name}/{each.name}" for each in state_home.glob("outputs/*/[0-9]"))


def note(request, state, cell):
    reports = page_reports.load("/nb.ipynb")
    reports.put(cell, CellReport(request, state=ReportState(state), since=time.time()))
    page_reports.save(reports)


def test_replaced_runs_go_first_then_settled_ones_then_old_sessions(make_session, state_home):
    notebook = {"name": os.path.realpath("nb.ipynb")}
    make_session("old", "a", days_ago=31)
    make_session("recent", "a", days_ago=29)
    make_session("settled", "saved", "cleared", "dismissed", "queued", days_ago=3)
    make_session("first", "a", "b", "b", days_ago=2, kernel_id="k1", **notebook)
    make_session("live", "a", is_running=True, kernel_id="k2", **notebook)
    make_session.inflate(old=100, recent=100, settled=100, first=100, live=100)
    for count, state in enumerate(("saved", "cleared", "dismissed", "queued"), 1):
        note(f"settled-{count}", state, state)

    order = []
    for cap in range(1050, 0, -100):
        before = kept(state_home)
        shared_cap.enforce(cap * MB)
        order += sorted(set(before) - set(kept(state_home)))
    assert order == ["first/1", "first/2", "settled/1", "settled/2", "settled/3", "old/1"]
    assert kept(state_home) == ["first/3", "live/1", "recent/1", "settled/4"]
    replaced, _, latest = open_index(records.load_stored("first")).executions
    assert ("to make room" in texts_of(replaced)[0], texts_of(latest)) == (True, ["b\n"])
    assert "to make room" in open_index(records.load_stored("old")).trouble


def test_what_came_after_a_cell_was_cleared_or_saved_stays(make_session, state_home):
    session = make_session("abc", "a", is_running=True)
    note("abc-1", "saved", "a")
    session.show("from a thread\n")
    os.utime(state_home / "outputs/abc/1/0.jsonl", (time.time() + 1,) * 2)
    session.log.finish()
    shared_cap.enforce(0)
    assert kept(state_home) == ["abc/1"]


def test_a_real_kernel_spares_yesterdays_session_and_keeps_its_own(make_session, state_home):
    make_session("small", "result", name=os.path.realpath("nb.ipynb"))
    make_session("large", "a", "b", days_ago=0.5)
    make_session("old", "a", days_ago=40)
    make_session.inflate(large=1100, old=1)
    with Kernel(**ON) as kernel:
        kernel.run("1")
        wait_until(lambda: "old/1" not in kept(state_home))
    assert {"small/1", "large/1", "large/2"} <= set(kept(state_home))
    write_notebook("result")
    cli_here("restore", "nb.ipynb", "--in-place")
    assert shown("nb.ipynb") == ["result\n"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_outputs_never_wait_for_old_sessions_to_be_measured(state_home):
    with Kernel(**ON) as kernel:
        wait_until((state_home / "records").exists)
        (state_home / "outputs" / "slow").mkdir(parents=True)
        os.mkfifo(state_home / "output-sizes")  # Whoever reads this waits for ever.
        assert [texts_of(run_cell(kernel, code)) for code in "12"] == [["1"], ["2"]]


@pytest.mark.slow
def test_with_10_000_sessions_a_restore_right_after_a_shutdown_has_every_cell(state_home):
    for number in range(10_000):
        (state_home / "outputs" / f"old{number}" / "1").mkdir(parents=True)
    write_notebook("print(1)", "print(2)")
    with Kernel(**ON) as kernel:
        run_cell(kernel, "print(1)")
        kernel.run("print(2)")
        kernel.manager.shutdown_kernel(now=True)
    cli_here("restore", "nb.ipynb", "--in-place")
    assert [each[:2] for each in shown("nb.ipynb")] == ["1\n", "2\n"]


def test_a_finished_session_is_measured_only_once(make_session, monkeypatch):
    make_session("finished", "a")
    make_session("live", "a", is_running=True)
    shared_cap.enforce(100 * MB)
    measured = []
    monkeypatch.setattr(shared_cap, "folder_size", lambda folder: measured.append(folder) or 0)
    shared_cap.enforce(100 * MB)
    assert list(map(os.path.basename, measured)) == ["live"]
