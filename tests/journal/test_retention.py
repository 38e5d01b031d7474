"""A log is kept whole, unless the user limits it or it threatens to fill the disk.

Sparse files stand in for the gigabytes that a log has already written, so the limits are real.
"""

import errno
import os
import shutil
import time
from pathlib import Path

import pytest
from support import wait_until
from support.cli import cli
from support.disks import Disks
from support.hosts import ON, run_script
from support.logs import markers, texts
from support.readers import why_incomplete

import ipy_consolelog as cl
from ipy_consolelog._journal.journal import Journal
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._journal.writer import RotatingWriter
from ipy_consolelog._store import paths
from ipy_consolelog._store.line_format import format_lines
from ipy_consolelog._store.logs.reader import Reader
from ipy_consolelog._store.runs.records import Record

GB = 10**9


@pytest.fixture
def disks():
    with Disks() as made:
        yield made


def write(writer, *lines):
    writer.write(bytearray(format_lines(time.time(), "out", "|", "\n".join(lines))))


def log_with_parts(folder, sizes):
    """The path of a log whose middle parts have these sizes. Its first and last are empty."""
    path = str(folder / "console_x.log")
    for part, size in enumerate([0, *sizes, 0]):
        with open(paths.part_path(path, part), "wb") as file:
            file.truncate(size)
    return path


def last_part(path):
    return Path(paths.part_path(path, paths.existing_parts(path)[-1])).read_text()


def test_submit_shows_and_keeps_every_line_of_a_log_with_many_parts():
    expected = "".join(f"{n}\n" for n in range(1, 30_001))
    done = cli("submit", "--", "seq", "30000", IPY_CONSOLELOG_MAX_BYTES="50 KB")
    (log,) = cl.list_logs()
    assert (done.stdout == expected, log.read() == expected) == (True, True)
    assert len(paths.existing_parts(str(log.path))) > 20
    assert why_incomplete(log.id) is None


def test_a_sessions_log_is_kept_whole_too():
    run_script("for n in range(3000): print(n)", IPY_CONSOLELOG_MAX_BYTES="4 KB", **ON)
    (log,) = cl.list_logs()
    assert [line.text for line in log.follow()] == [str(n) for n in range(3000)]


def test_a_runaway_job_stops_at_a_quarter_of_the_free_space_and_says_so(disks, monkeypatch):
    disk = disks.new("disk", size="8m")
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(disk))
    job = cl.submit(["seq", "300000"])  # About 13 MB, with the timestamps.
    assert job.wait() is cl.Status.SUCCEEDED
    lines = job.log.read().splitlines()
    assert (lines[0], lines[-1]) == ("1", "300000")
    assert 0.2 < Reader(str(job.log.path)).size() / (8 << 20) < 0.3
    reason = "deleted, because the log passed a quarter of the free disk space"
    assert why_incomplete(job.id) == f"Older parts were {reason}."
    assert any(reason in line for line in lines)


@pytest.mark.parametrize(
    ("max_parts", "parts", "kept"),
    [("auto", 19, 19), ("auto", 23, 20), (0, 23, 23), (30, 23, 23)],
)
def test_past_20_gb_the_oldest_middle_parts_go_by_default(disks, max_parts, parts, kept):
    path = log_with_parts(disks.new("disk", size="200g"), [GB] * parts)
    writer = RotatingWriter(path, "abc", {}, LogOptions(max_parts=max_parts))
    write(writer, "newest")
    writer.close()
    assert paths.existing_parts(path) == [0, *range(parts - kept + 1, parts + 2)]
    assert last_part(path).count("because the log passed 20 GB") == parts - kept


@pytest.mark.parametrize(("max_parts", "size"), [("auto", 0.4 * GB), (0, 0.6 * GB), (9, 0.6 * GB)])
def test_a_full_disk_costs_no_part_of_a_small_log_nor_overrules_the_user(disks, max_parts, size):
    disk = disks.new("disk")
    path = log_with_parts(disk, [int(size)] * 2)
    writer = RotatingWriter(path, "abc", {}, LogOptions(max_parts=max_parts))
    writer.size_limit.bytes = 20 * GB  # The disk had space when the log began.
    with disks.full(disk), pytest.raises(OSError, match="No space"):
        write(writer, "newest")
    writer.close()
    assert paths.existing_parts(path) == [0, 1, 2, 3]


def test_on_a_full_disk_a_log_of_over_1_gb_gives_up_one_part_and_tears_no_line(disks):
    disk = disks.new("disk")
    path = log_with_parts(disk, [GB // 2] * 4)
    with open(paths.part_path(path, 1), "r+b") as oldest:
        oldest.write(bytes(100_000))  # Only this much of it takes any space.
    journal = Journal(Record("abc", path=path, size_limit=20 * GB), LogOptions())
    journal.feed(1, "out", b"first\n")
    journal.flush_lines()
    wait_until(lambda: "first" in last_part(path))
    with disks.full(disk):
        journal.feed(1, "out", b"x" * 10_000 + b"\nlast\n")
        journal.close()
    assert paths.existing_parts(path) == [0, 2, 3, 4, 5]
    reason = "deleted, because the log was over 1 GB and the disk or a quota was full"
    assert [line[36:] for line in last_part(path).splitlines()[1:]] == [
        "first",
        "x" * 10_000,
        f'gap reason="an older part was {reason}" deleted_part=1',
        "last",
    ]
    assert journal.record.losses == [f"Older parts were {reason}."]


def test_a_full_quota_counts_as_a_full_disk(tmp_path, monkeypatch):
    path = log_with_parts(tmp_path, [GB] * 2)

    def write_within_quota(fd, data, real_write=os.write):
        if os.path.exists(paths.part_path(path, 1)):
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        return real_write(fd, data)

    writer = RotatingWriter(path, "abc", {}, LogOptions())
    writer.size_limit.bytes = 20 * GB
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write_within_quota)
        write(writer, "newest")
    writer.close()
    assert paths.existing_parts(path) == [0, 2, 3]
    assert last_part(path).endswith("| newest\n")


def test_what_others_write_later_does_not_lower_the_limit_even_for_a_new_recorder(disks):
    disk = disks.new("disk", size="8m")
    record = Record("abc", path=str(disk / "console_x.log"))
    for is_restarted in (False, True):
        journal = Journal(record, LogOptions(), resume=is_restarted)
        journal.feed(1, "out", (b"x" * 999 + b"\n") * 700)
        journal.close()
        (disk / "other").write_bytes(bytes(shutil.disk_usage(disk).free * 3 // 4))
    assert len(texts(folder=disk)) == 1400
    assert markers("gap", disk) == ['gap reason="the recorder was restarted"']


def test_a_log_that_began_on_a_full_disk_is_kept_whole_once_there_is_space(disks):
    disk = disks.new("disk", size="8m")
    writer = RotatingWriter(str(disk / "console_x.log"), "abc", {}, LogOptions())
    with disks.full(disk), pytest.raises(OSError, match="No space"):
        write(writer, "refused")
    write(writer, *["x" * 999] * 1000)
    writer.close()
    assert len(texts(folder=disk)) == 1000


def test_a_reader_finds_a_part_that_the_folders_listing_missed(tmp_path, monkeypatch):
    path = str(tmp_path / "console_x.log")
    writer = RotatingWriter(path, "abc", {}, LogOptions(max_bytes=4000))
    write(writer, *(digit * 3000 for digit in "01234"))
    writer.close()
    monkeypatch.setattr(paths, "existing_parts", lambda _: [0, 1, 4])
    assert cl.open_log(path).read().split() == [digit * 3000 for digit in "01234"]
