"""Cancels a job on a thread, since `scancel` waits for a controller that may be down."""

import threading
import time
from collections.abc import Callable

from . import commands
from .commands import CommandFailed

_RETRY_SECONDS = 10.0


class Canceller:
    """Retries `scancel` until it works, permission is denied, or the job has ended."""

    def __init__(self, slurm_id: str, cluster: str, on_cancelled: Callable[[], None]) -> None:
        self.trouble = ""
        self.is_refused = False
        self.has_job_ended = False
        self._slurm_id, self._cluster, self._on_cancelled = slurm_id, cluster, on_cancelled

    def start(self) -> None:
        threading.Thread(target=self._cancel, daemon=True).start()

    def _cancel(self) -> None:
        while not self.has_job_ended:
            try:
                commands.cancel(self._slurm_id, self._cluster)
            except CommandFailed as error:
                self.trouble = f"It could not be stopped: {error}"
                if "denied" in str(error):
                    self.is_refused = True
                    return
                time.sleep(_RETRY_SECONDS)
            else:
                self.trouble = ""
                self._on_cancelled()
                return
