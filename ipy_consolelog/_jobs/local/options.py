"""Jobs on this machine."""

from __future__ import annotations

import os
import sys

from ..._os import process
from ..._store.errors import ConsoleLogError
from ..._store.status import Record, Status
from ..job_setup import request_stop
from ..launch import launch
from ..spec import JobSpec, log_options

GRACE_SECONDS = 5.0  # Between SIGTERM and SIGKILL.


def submit(spec: JobSpec) -> None:
    cwd = _working_folder(spec.cwd)
    env = {**os.environ, "PYTHONUNBUFFERED": "1", "PWD": cwd}
    if sys.platform == "win32":
        env.setdefault("PYTHONIOENCODING", "utf-8")
    env |= spec.env
    if spec.source is not None:
        # The code is run from the job's folder, but should import what a cell could.
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (cwd, env.get("PYTHONPATH"))))
    request = {
        "id": spec.id,
        "name": spec.name,
        "command": spec.command or [sys.executable],
        "source": spec.source,
        "cwd": cwd,
        "env": env,
        "options": log_options(),
        "grace_seconds": GRACE_SECONDS,
    }
    launch("local.local_job", request)


def stop(record: Record) -> None:
    if record.status is Status.LOST:
        _stop_orphan(record)
    # A finished job's recorder stays for as long as background children hold its output.
    elif not record.finished or process.is_running(record.recorder):
        request_stop(record.id)


def _stop_orphan(record: Record) -> None:
    if record.host != process.hostname():
        raise ConsoleLogError(
            f"Job {record.id} has lost its recorder. If it still runs, stop it on {record.host}."
        )
    if tag := record.backend.get("tag"):
        request = {"tag": tag, "pid": record.pid, "process": record.process}
        launch("local.job_tree", request | {"grace_seconds": GRACE_SECONDS})


def _working_folder(cwd: str | None) -> str:
    try:
        folder = os.path.abspath(os.path.expanduser(cwd or os.curdir))
    except OSError:
        raise ConsoleLogError("The current folder no longer exists. Change to another.") from None
    if not os.path.isdir(folder):
        raise ConsoleLogError(
            f"There is no folder {folder!r} to run in. Create it, or name another."
        )
    return folder
