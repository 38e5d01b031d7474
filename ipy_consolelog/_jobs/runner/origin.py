"""The `Origin` of a job that inherits the submitter's folder and environment."""

import os

from ..._journal.origin import Origin
from ..._os import programs
from ..._store import paths
from ..requests import Submission


def origin_of(submission: Submission) -> Origin:
    """The command, folder and Python interpreter that the submission will run with."""
    words, env = programs.words_of(submission.command), submission.env
    if submission.source is not None:
        words = [*words, os.path.join(paths.job_folder(submission.id), paths.JOB_SOURCE)]
    python = programs.python_of(words[0], submission.cwd or "", env.get("PATH"))
    return Origin(words, submission.cwd, python, env)
