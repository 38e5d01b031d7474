"""A row of `list`, and `status`, say whether a run is done, how far it is, and why it failed."""

import json
import os
import re
import shlex
import sys
import time
from pathlib import Path

import pytest
from support import WINDOWS, wait_until
from support.cli import cli, cli_here
from support.handmade import HandMadeLog
from support.hosts import ON
from support.kernel import Kernel
from support.morning import BAR, LONG_ERROR, batch, job, make_the_mornings_runs
from support.releases import unpack_release

from ipy_consolelog import list_logs, submit
from ipy_consolelog._journal.last_line import LastLine
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs.command_shortening import CommandShortener
from ipy_consolelog._store.terminal.progress_bars import share_done, without_drawing
from ipy_consolelog._ui.cli.table import table
from ipy_consolelog._ui.view.serializing import record_json


def rows():
    """By id, each row of `list` as a pipe gets it."""
    return {row.split()[0]: row for row in cli_here("list").stdout.splitlines()[1:]}


def status(log_id):
    lines = cli_here("status", log_id).stdout.splitlines()
    return {label: value.strip() for label, _, value in (line.partition(":") for line in lines)}


def as_json(log_id):
    return json.loads(cli_here("status", log_id, "--json").stdout)


def test_work_comes_first_and_each_row_tells_its_story():
    make_the_mornings_runs()
    moment = r"(\w+ \d\d \d\d:\d\d|\d{4}-\d\d-\d\d)"
    expected = {
        "asking": r'INPUT .*\[In \[4\] "model.fit\(data\)" for 2h 0m\] \[unanswered for 1h 0m\] '
        r"\[Overwrite best.pt\?\]",
        "busy": r"BUSY .* for 2h 0m\] \[quiet for \dm \d+s\] \[step 4100 loss 0.31\]",
        "healthy": r"RUNNING .*train.py \[Epoch 3: 45% 450/1000 \[04:10<05:05, .*\]\]",
        "silent": r"RUNNING .* \[quiet for 3h 0m\] \[Loading shard 7 of <b>64\]",
        "waiting": r"PENDING .*\[Waiting for a GPU.\] python next.py",
        "done": rf"IDLE .* - .*\[idle since {moment}\] \[12 cells succeeded in 6h 0m\]",
        "broken": r"IDLE, cell failed .*\[3 cells ran for 6m 0s\] \[last cell failed: KeyError.*",
        "crashed": rf"FAILED \(1\) .*\[{re.escape(LONG_ERROR)}\]",
    }
    listed = rows()
    assert list(listed) == list(expected)
    for log_id, pattern in expected.items():
        assert re.fullmatch(rf"{log_id} +{pattern}", listed[log_id])

    on_screen = table(listing.load_all(), 80).splitlines()
    assert max(map(len, on_screen)) == 80
    assert "  quiet for 3h 0m · Loading shard 7 of <b>64" in on_screen
    assert on_screen[-1] == f"  {LONG_ERROR[:77]}…"

    keys = ("id", "status", "activity", "progress")
    found = [[each[key] for key in keys] for each in json.loads(cli_here("list", "--json").stdout)]
    assert found == [
        ["done", "RUNNING", "idle", "saved"],
        ["broken", "RUNNING", "idle", None],
        ["waiting", "PENDING", None, None],
        ["asking", "RUNNING", "input", "Overwrite best.pt?"],
        ["busy", "RUNNING", "busy", "step 4100 loss 0.31"],
        ["healthy", "RUNNING", None, BAR],
        ["silent", "RUNNING", None, "Loading shard 7 of <b>64"],
        ["crashed", "FAILED", None, None],
    ]
    assert re.fullmatch(r"idle since [-\d :]+ \(2h 0m ago\)", status("done")["activity"])
    assert status("done")["last batch"] == "12 cells succeeded in 6h 0m"
    assert status("asking")["activity"].startswith("waiting for input since")
    assert status("healthy")["progress"] == BAR


def test_an_idle_notebook_whose_last_cell_failed_stays_in_line_on_a_narrow_screen():
    make_the_mornings_runs()
    heading, *lines = table(listing.load_all(), 80).splitlines()
    (broken,) = (line for line in lines if "IDLE, cell failed" in line)
    assert broken[: heading.index("STARTED")].endswith("IDLE, cell failed  ")


def test_a_kernel_that_was_shut_down_in_a_cell_does_not_pass_for_done():
    made = HandMadeLog(runner="kernel", batch=batch(1.0, 2.0, outcome="cut short"))
    made.finish()
    assert rows()["abc"].endswith("[ended while a cell was running]")
    assert record_json(made.record)["_state"]["look"] == "warning"


def test_the_words_that_a_widget_sends_do_not_change_with_the_clock(monkeypatch):
    records = [each.record for each in make_the_mornings_runs().values()]
    before = [record_json(each)["_state"] for each in records]
    later = time.time() + 9999
    monkeypatch.setattr(time, "time", lambda: later)
    assert [record_json(each)["_state"] for each in records] == before


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="needs a POSIX shell and signals")
def test_a_failure_gives_its_code_and_its_reason_and_a_live_job_its_bar_and_pid():
    def python(code):
        return submit([sys.executable, "-c", code])

    secret = "ghp_" + "a1B2" * 9
    failing = {
        python("import sys; sys.exit(\"no key 'lr'\")"): r"\(1\).*\[last line: no key 'lr'\]",
        submit("no-such-program --fast"): r"\(127\).*\[last line: .*no-such-program: .*not found\]",
        submit(
            "echo step 7; kill -9 $$"
        ): r"\(SIGKILL\).*\[killed by SIGKILL.*\[last line: step 7\]",
        submit("exit 3"): r"\(3\).* exit 3",
        submit(f"echo bad {secret}; false"): r".*\[last line: bad \*\*\*\]",
    }
    running = python(
        "import os, time, tqdm; print(os.getpid()); bar = tqdm.tqdm(total=8, mininterval=0)\n"
        "bar.update(2); print('a later line'); time.sleep(600)"
    )
    # Its buffered stdout arrives after its last words.
    code = "import sys; print('loading'); sys.exit('no data')"
    cli("run", "--", sys.executable, "-c", code, PYTHONUNBUFFERED="")
    for each in failing:
        each.wait()
    wait_until(lambda: "2/8" in (as_json(running.id)["progress"] or ""))
    listed = rows()
    for each, pattern in failing.items():
        assert re.search(f"FAILED {pattern}$", listed[each.id])
    assert status(list_logs()[0].id)["last line"] == "no data"
    assert "[25% 2/8 [" in listed[running.id]
    assert status(running.id)["pid"] == running.log.read().split()[0]
    in_a_shell = submit("sleep 600 & echo $!; wait")
    wait_until(
        lambda: status(in_a_shell.id).get("children") == f"{in_a_shell.log.read().strip()} (sleep)"
    )
    assert status(running.id)["host"] == as_json(running.id)["host"]


@pytest.mark.slow
def test_what_an_earlier_releases_kernel_did_not_store_is_shown_as_unknown(tmp_path):
    with Kernel(**ON, PYTHONPATH=str(unpack_release("000dc72", tmp_path))) as kernel:
        kernel.run("print('hello')")
        (log,) = list_logs()
        wait_until(lambda: "no cell is running, since an unknown time" in rows()[log.id])
        assert status(log.id)["activity"].startswith("unknown")
        kernel.send("import time; print('step 1', end='', flush=True); time.sleep(600)")
        wait_until(lambda: re.search(r"RUNNING .*\[In \[2\] for \w+\].*\[step 1\]", rows()[log.id]))
        assert as_json(log.id)["activity"] is None


def test_rows_show_the_folder_where_it_differs():
    for number, folder in enumerate(("/a/alpha/src", "/a/beta/src", "/a/gamma", "/a/gamma")):
        job(f"j{number}", f"python train.py {number}", cwd=str(Path(folder)))
    job("other", "python plot.py", cwd=str(Path("/a/delta")))
    tags = [re.findall(r"\[(\S+)\] python", row) for row in rows().values()]
    ends = ("gamma/", "gamma/", "beta/src/", "alpha/src/")
    assert tags == [[], *([each.replace("/", os.sep)] for each in ends)]


def test_a_notebooks_name_finds_the_jobs_that_it_submitted_but_does_not_clean_them():
    notebook = str(Path("sweep.ipynb").absolute())
    HandMadeLog("kernel", runner="kernel", kernel_id="k", name=notebook)
    job("submitted", "python train.py", submitted_by="kernel").finish(ended=1, heartbeat=1)
    job("other", "python train.py")
    found = json.loads(cli_here("list", "--json", "--name", "sweep").stdout)
    assert [each["id"] for each in found] == ["submitted", "kernel"]
    assert "Deleted 0 logs" in cli_here("clean", "--older-than", "0s", "--name", "sweep").stderr


@pytest.mark.parametrize(
    "command",
    [
        "python -u /home/me/train.py --data /mnt/datasets/imagenet-2012 --amp --lr {} --workers 8",
        "torchrun --nproc-per-node 4 train.py --model resnet{} --epochs 90",
        "rsync -a --dry-run --delete /data/a-folder-with-a-long-name/{} host:backup",
        "python -c 'import time; time.sleep(1000); print(\"a long text\", {})'",
    ],
)
@pytest.mark.parametrize("others", [0, 2])
def test_a_shortened_command_marks_every_cut_and_uses_its_width(command, others):
    shortener = CommandShortener(command.format(number) for number in range(others + 1))
    whole = command.format(0)
    for width in range(10, len(whole)):
        short = shortener.shorten(whole, width)
        pattern = ".+".join(re.escape(each.strip()) for each in re.split("…(?: …)?", short))
        assert re.fullmatch(f"(python (-u )?)?{pattern}", whole), short
        assert len(short) > width - max(map(len, re.split(" (?=-)", whole))) - 2
    assert shlex.split(shortener.shorten(whole, len(whole))) == shlex.split(whole)


@pytest.mark.parametrize(
    ("line", "text", "share"),
    [
        ("load:  25%|██▌       | 2/8 [00:01<00:03]", "load: 25% 2/8 [00:01<00:03]", 0.25),
        ("  0%|          | 0/8", "0% 0/8", 0),
        ("Working... ━━━━━━━━╸━━━━━━━  50% 0:00:04", "Working... 50% 0:00:04", 0.5),
        ("10/40 [=====>........] - loss: 0.3", "10/40 - loss: 0.3", 0.25),
        ("accuracy  93% on 3/4 folds", "accuracy  93% on 3/4 folds", None),
        ("======== results ========", "======== results ========", None),
    ],
)
def test_a_row_has_a_bars_numbers_without_its_drawing(line, text, share):
    assert (without_drawing(line), share_done(line)) == (text, share)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("one\n\x1b[31m two \x1b[0m\n\n", "two"),
        ("x" * 400, "x" * 299 + "…"),
        ("x" * 99_999 + "end", "…" + "x" * 296 + "end"),
        (" \n", "earlier"),
    ],
    ids=["coloured", "long", "huge", "blank"],
)
def test_the_last_line_is_plain_and_short_and_its_cut_is_marked(text, line):
    last = LastLine("earlier")
    last.note("out", text, 1.0)
    last.note("in", "a cell's source", 2.0)
    assert last.get() == line
