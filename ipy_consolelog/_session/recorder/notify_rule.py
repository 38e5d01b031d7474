"""Decides whether a session notifies of long work unasked, or leaves that to another run."""

import os

from ..._journal.journal import Journal
from ..events import NewLog


def store_notify_rule(journal: Journal, log: NewLog) -> None:
    """Put in the record whether the log's options have a URL, and how long work must take."""
    has_urls = bool(log.options.notify)
    is_unasked = has_urls and not _is_part_of_another_run(log)
    after = log.options.notify_after if is_unasked else None
    journal.update_soon(can_notify=log.options.can_notify, notify_after=after)


def _is_part_of_another_run(log: NewLog) -> bool:
    from ..._journal.origin import rank_and_launch  # A recorder with no URL starts without this.

    # A job may be a whole Jupyter server, whose notebooks end long before it does.
    if log.kernel_id and log.start_fields.get("notebook"):
        return False
    # A kernel with no id, such as papermill's, has this variable if a notebook's cell started it.
    if log.job or (log.runner == "kernel" and os.environ.get("JPY_SESSION_NAME")):
        return True
    return "IPY_CONSOLELOG_JOB" in os.environ or bool(rank_and_launch(os.environ)[0])
