"""A job's recorder copies its kernel's lines once, however slow either side is.

The test plays both recorders with real journals, so that it can choose the order of events.
"""

import os
import threading
import time

import pytest
from support import wait_until

from ipy_consolelog._journal import kernel_copier, kernel_logs
from ipy_consolelog._journal.journal import Journal
from ipy_consolelog._journal.kernel_copier import KernelCopier
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._store import paths
from ipy_consolelog._store.logs.reader import Reader
from ipy_consolelog._store.runs.records import Record, Status

START, END = "Executing Cell 1" + "-" * 39, "Ending Cell 1" + "-" * 42


def say(journal, *lines):
    journal.feed("err", "err", "".join(f"{line}\n" for line in lines).encode())
    journal.flush_lines()


class Job:
    def __init__(self):
        self.journal = Journal(Record("job", path=os.path.abspath("job.log")), LogOptions())
        self.copier = KernelCopier(self.journal)
        self.kernel = None

    def make_kernels_folder(self):
        os.makedirs(os.path.join(paths.kernels_folder("job"), "kernel"))

    def start_kernels_recorder(self):
        record = Record("kernel", path=os.path.abspath("kernel.log"), status=Status.RUNNING)
        self.kernel = Journal(record, LogOptions())
        self.kernel.wait_for_record(30)

    def end_kernel(self):
        self.kernel.finish(Status.SUCCEEDED)
        self.kernel.close()

    def tick_until(self, condition):
        wait_until(lambda: (self.copier.tick(), self.journal.flush_lines(), condition())[-1])

    def lines(self):
        entries = Reader(self.journal.record.path).read_after(None, 100).entries
        return [each.text for each in entries if each.kind != "log"]

    def end(self):
        self.copier.catch_up()
        self.journal.close()
        return self.lines()


@pytest.fixture
def job(monkeypatch):
    for limit in ("_LISTING_SECONDS", "_LAST_LINES_SECONDS", "_KERNEL_START_SECONDS"):
        monkeypatch.setattr(kernel_copier, limit, 30)  # A busy machine must not reach these.
    return Job()


@pytest.fixture
def slow_listing(monkeypatch):
    """A poll lists the kernels at once, but answers only when this event is set."""
    may_answer, read = threading.Event(), kernel_logs.KernelPoll._read
    has_listed = may_answer.has_listed = threading.Event()

    def read_slowly(*arguments):
        read(*arguments)
        has_listed.set()
        may_answer.wait(30)

    monkeypatch.setattr(kernel_logs.KernelPoll, "_read", read_slowly)
    yield may_answer
    may_answer.set()


def test_an_old_poll_that_found_no_kernel_does_not_let_an_echo_through(job, slow_listing):
    job.copier.tick()
    slow_listing.has_listed.wait(30)
    time.sleep(kernel_copier._POLL_SECONDS)  # The poll is now too old to speak for a new line.
    job.make_kernels_folder()
    job.start_kernels_recorder()
    job.kernel.marker("route", via="descriptors")
    say(job.kernel, "once")
    say(job.journal, "once")
    slow_listing.set()
    job.tick_until(job.lines)
    job.end_kernel()
    assert job.end() == ["once"]


def test_a_job_with_no_kernel_can_have_its_lines_written_during_a_poll(job, slow_listing):
    say(job.journal, "own")
    job.copier.flush_lines()
    job.journal.disk.flush(30)
    lines = job.lines()
    slow_listing.set()
    assert job.end() == lines == ["own"]


def test_a_cell_that_starts_before_the_kernel_has_a_record_is_logged_once(job):
    job.make_kernels_folder()
    say(job.journal, START)
    job.tick_until(job.lines)
    job.start_kernels_recorder()
    say(job.kernel, "once")
    say(job.journal, "once", END)
    job.end_kernel()
    assert job.end() == [START, "once", END]


@pytest.mark.parametrize("failures", [2, 10**9])
def test_a_kernels_log_that_cannot_be_read_is_tried_again_and_then_noted(
    job, monkeypatch, failures
):
    job.make_kernels_folder()
    job.start_kernels_recorder()
    say(job.kernel, "last")
    job.end_kernel()
    remaining, load = iter(range(failures, 0, -1)), kernel_logs.liveness.load

    def load_or_fail(kernel_id):
        if next(remaining, 0):
            raise OSError("Stale file handle")
        return load(kernel_id)

    monkeypatch.setattr(kernel_logs.liveness, "load", load_or_fail)
    if is_lost := failures > 2:
        monkeypatch.setattr(kernel_copier, "_LAST_LINES_SECONDS", 0)
    assert job.end() == ([] if is_lost else ["last"])
    assert bool(job.journal.record.losses) is is_lost


def test_a_dead_kernels_recorder_is_waited_for_while_it_lives(job, monkeypatch):
    monkeypatch.setattr(kernel_copier, "_LAST_LINES_SECONDS", 0)
    job.make_kernels_folder()
    job.start_kernels_recorder()
    late = threading.Timer(0.2, lambda: (say(job.kernel, "last"), job.end_kernel()))
    late.start()
    lines = job.end()
    late.join()
    assert (lines, job.journal.record.losses) == (["last"], [])
