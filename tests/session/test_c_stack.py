"""From Python 3.14 a crash also prints its C stack. test_endings.py shows that sessions omit it."""

import sys

import ipy_consolelog as cl
from ipy_consolelog._ui.view.saved import SavedView


def test_a_notebook_saves_the_last_words_of_a_job_that_crashed():
    job = cl.submit([sys.executable, "-c", "import os; print('last words'); os.abort()"])
    job.wait()
    lines = SavedView.of(cl.open_log(job.id)).lines
    assert lines[:2] == ["last words", "Fatal Python error: Aborted"]
    assert lines[-2] == '  File "<string>", line 1 in <module>'
    assert "killed by SIGABRT" in lines[-1]
