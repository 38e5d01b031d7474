"""The options of a job on this machine."""

from ..requests import BackendOptions

GRACE_SECONDS = 5.0  # How long a job that is being stopped gets between SIGTERM and SIGKILL.


class LocalOptions(BackendOptions):
    """What the user's process tells the runner of a local job."""

    module = "local.backend"
    grace_seconds: float
    max_jobs: int = 0  # The submitter's `max_local_jobs`.


def make_options(max_jobs: int = 0) -> LocalOptions:
    return LocalOptions(grace_seconds=GRACE_SECONDS, max_jobs=max_jobs)
