import os
import re
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.handmade import HandMadeLog, find_all, read_backwards, read_forwards, texts

from ipy_consolelog import ConsoleLogError, open_log
from ipy_consolelog._store import paths
from ipy_consolelog._store.logs.matching import Matcher
from ipy_consolelog._store.logs.part import Part
from ipy_consolelog._store.logs.reader import Reader
from ipy_consolelog._store.queries import search

NUMBERED = [f"line {number}" for number in range(400)]


def rotated(max_parts=0):
    made = HandMadeLog(max_bytes=4000, max_parts=max_parts)
    made.write("\n".join(NUMBERED))
    return made


@pytest.mark.parametrize("limit", [1, 7, 1000])
@pytest.mark.parametrize("max_parts", [0, 3])
def test_both_directions_give_the_same_entries_across_parts(limit, max_parts):
    reader = rotated(max_parts).reader
    assert read_forwards(reader, limit) == read_backwards(reader, limit)
    assert read_forwards(reader, limit) == reader.read_after(None, 10_000).entries


def test_parts_read_as_one_log_with_one_start_line():
    made = rotated()
    assert len(made.reader.files()) > 3
    start, *rest = texts(read_forwards(made.reader, 50))
    assert start.startswith("start format=1")
    assert rest == NUMBERED


def test_any_cursor_splits_the_log_in_two():
    reader = rotated(max_parts=3).reader
    entries = read_forwards(reader, 1000)
    for index, entry in enumerate(entries, 1):
        assert re.fullmatch(r"[\w-]+", entry.cursor, re.ASCII)
        assert reader.read_before(entry.cursor, 1000).entries == entries[:index]
        assert reader.read_after(entry.cursor, 1000).entries == entries[index:]


@pytest.mark.parametrize("number", [0, 2])
def test_a_deleted_part_is_a_gap_at_that_spot(number):
    made = rotated()
    part = Path(paths.part_path(str(made.path), number))
    gone = re.findall(r"line \d+", part.read_text())
    part.unlink()
    lines = texts(made.log.tail(1000))
    spot = NUMBERED.index(gone[0])
    assert lines.pop(spot).startswith("[consolelog: gap")
    assert lines == [line for line in NUMBERED if line not in gone]
    assert read_forwards(made.reader, 9) == read_backwards(made.reader, 9)


def test_a_cursor_into_a_deleted_part_goes_on_after_a_gap():
    made = rotated()
    cursor = next(each.cursor for each in read_forwards(made.reader, 500) if each.cursor[0] == "1")
    os.unlink(paths.part_path(str(made.path), 1))
    gap, following = made.reader.read_after(cursor, 2).entries
    assert gap.text.startswith("gap")
    assert following.cursor.startswith("2-")
    assert made.reader.read_before(cursor, 1).entries[0].text.startswith("gap")


def test_any_part_opens_the_whole_log_with_its_record():
    made = rotated()
    log = open_log(made.reader.files()[2])
    assert (log, log.id, log.status()) == (made.log, "abc", "RUNNING")


def test_a_neighbour_with_a_parts_name_is_left_out():
    made = HandMadeLog()
    made.write("ours")
    Path(paths.part_path(str(made.path), 1)).write_text("theirs\n")
    assert made.log.read() == "ours\n"
    Path("run.log").write_text("first\n")
    Path("run_0001.log").write_text("another run\n")
    assert open_log("run.log").read() == "first\n"


def test_a_half_written_line_waits_for_its_end():
    made = HandMadeLog()
    made.write("whole\nhalf and half")
    data = made.path.read_bytes()
    made.path.write_bytes(data[:-6])
    page = made.reader.read_before(None, 10)
    assert (page.entries[-1].text, page.unfinished) == ("whole", None)
    made.path.write_bytes(data)
    assert texts(made.reader.read_after(page.end, 10).entries) == ["half and half"]


def test_pages_are_bounded_in_bytes():
    made = HandMadeLog()
    made.write("\n".join(["x" * 100_000] * 60))
    for page in made.reader.read_after(None, 1000), made.reader.read_before(None, 1000):
        assert 0 < sum(map(len, texts(page.entries))) < 2_500_000
        assert page.at_start != page.at_end


def test_size_and_chunks_cover_every_part():
    reader = rotated().reader
    stored = b"".join(Path(path).read_bytes() for path in reader.files())
    assert b"".join(reader.chunks()) == stored
    assert reader.size() == len(stored)


def test_a_missing_log_reads_as_empty():
    reader = Reader("later.log")
    for page in reader.read_after(None, 5), reader.read_before(None, 5):
        assert (page.entries, page.at_start, page.at_end) == ([], True, True)
    assert (reader.size(), find_all(reader, "x")) == (0, [])


@pytest.mark.parametrize("cursor", ["", "x", "../1", "0--1-0", "0-1", "0-" + "9" * 30 + "-0", 5])
def test_a_bad_cursor_is_refused(cursor):
    reader = rotated().reader
    find = partial(search.forwards, reader, Matcher("x"))
    for call in reader.read_after, reader.read_before, find:
        with pytest.raises(ConsoleLogError, match="is not a cursor"):
            call(cursor, 5)


def test_the_tail_of_a_huge_file_reads_no_more_than_that_of_a_small_one(monkeypatch):
    sizes, read = [], Part.read
    monkeypatch.setattr(Part, "read", lambda *call: sizes.append(len(data := read(*call))) or data)
    totals = []
    for size in 5 * 10**6, 5 * 10**9:
        with open("sparse.out", "wb") as file:
            file.write(b"first\n" * 1000)
            file.seek(size)
            file.write(b"".join(b"line %d\n" % number for number in range(20_000)))
        assert open_log("sparse.out").tail(100)[0].text == "line 19900"
        totals.append(sum(sizes))
        sizes.clear()
    assert totals[0] == totals[1] < 10**6


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=300) | st.text("a\r\n\0é\x1b[m", max_size=80).map(str.encode))
def test_any_bytes_read_alike_by_every_route(data):
    Path("any.out").write_bytes(b"a" + data)
    log = open_log("any.out")
    assert read_forwards(log._reader(), 2) == read_backwards(log._reader(), 3)
    assert log.read() == "".join(f"{line.text}\n" for line in log.tail(1000))
