"""Tells the user, once for each work tree, that git would commit a log."""

import math
import os

from ..._journal import git
from ..._store import paths
from ..events import NewLog, Reply
from .connections import Connections


class GitAdvice:
    """Made once the log has a line, so that a kernel has a cell to show this in."""

    def __init__(self, log: NewLog, connections: Connections) -> None:
        self._log = log
        self._connections = connections
        self._question: git.Question | None = git.Question(self._claim)

    def give(self, *, is_last_chance: bool = False) -> float:
        """If git has answered. Returns how long the caller may sleep."""
        question = self._question
        if question and question.is_settled(git.GRACE_SECONDS if is_last_chance else 0):
            self._question = None
            if question.answer and self._log.runner == "terminal":  # Not into its prompt.
                self._connections.reply(Reply(notice=question.answer))
            elif question.answer:
                self._connections.show_notice(question.answer)
        return git.POLL_SECONDS if self._question else math.inf

    def _claim(self) -> str | None:
        """What to say, if anything. Of several recorders that ask at once, only one is told."""
        top = git.work_tree_of(os.path.dirname(self._log.path))
        if top is None or os.path.exists(flag := paths.advised_flag_path(top)):
            return None
        if not git.would_add(self._log.path) or not self._connections.has_audience:
            return None
        try:
            paths.make_private_folder(os.path.dirname(flag))
            os.close(os.open(flag, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except OSError:
            return None
        return (
            "git does not ignore this log. To keep logs out of commits, "
            f"add the line `console_*.log` to {os.path.join(top, '.gitignore')}"
        )
