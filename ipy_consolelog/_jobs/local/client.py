"""What the user's process does for a job on this machine."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from ..._os import process
from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Record
from ..client import Client, ClusterAccess
from ..requests import Submission
from ..submission import with_inherited_context
from .options import LocalOptions, make_options


class LocalClient(Client):
    """The client of the default backend, which takes no options from the user."""

    def prepare(
        self, submission: Submission, keywords: Mapping[str, Any]
    ) -> tuple[Submission, LocalOptions]:
        from ..._config.job_settings import max_local_jobs  # Only a submission needs this.

        return with_inherited_context(submission), make_options(max_local_jobs())

    def reconnect(self, job_id: str, record: Record | None, access: ClusterAccess) -> LocalOptions:
        """Starts no runner: only the job's guard has the pipes that a new one would need."""
        return make_options()

    def check_wait(self, record: Record) -> None:
        """A job that waits for a queued one keeps its own slot, which may be the one needed."""
        if record.finished or record.began is not None:
            return
        from ..._os.process_tree import TAG_VARIABLE  # These imports are slow, and seldom needed.
        from . import slots

        if not (own_tag := os.environ.get(TAG_VARIABLE)):
            return
        waiter = process.identify(os.getpid())
        with contextlib.suppress(OSError), slots.open_queue(slots.folder_of_this_host()) as queue:
            for own in (each for each in queue.holders if each.tag == own_tag):
                own.awaited[waiter] = record.id
                if queue.is_deadlocked():
                    raise ConsoleLogError(
                        f"Waiting for job {record.id} would never end, since every slot is held by "
                        "a job that waits for a queued one, as this job does. Raise "
                        f"max_local_jobs, or do not wait. Job {record.id} stays in the queue."
                    )

    def has_leftovers(self, record: Record) -> bool:
        """Whether the job's processes still hold its slot on this host."""
        from . import slots

        with contextlib.suppress(OSError), slots.open_queue(slots.folder_of_this_host()) as queue:
            return any(each.tag == record.backend.get("tag") for each in queue.holders)
        return False


CLIENT = LocalClient()
