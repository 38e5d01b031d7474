"""The line format, rotation, and the journal that drives them."""

import errno
import os
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.logs import entries, log_files, markers, texts, wait_for_marker

from ipy_consolelog._config.parsing import parse_size
from ipy_consolelog._journal.journal import Journal
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._journal.writer import RotatingWriter
from ipy_consolelog._store.line_format import format_lines, format_marker, format_time, parse_marker
from ipy_consolelog._store.runs.records import Record, Status


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "console_x.log")


def write(writer, *lines):
    writer.write(bytearray(format_lines(time.time(), "out", "|", "\n".join(lines))))


@pytest.mark.parametrize(
    ("zone", "expected"),
    [("UTC", "1970-01-02T00:00:00.250+00:00"), ("NST3:30", "1970-01-01T20:30:00.250-03:30")],
)
def test_times_are_local_with_their_offset(monkeypatch, zone, expected):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        formatted = format_time(86400.25)
    time.tzset()
    assert formatted == expected


@given(st.dictionaries(st.from_regex(r"[a-z_]+", fullmatch=True), st.text(st.characters())))
def test_a_markers_fields_come_back_and_stay_on_one_line(fields):
    text = format_marker("died", fields)
    assert parse_marker(text) == ("died", fields)
    assert len(text.splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "size"), [("50 MB", 50_000_000), ("1.5kb", 0), ("2 GiB", 2**31), (4096, 4096)]
)
def test_sizes(text, size):
    if size:
        assert parse_size(text) == size
    else:
        with pytest.raises(ValueError, match="at least 4 KB"):
            parse_size(text)


def test_rotation_keeps_the_first_part_and_the_newest_and_disturbs_no_reader(path):
    writer = RotatingWriter(path, "abc", {}, LogOptions(max_bytes=4000, max_parts=3))
    write(writer, "é" * 1500, "1" * 3000)
    with open(path.replace(".log", "_0001.log")) as reader:
        write(writer, "2" * 3000, "3" * 3000, "4" * 3000)
        assert reader.read().endswith("1" * 3000 + "\n")
    writer.close()
    names = ["console_x.log", "console_x_0003.log", "console_x_0004.log"]
    assert [file.name for file in log_files()] == names
    assert markers("start") == [f"start format=1 id=abc part={part}" for part in (0, 3, 4)]
    assert markers("gap") == [
        f'gap reason="an older part was deleted" deleted_part={n}' for n in (1, 2)
    ]
    assert texts() == ["é" * 1500, "3" * 3000, "4" * 3000]


def test_a_part_that_is_open_to_a_reader_is_deleted_at_the_next_rotation_at_the_latest(path):
    writer = RotatingWriter(path, "abc", {}, LogOptions(max_bytes=4000, max_parts=2))
    write(writer, "0" * 3000, "1" * 3000)
    with open(path.replace(".log", "_0001.log")):
        write(writer, "2" * 3000)
        assert texts()[-1] == "2" * 3000
    write(writer, "3" * 3000)
    writer.close()
    assert texts() == ["0" * 3000, "3" * 3000]
    assert markers("gap")[-1] == 'gap reason="an older part was deleted" deleted_part=2'


def test_a_stale_nfs_handle_is_reopened_and_noted(path, monkeypatch):
    journal = Journal(Record("abc", path=path), LogOptions())
    journal.feed(1, "out", b"before\n")
    journal.flush_lines()
    real_write, stale = os.write, []

    def write_once_stale(fd, data):
        if b"after" in bytes(data) and not stale:
            stale.append(fd)
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return real_write(fd, data)

    monkeypatch.setattr(os, "write", write_once_stale)
    journal.feed(1, "out", b"after\n")
    journal.close()
    wait_for_marker("gap")
    assert texts() == ["before", "after"]
    assert markers("gap") == ['gap reason="Stale file handle" lost_lines=0']


def test_a_successor_never_continues_a_torn_line(path):
    Path(path).write_text("2026-01-01T00:00:00.000+00:00 out | torn")
    Journal(Record("abc", path=path), LogOptions(), resume=True).close()
    assert [each.text for each in entries()] == ["torn", 'gap reason="the recorder was restarted"']


def test_snapshots_come_ever_more_rarely(path, monkeypatch):
    clock = [1_000_000.0]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    journal = Journal(Record("abc", path=path), LogOptions())
    for second in range(3000):
        journal.feed(1, "err", f"\r{second}".encode())
        journal.tick()
        clock[0] += 1
    assert journal.record.live[0]["text"] == "2999"
    journal.finish(Status.SUCCEEDED)
    journal.close()
    snapshots = [int(each.text) for each in entries() if each.mark == "~"]
    assert snapshots == [1, 4, 13, 40, 121, 364, 964, 1564, 2164, 2764]
    assert (texts(), journal.record.live) == (["2999"], [])


def test_a_piece_is_always_continued_on_the_very_next_line(path):
    journal = Journal(Record("abc", path=path), LogOptions())
    journal.feed(1, "out", b"x" * (2**20 + 5))
    journal.feed(2, "err", b"between\n")
    journal.feed(1, "out", b"\n")
    journal.close()
    shape = [(each.kind, each.mark, len(each.text)) for each in entries()[1:]]
    assert shape == [("out", "+", 2**20), ("out", "|", 0), ("err", "|", 7), ("out", "|", 5)]


FORGERIES = [
    b"\n",
    b"\r",
    b"\x1b[",
    b"\xff",
    b"2026-01-01T00:00:00.000+00:00 log | died",
    b"\x1b[A",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 2), st.binary() | st.sampled_from(FORGERIES))))
def test_no_bytes_can_crash_the_journal_or_forge_a_marker(path, writes):
    Path(path).unlink(missing_ok=True)
    journal = Journal(Record("abc", path=path), LogOptions(color=True))
    for source, data in writes:
        journal.feed(source, "out", data)
    journal.finish(Status.SUCCEEDED)
    journal.close()
    assert [text.split()[0] for text in texts("log")] == ["start", "end"]
