"""Starts a runner for Slurm jobs whose own has died, as it does with a login node or allocation."""

import contextlib
import shutil

from .._config.settings import job_log_options
from .._journal.messages import replace
from .._store.errors import ConsoleLogError
from .._store.runs.records import Record
from .launch import launch
from .requests import LaunchReply, Request
from .slurm.options import make_options

_tried: set[tuple[str, str]] = set()  # Views ask again and again, and one failure is enough.


def revive(orphans: list[Record]) -> None:
    """One runner takes them all. Where it cannot, they stay `LOST`."""
    new = {(each.id, each.recorder): each.id for each in orphans}
    ids = [job_id for key, job_id in new.items() if key not in _tried]
    _tried.update(new)
    if ids and shutil.which("squeue"):
        options = replace(make_options(), others=ids[1:])
        with contextlib.suppress(ConsoleLogError):
            log_options = job_log_options(is_new=False)
            request = Request(
                id=ids[0], options=options, log_options=log_options, submission=None, to_stop=False
            )
            launch(options.module, request, LaunchReply)
