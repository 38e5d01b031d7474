"""Every view takes its words for a run's state from the presenter."""

import time

import pytest
from support.cli import cli_here
from support.handmade import HandMadeLog
from wcwidth import wcswidth

import ipy_consolelog as cl
from ipy_consolelog import Status
from ipy_consolelog._ui import presenter
from ipy_consolelog._ui.cli.table import truncate
from ipy_consolelog._ui.ipython.feed import Feed
from ipy_consolelog._ui.view import line_pages
from ipy_consolelog._ui.view.saved import SavedView
from ipy_consolelog._ui.view.serializing import record_json

JOB = {"type": "job", "runner": "local"}
DEATH = {"reason": "killed by SIGKILL", "signal": "SIGKILL", "cell": 2, "cell_seconds": 75.2}


def page_state(log):
    return line_pages.read(log, line_pages.Query())["log"]["_state"]


def texts(remarks):
    return [remark["text"] for remark in remarks]


@pytest.mark.parametrize(
    ("fields", "label", "look", "remarks"),
    [
        (
            {**JOB, "status": Status.PENDING, "message": "No GPU."},
            "Pending",
            "pending",
            ["No GPU."],
        ),
        (JOB, "Running", "running", []),
        ({"runner": "kernel"}, "Recording", "idle", []),  # An earlier release records it.
        ({"runner": "kernel", "activity": {"state": "busy", "since": 1}}, "Busy", "running", []),
        ({**JOB, "status": Status.SUCCEEDED, "message": "It exited."}, "Succeeded", "ok", []),
        ({**JOB, "status": Status.STOPPED}, "Stopped", "stopped", []),
        (
            {**JOB, "status": Status.FAILED, "message": "No disk.", "error": "OSError: <b>"},
            "Failed",
            "failed",
            ["No disk.", "OSError: <b>"],
        ),
        (
            {"runner": "kernel", "status": Status.SUCCEEDED, "error": "KeyError: 'lr'"},
            "Cell failed",
            "failed",
            ["Its last cell failed: KeyError: 'lr'"],
        ),
        (
            {"runner": "script", "status": Status.SUCCEEDED, "losses": ["The disk was full."]},
            "Ended",
            "warning",
            ["This log is incomplete. The disk was full."],
        ),
        (
            {"runner": "kernel", "status": Status.FAILED, "death": DEATH},
            "Died",
            "failed",
            ["Died: killed by SIGKILL, while running In [2], after 1m 15s."],
        ),
    ],
)
def test_the_server_the_widget_and_a_saved_output_get_the_same_words(fields, label, look, remarks):
    made = HandMadeLog(**fields)
    made.write("a line")
    state = page_state(made.log)
    assert (state["label"], state["look"], texts(state["remarks"])) == (label, look, remarks)
    assert Feed(made.log).status["_state"] == record_json(made.record)["_state"] == state
    assert SavedView.of(made.log).remarks == remarks


def test_a_row_in_list_and_in_the_page_say_what_a_pending_job_waits_for():
    made = HandMadeLog(**JOB, name="train", status=Status.PENDING, message="Waiting for a GPU.")
    assert texts(page_state(made.log)["row_remarks"]) == ["Waiting for a GPU."]
    assert cli_here("list").stdout.endswith("[Waiting for a GPU.] train\n")


def test_another_programs_file_has_a_state_too():
    state = page_state(cl.open_log("later.out"))
    assert (state["label"], state["facts"]) == ("File", ["no output yet"])
    assert texts(state["remarks"]) == SavedView.of(cl.open_log("later.out")).remarks
    assert texts(state["remarks"])[0].startswith("Waiting for")


@pytest.mark.parametrize(
    ("cell", "name"),
    [({"n": 2, "first_line": "model.fit(data)"}, 'In [2] "model.fit(data)"'), ({"n": 2}, "In [2]")],
)
def test_status_names_the_running_cell_as_its_notebook_does(cell, name):
    made = HandMadeLog(runner="kernel", cell={"id": "c2", "started": time.time(), **cell})
    assert f"running cell: {name} for " in cli_here("status", "abc").stdout
    assert page_state(made.log)["running_cell"] == "In [2]"


@pytest.mark.parametrize(
    ("keyword", "fields", "sentence"),
    [
        ("cell", {"n": "2", "state": "running"}, "In [2]"),
        ("start", {"host": "ada", "pid": "7"}, "Log started · ada · pid 7"),
        ("gap", {"lost_lines": "1200", "reason": "slow disk"}, "1,200 lines missing · slow disk"),
        ("gap", {"lost_lines": "0"}, "Logging was delayed, and nothing was lost"),
        ("gap", {"lost_lines": "1.0e999"}, "Gap in the log"),
        ("end", {"exit_code": "0"}, "Log ended · exit code 0"),
        ("end", {"exit_code": "-9"}, "Log ended · signal 9"),
        ("died", {"signal": "SIGSEGV", "memory_mb": "4096"}, "Died · SIGSEGV · using 4,096 MB"),
        (
            "died",
            {"reason": "killed by SIGKILL; it may have been a forced restart", "cell": "5"},
            "Died · killed by SIGKILL · while running In [5]; it may have been a forced restart",
        ),
        ("died", {"cell": "x", "exit_code": "", "memory_mb": "nan"}, "Died"),
        ("from_a_later_release", {}, None),
    ],
)
def test_markers_in_words(keyword, fields, sentence):
    assert presenter.marker_sentence(keyword, fields) == sentence


@pytest.mark.parametrize("text", ["train.py --lr 1", "训练模型.ipynb", "cafe\u0301 🚀 run.py"])
def test_a_name_is_truncated_by_terminal_columns(text):
    assert truncate(text, wcswidth(text)) == text
    for width in range(2, wcswidth(text)):
        cut = truncate(text, width)
        assert text.startswith(cut.removesuffix("…"))
        assert cut.endswith("…")
        assert width - 1 <= wcswidth(cut) <= width
