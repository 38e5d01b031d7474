"""The options of a job on this machine."""

from ..requests import BackendOptions

GRACE_SECONDS = 5.0  # Between SIGTERM and SIGKILL.


class LocalOptions(BackendOptions):
    module = "local.backend"
    grace_seconds: float


def make_options() -> LocalOptions:
    return LocalOptions(grace_seconds=GRACE_SECONDS)
