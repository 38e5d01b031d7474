"""The runner's promises to any backend, including those that no real one can be made to need."""

import errno
import fcntl
import subprocess

import pytest
from jobs.helpers import python

import ipy_consolelog as cl
from ipy_consolelog._jobs import job_files
from ipy_consolelog._jobs.runner import takeover
from ipy_consolelog._jobs.runner.protocol import (
    Backend,
    JobEnding,
    JobLost,
    JobProgress,
    Marker,
    OutputChunk,
)
from ipy_consolelog._jobs.runner.recording import JobRecording
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._store import paths
from ipy_consolelog._store.runs import liveness, records


class Scripted(Backend):
    """Each `read` gives, raises or becomes the next step."""

    can_resume = True

    def __init__(self, *steps):
        self.notes = {}
        self.first_offsets = None
        self._steps = iter(steps)
        self._state = JobProgress(cl.Status.RUNNING)

    def state(self):
        return self._state

    def read(self, timeout, offsets):
        self.first_offsets = self.first_offsets or dict(offsets)
        match step := next(self._steps):
            case Exception():
                raise step
            case JobEnding():
                self._state = step
            case _:
                yield step


def play(backend):
    path = paths.new_log_path(paths.job_folder("x"))
    record = liveness.load("x") or records.Record("x", type="job", path=path)
    JobRecording(backend, record, LogOptions(), set(), takeover.resume(record)).run()
    return liveness.load("x")


def test_each_stream_resumes_at_its_own_unfinished_line():
    lost = play(
        Scripted(OutputChunk("out", b"one\nha"), OutputChunk("err", b"warning\n"), JobLost("Gone."))
    )
    assert lost.status is cl.Status.LOST
    assert lost.message.startswith("Gone. The outcome is unknown")
    second = Scripted(OutputChunk("out", b"half\n"), JobEnding(cl.Status.SUCCEEDED, 0))
    assert play(second).status is cl.Status.SUCCEEDED
    assert second.first_offsets == {"out": 4, "err": 8}
    assert cl.open_log("x").read() == "one\nwarning\nha\nhalf\n"


def test_a_marker_and_a_cause_of_death_reach_the_log():
    ending = JobEnding(cl.Status.FAILED, None, cause="out of time")
    record = play(Scripted(OutputChunk("out", b"half"), Marker("again", "restarted"), ending))
    assert record.message == "It died: out of time."
    with open(record.path) as log:
        _, half, marker, died = log
    assert ("half" in half, "again" in marker, "out of time" in died) == (True, True, True)


def test_a_bug_in_a_backend_makes_the_job_lost():
    record = play(Scripted(KeyError("a-secret")))
    assert record.status is cl.Status.LOST
    assert record.message.startswith("Its recorder failed (KeyError).")


def test_the_lock_excludes_a_plain_flock_which_the_last_release_takes():
    def can_lock():
        source = f"from {takeover.__name__} import try_lock; print(try_lock('x'))"
        return subprocess.check_output(python(source), text=True) == "True\n"

    with open(job_files.write("x", paths.JOB_LOCK), "r+") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        assert not can_lock()
    assert can_lock()


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_bars_nobody(number, monkeypatch):
    def refuse(*_):
        raise OSError(number, "no locks")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert takeover.try_lock("x")
    assert takeover.try_lock("x")
