"""Lets a job and the session that submits it refer to each other.

This lives here because `_jobs` and `_session` may not import each other.
"""

from __future__ import annotations

from collections.abc import Callable


class Submitter:
    """The session that is recording this process, as a job that it submits sees it."""

    current: Submitter | None = None  # Set while this process is recorded.

    def __init__(self, log_id: str, announce: Callable[[str, str], None]) -> None:
        """`announce` notes a job's id and name in the session's log, and never raises."""
        self.log_id = log_id
        self.announce = announce
