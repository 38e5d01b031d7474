"""Lets a job and the session that submits it name each other, since neither imports the other."""

from __future__ import annotations

from collections.abc import Callable


class Submitter:
    current: Submitter | None = None  # Set while this process is recorded.

    def __init__(self, log_id: str, announce: Callable[[str, str], None]) -> None:
        """`announce` takes a job's id and name, and never raises."""
        self.log_id = log_id
        self.announce = announce
