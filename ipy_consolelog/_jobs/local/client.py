"""What the user's process does for a job on this machine."""

from collections.abc import Mapping
from typing import Any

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
        from ..._config.settings import max_local_jobs  # Only a submission needs this slow import.

        return with_inherited_context(submission), make_options(max_local_jobs())

    def reconnect(self, job_id: str, record: Record | None, access: ClusterAccess) -> LocalOptions:
        """Starts no runner: only the job's guard has the pipes that a new one would need."""
        return make_options()


CLIENT = LocalClient()
