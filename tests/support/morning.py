"""Hand-made runs, as a researcher may find them in the morning."""

import time

from ipy_consolelog import Status
from support.handmade import HandMadeLog

HOUR = 3600
BAR = "Epoch 3:  45%|█████████           | 450/1000 [04:10<05:05, 1.80it/s, loss=0.231]"
LONG_ERROR = (
    "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 39.59 GiB total "
    "capacity; 36.12 GiB already allocated; 1.21 GiB free) <b>see the notes on memory</b>"
)
LONG_COMMAND = (
    "python benchmark.py --model resnet50 --data /mnt/datasets/imagenet --epochs 90 --amp "
    "--batch-size 256 --warmup 5"
)


def batch(started, ended=None, *, cells=1, outcome=None):
    failed = int(outcome not in (None, "ok"))
    return {
        "started": started,
        "ended": ended,
        "cells": cells,
        "failed_cells": failed,
        "outcome": outcome,
        "error_type": None,
        "requests": [],
    }


def kernel(log_id, state, since, **fields):
    activity = {"state": state, "since": since}
    return HandMadeLog(log_id, runner="kernel", name=f"{log_id}.ipynb", activity=activity, **fields)


def job(log_id, command, **fields):
    fields |= {"type": "job", "runner": "local", "name": command, "command": command.split()}
    return HandMadeLog(log_id, **fields)


def make_the_mornings_runs():
    """Returns them by id. The idle kernels are the newest."""
    now = time.time()
    cell = {"n": 4, "id": "c", "started": now - 2 * HOUR, "first_line": "model.fit(data)"}
    made = [
        job("crashed", "python big.py", created=now - 11 * HOUR),
        job("silent", LONG_COMMAND, created=now - 10 * HOUR, last_output=now - 3 * HOUR),
        job("healthy", "python train.py", created=now - 9 * HOUR, last_output=now + HOUR),
        kernel("busy", "busy", cell["started"], created=now - 8.5 * HOUR, cell=cell),
        kernel("asking", "input", now - HOUR, created=now - 8.4 * HOUR, cell=cell),
        job("waiting", "python next.py", created=now - 8.3 * HOUR, status=Status.PENDING),
        kernel("broken", "idle", now - 8 * HOUR, created=now - 8.2 * HOUR, error="KeyError: 'lr'"),
        kernel("done", "idle", now - 2 * HOUR, created=now - 8.1 * HOUR, last_line="saved"),
    ]
    runs = {each.record.id: each for each in made}
    runs["crashed"].finish(Status.FAILED, exit_code=1, error=LONG_ERROR, ended=now - 10 * HOUR)
    runs["silent"].write("Loading shard 7 of <b>64")
    runs["silent"].update(last_line="Loading shard 7 of <b>64")
    runs["healthy"].show_live(f"\x1b[32m{BAR}\x1b[0m", "Validation:  10%|█    | 1/10")
    runs["busy"].update(last_line="step 4100 loss 0.31", last_output=now - 90)
    runs["asking"].update(last_line="Overwrite best.pt?")
    runs["waiting"].update(message="Waiting for a GPU.")
    runs["broken"].update(batch=batch(now - 8.1 * HOUR, now - 8 * HOUR, cells=3, outcome="error"))
    runs["done"].update(batch=batch(now - 8 * HOUR, now - 2 * HOUR, cells=12, outcome="ok"))
    return runs
