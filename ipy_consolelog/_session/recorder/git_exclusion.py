"""Keeps a session's logs out of git, and warns where that cannot be done."""

import math
import os
import time

from ..._journal import git, git_exclude
from ..._store import paths
from ..events import Reply, ServerNotice
from .connections import Connections
from .transcript import Transcript

_RECHECK_SECONDS = 1.0  # The least time between two searches for a repository that is not there.


class GitExclusion:
    """Has git ignore one log, from before the log's first line is written.

    The work is done on a thread, since the recorder's loop must not wait for a disk that stalls.
    """

    def __init__(self, transcript: Transcript, connections: Connections) -> None:
        self._journal = transcript.journal
        self._runner = transcript.log.runner
        self._connections = connections
        self._git_folder: str | None = None
        self._start_attempt().has_answered(git.GRACE_SECONDS)
        self._warning: git.GitQuery | None = None

    def tick(self, *, is_last_chance: bool = False) -> float:
        """Do any work that is due. Returns how many seconds the caller may sleep."""
        timeout = git.GRACE_SECONDS if is_last_chance else 0
        if self._attempt.has_answered() and self._is_recheck_due(is_last_chance=is_last_chance):
            self._start_attempt()
        if not self._attempt.has_answered(timeout):
            return git.POLL_SECONDS
        if not (trouble := self._attempt.answer) or self._journal.is_blank:
            return math.inf
        self._warning = self._warning or git.GitQuery(lambda: self._claim_warning(trouble))
        if not self._warning.has_answered(timeout):
            return git.POLL_SECONDS
        if message := self._warning.answer:
            self._warning.answer = None
            self._show(message)
        return math.inf

    def _start_attempt(self) -> git.GitQuery:
        self._attempted_at = time.monotonic()
        self._last_output_at_attempt = self._journal.record.last_output
        self._attempt = git.GitQuery(self._exclude)
        return self._attempt

    def _is_recheck_due(self, *, is_last_chance: bool) -> bool:
        """The user may run `git init` in mid-session. An idle session does not look for that."""
        if self._git_folder or self._journal.is_blank:
            return False
        has_new_output = self._journal.record.last_output != self._last_output_at_attempt
        has_waited = time.monotonic() - self._attempted_at >= _RECHECK_SECONDS
        return is_last_chance or (has_new_output and has_waited)

    def _exclude(self) -> str | None:
        """Add our line to the repository's exclude file. Returns the reason if that fails."""
        folder, name = os.path.split(self._journal.record.path)
        self._git_folder = git_exclude.find_git_folder(folder)
        try:
            if self._git_folder:
                git_exclude.exclude_logs(self._git_folder, name)
        except OSError as error:
            return error.strerror or str(error)
        return None

    def _claim_warning(self, trouble: str) -> str | None:
        """The warning to show, if any. Only one session warns for each repository."""
        assert self._git_folder is not None
        if os.path.exists(flag := paths.advised_flag_path(self._git_folder)):
            return None
        if git.ignores(self._journal.record.path) or not self._connections.has_audience:
            return None
        try:
            paths.make_private_folder(os.path.dirname(flag))
            os.close(os.open(flag, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except OSError:
            return None
        return (
            f"git does not ignore this log, since {git_exclude.exclude_path(self._git_folder)} "
            f"cannot be written ({trouble}). To keep logs out of commits, add the line "
            "`console_*.log` to .gitignore."
        )

    def _show(self, message: str) -> None:
        if self._runner == "kernel":
            self._connections.reply(ServerNotice(notice=message))
        elif self._runner == "terminal":
            # The shell shows the warning after a cell, so that it does not land in the prompt.
            self._connections.reply(Reply(notice=message))
        else:
            self._connections.show_notice(message)
