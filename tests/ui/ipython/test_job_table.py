"""What a kernel sends for a table of jobs, and what a notebook keeps of it."""

import os
import subprocess
import sys

import pytest
from support import child_env
from support.handmade import HandMadeLog

import ipy_consolelog as cl
from ipy_consolelog._store import paths
from ipy_consolelog._store.outputs.layout import widget_in
from ipy_consolelog._ui.ipython.display import MIME_TYPE
from ipy_consolelog._ui.ipython.job_table import JobTable
from ipy_consolelog._ui.view.job_table import MAX_LIVE_ROWS
from ipy_consolelog._ui.view.saved import refreshed_mimebundles
from ipy_consolelog._ui.view.saved_table import has_new_outcome

MARKUP = "<script>alert(1)</script>"
TWO_JOBS = "import ipywidgets as w\njobs = [cl.submit('true'), cl.submit('true')]\n"


def left_in_the_cell(outputs):
    """What a front end shows at the cell's end: prints, and the number of jobs in each view."""
    shown = []
    for message in outputs.messages:
        kind, content = message["msg_type"], message["content"]
        display_id = content.get("transient", {}).get("display_id")
        if kind == "clear_output":
            shown = []
        elif kind == "stream":
            shown.append([None, content["text"].strip()])
        elif kind in ("display_data", "execute_result", "update_display_data"):
            view = content["data"].get(MIME_TYPE)
            summary = len(view["jobs"]) if view and "jobs" in view else "log" if view else "text"
            if content["data"] == {"text/plain": ""}:
                summary = "saved-only" if MIME_TYPE in content["metadata"] else ""
            elif not view and widget_in({"data": content["data"]}):
                summary = "widget"
            for earlier in shown:
                if display_id and earlier[0] == display_id:
                    earlier[1] = summary
            if kind != "update_display_data":
                shown.append([display_id, summary])
    return [summary for _, summary in shown if summary != ""]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("job = cl.submit('true')", []),
        ("cl.submit('true')", ["log"]),
        ("for n in range(3): cl.submit('true').wait(); print(n)", ["0", 3, "1", "2"]),
        ("for n in range(3): display(cl.submit('true'))", [3]),
        ("%consolelog submit -- true\n%consolelog submit -- true", [2]),
        ("[cl.submit('true'), cl.submit('true')]", [2, "text"]),
        (TWO_JOBS + "cl.LogWidget(jobs)", [2]),
        (TWO_JOBS + "cl.LogWidget(jobs, layout={'width': '50%'})", ["widget"]),
        (TWO_JOBS + "w.Tab([w.Box([cl.LogWidget(jobs)])])", ["saved-only", "widget"]),
        (TWO_JOBS + "display(w.Box([cl.LogWidget(jobs)])); print(1)", ["saved-only", "widget", 1]),
        (TWO_JOBS + "w.Box([cl.LogWidget(jobs[:1])])", [2, "widget"]),
        (TWO_JOBS + "for job in jobs:\n    with w.Output(): display(job)", [2, "log", "log"]),
        (
            "from ipywidgets import Output\n"
            "for n in 1, 2:\n    with Output(): display(cl.submit('true'))",
            ["log", "log"],
        ),
        ("first = cl.submit('true'); cl.submit('true'); first", [2, "log"]),
        (
            "from IPython.display import clear_output\n"
            "for n in range(3): job = cl.submit('true'); clear_output(); display(job)",
            ["log"],
        ),
        (
            "from concurrent.futures import ThreadPoolExecutor\n"
            "with ThreadPoolExecutor(3) as pool: jobs = list(pool.map(cl.submit, ['true'] * 3))",
            [3],
        ),
        ("%%capture\ncl.submit('true'); cl.submit('true')", []),
    ],
)
def test_the_jobs_of_one_cell_share_one_table(kernel, cell, expected):
    shown = left_in_the_cell(kernel.run(cell))
    assert " ".join(map(str, shown)).split() == list(map(str, expected))


def test_a_long_sweep_ends_with_every_job_in_its_output_after_few_updates(kernel):
    module = "ipy_consolelog._ui.ipython.cell_jobs"
    outputs = kernel.run(
        "from unittest.mock import patch\n"
        f"with patch.multiple({module!r}, _JOBS_UPDATED_AT_ONCE=2, _PAUSE_SECONDS_PER_JOB=60):\n"
        "    for n in range(5): cl.submit('true')"
    )
    assert left_in_the_cell(outputs) == [5]
    assert len(outputs.of_type("update_display_data")) == 1


def test_a_table_takes_ids_and_jobs_and_says_what_it_cannot_show(kernel):
    HandMadeLog("made", type="job")
    HandMadeLog("session")
    kernel.run("job = cl.submit('true')")
    assert left_in_the_cell(kernel.run("cl.LogWidget([job, 'made', job.id, job.log])")) == [2]
    assert kernel.run("cl.LogWidget([])").text == "0 jobs\n"
    assert kernel.run("isinstance(cl.LogWidget(iter([job])), cl.LogWidget)").text == "True\n"
    for item, words in {7: "Give jobs", "nosuchid": "no job", "session": "not a job"}.items():
        (error,) = kernel.run(f"cl.LogWidget([job, {item!r}])", may_fail=True).of_type("error")
        assert error["ename"] == "ConsoleLogError"
        assert words in error["evalue"]


def test_terminal_ipython_gets_the_table_as_text():
    HandMadeLog("one", type="job", name="python a.py --lr 1").finish()
    HandMadeLog("two", type="job", name="python a.py --lr 2")
    code = "import ipy_consolelog as cl; display(cl.LogWidget(['one', 'two']))"
    command = [sys.executable, "-m", "IPython", "-c", code]
    output = subprocess.run(command, env=child_env(), capture_output=True, text=True).stdout
    assert "2 jobs: 1 running, 1 succeeded when displayed" in output
    assert "RUNNING    python a.py --lr 2  two" in output


def test_a_saved_table_follows_its_jobs_until_all_have_ended_and_then_stays():
    first, second = (HandMadeLog(each, type="job", name=f"a {MARKUP} {each}") for each in "ab")
    table = JobTable(["a", "b"])
    output = {"data": {MIME_TYPE: table.live_view()} | table.saved().mimebundle("displayed")}

    def save():
        ((_, forms),) = refreshed_mimebundles([output])
        is_new = has_new_outcome(output, forms)
        output["data"] |= forms
        return is_new, forms["text/plain"].splitlines()[0][:39]

    assert save()[0] is False
    first.finish(cl.Status.FAILED, exit_code=1, error=f"KeyError: {MARKUP}")
    assert save() == (True, "2 jobs: 1 failed, 1 running when saved,")
    second.finish()
    assert save() == (True, "2 jobs: 1 failed, 1 succeeded")
    assert "KeyError: &lt;script" in output["data"]["text/html"]
    assert "<script" not in output["data"]["text/html"]
    assert not list(refreshed_mimebundles([output]))


def test_a_saved_outcome_is_kept_when_its_jobs_record_is_deleted():
    HandMadeLog("gone", type="job").finish(cl.Status.FAILED, exit_code=1)
    HandMadeLog("running", type="job")
    table = JobTable(["gone", "running"])
    output = {"data": {MIME_TYPE: table.live_view()} | table.saved().mimebundle("saved")}
    os.remove(paths.record_path("gone"))
    assert not list(refreshed_mimebundles([output]))


def test_another_machines_table_is_left_as_it_was_saved():
    HandMadeLog("a", type="job")
    view = {"jobs": ["a/another-file.log", "../b/c.log"]}
    output = {"data": {MIME_TYPE: view, "text/plain": "2 jobs: 2 running when saved, then"}}
    assert not list(refreshed_mimebundles([output]))


@pytest.mark.parametrize(("other", "label"), [("/a", "python t.py 1"), ("/b", "/a/python t.py 1")])
def test_a_label_has_its_programs_folder_only_if_that_differs(other, label):
    HandMadeLog("one", type="job", name="/a/python t.py 1")
    HandMadeLog("two", type="job", name=f"{other}/python t.py 2")
    assert JobTable(["one", "two"]).reader.read().as_json(None)["rows"][0]["label"] == label


def test_a_large_table_sends_few_rows_with_its_failures_first_and_counts_all():
    command = "python train.py --data /mnt/data/imagenet/train --epochs 90 --batch 64 --seed {}"
    made = [HandMadeLog(f"j{n}", type="job", name=command.format(n)) for n in range(150)]
    made[140].finish(cl.Status.FAILED, exit_code=1)
    table = JobTable(f"j{n}" for n in range(150)).reader.read().as_json(MAX_LIVE_ROWS)
    assert [count["text"] for count in table["tally"]] == ["1 failed", "149 running"]
    assert (len(table["rows"]), table["rows_left_out"]) == (100, 50)
    assert table["rows"][0]["label"].endswith("--seed 140")
