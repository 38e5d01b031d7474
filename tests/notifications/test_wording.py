"""What a notification says, and above all what it leaves out."""

import shlex

import pytest

from ipy_consolelog._notifications.occasions import occasions_of, prompt_time_of
from ipy_consolelog._notifications.script_names import script_of
from ipy_consolelog._notifications.wording import describe
from ipy_consolelog._store.runs.records import RECORDING_STOPPED, Record, Status


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/env/bin/python3.12 -u -W ignore /home/me/train.py --data private.py", "train.py"),
        ("'C:\\env\\python.exe' 'C:\\me\\train.py'", "train.py"),
        ("torchrun --nproc-per-node 8 src/train.py", "train.py"),
        ("uv run accelerate launch --config=private.py train.py", "train.py"),
        ("env KEY=private.py python train.py", "train.py"),
        ("papermill nb/report.ipynb private.ipynb", "report.ipynb"),
        ("/bin/sh -c 'cd private && python train.py | tee private.py'", "train.py"),
        ("./sweep.sh private.py", "sweep.sh"),
        ("bash -lc 'python train.py --out /data/private.py'", "train.py"),
        ("bash -eu job.sh private.py", "job.sh"),
        ("srun -n 4 --mem=8G torchrun --standalone train.py", "train.py"),
        ("sh -c 'GPU=1 ./train.py private.py'", "train.py"),
        # In these, whatever looks like a script is an argument.
        ("python -m pytest private.py", "python"),
        ("python -c 'print(1)' private.py", "python"),
        ("python tool private.py", "python"),
        ("python -u tool private.py", "python"),
        ("python run private.py", "python"),
        ("python -um private.py", "python"),
        ("python -c 1 private.py", "python"),
        ("python - private.py", "python"),
        ("bash -s private.sh", "bash"),
        ("torchrun --config private.py train.py", "torchrun"),
        ("srun --prolog private.sh tool", "srun"),
        ("uv add private.py", "uv"),
        ("bash -lc 'tool --out /data/private.py'", "bash"),
        ("""sh -c 'echo "a; python private.py" > private.py'""", "sh"),
        ("sh -c 'python tool \"private.py'", "sh"),
        ("cat private.py", "cat"),
        ("uv run ruff private.py", "uv"),
        ("/bin/sh -c 'make private.py | tail'", "sh"),
        ("/bin/sh -c 'grep python private.py | tail'", "sh"),
    ],
)
def test_a_command_is_named_after_its_script_and_never_an_argument(command, name):
    assert script_of(shlex.split(command)) == name


def job(status, **fields):
    command = ["python", "/private/train.py", "--private"]
    fields = {"name": "private", "command": command, "created": 0, "ended": 7500} | fields
    return Record("k3f9", type="job", runner="local", status=status, **fields)


def kernel(outcome, error_type=None, *, state="idle", **fields):
    batch = {"started": 100, "ended": outcome and 190, "cells": 3, "requests": []}
    batch |= {"outcome": outcome, "error_type": error_type}
    batch["failed_cells"] = int(outcome in ("error", "interrupted"))
    activity = {"state": state, "since": 160}
    fields = {"name": "/private/nb.ipynb", "status": Status.RUNNING} | fields
    return Record("k3f9", runner="kernel", created=0, batch=batch, activity=activity, **fields)


SEGFAULT = {"reason": "segmentation fault", "signal": "SIGSEGV"}


@pytest.mark.parametrize(
    ("record", "story"),
    [
        (job(Status.SUCCEEDED, exit_code=0), "train.py finished after 2h 5m"),
        (
            job(Status.FAILED, exit_code=1, error="private.errors.Timeout: private"),
            "train.py failed after 2h 5m: Timeout, exit code 1",
        ),
        (
            job(Status.FAILED, exit_code=3, last_line="Private", message="private"),
            "train.py failed after 2h 5m: exit code 3",
        ),
        (
            job(Status.FAILED, exit_code=-15, death={"reason": "out of memory"}),
            "train.py died after 2h 5m: out of memory (SIGTERM)",
        ),
        (job(Status.STOPPED, exit_code=-15), "train.py was stopped after 2h 5m"),
        (
            job(Status.LOST, message="private"),
            "train.py was lost after 2h 5m: its outcome is unknown",
        ),
        (
            job(Status.SUCCEEDED, backend={"began": 7200}),
            "train.py finished after 5m 0s and 2h 0m in the queue",
        ),
        (
            job(Status.STOPPED, backend={"began": None}, command=None),
            "A job was stopped 2h 5m after it was submitted",
        ),
        (kernel("ok"), "nb.ipynb finished after 1m 30s"),
        (kernel("error", "KeyError"), "nb.ipynb failed after 1m 30s: KeyError"),
        (kernel("interrupted"), "nb.ipynb was interrupted after 1m 30s"),
        (kernel(None, state="input"), "nb.ipynb is waiting for input after 1m 0s"),
        (kernel("ok", status=Status.SUCCEEDED, ended=191), "nb.ipynb finished after 1m 30s"),
        (
            kernel("cut short", status=Status.SUCCEEDED, ended=190),
            "nb.ipynb was shut down after 1m 30s",
        ),
        (
            kernel("cut short", status=Status.STOPPED, ended=190, message=RECORDING_STOPPED),
            "nb.ipynb stopped recording after 1m 30s",
        ),
        (
            kernel("ok", status=Status.FAILED, ended=191, death=SEGFAULT),
            "nb.ipynb died after 1m 30s: segmentation fault (SIGSEGV)",
        ),
    ],
)
def test_it_has_the_name_outcome_duration_cause_and_id(record, story):
    occasion = occasions_of(record, prompt_time_of(record), now=1e9)[0]
    assert describe(record, occasion, None).body == f"{story}. {record.type.title()} k3f9."


def test_work_under_way_and_a_prompt_that_has_just_appeared_are_no_occasions():
    assert occasions_of(kernel(None, state="busy"), None, now=1e9) == []
    assert occasions_of(kernel(None, state="input"), 160, now=161) == []
