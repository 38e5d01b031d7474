from pathlib import Path

import pytest
from support.handmade import HandMadeLog, find_all, read_forwards, texts

from ipy_consolelog import ConsoleLogError
from ipy_consolelog._store.logs.entries import LOG_START
from ipy_consolelog._store.logs.matching import Matcher
from ipy_consolelog._store.logs.reader import Reader
from ipy_consolelog._store.queries import search


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("error", ["Error one", "error error", "ERROR: red"]),
        ("Error", ["Error one", "error error", "ERROR: red"]),
        ("ERROR: red", ["ERROR: red"]),
        ("οδος", ["ΟΔΟΣ"]),
        ("a.*[", ["a.*[b"]),
        ("the quick brown fox", ["The Quick Brown Fox"]),
        ("out |", ["out | 20"]),
        ("20", ["out | 20"]),
        ("31m", []),
    ],
)
def test_search_looks_at_the_text_that_people_see(text, expected):
    made = HandMadeLog()
    made.write("Error one\nerror error\n\x1b[31mERROR\x1b[0m: red\nΟΔΟΣ\na.*[b\nout | 20")
    made.write("error 20, in a snapshot", mark="~")
    made.write("cell n=20 state=error", "log")
    made.write("The Quick Brown Fox")
    found = texts(find_all(made.reader, text))
    assert [each.replace("\x1b[31m", "").replace("\x1b[0m", "") for each in found] == expected


def test_no_part_of_a_lines_head_is_searched():
    made = HandMadeLog()
    made.write("xyz")
    line = b"".join(made.reader.chunks()).decode().splitlines()[-1]
    for start in range(len(line)):
        for end in range(start + 1, len(line) + 1):
            text = line[start:end]
            assert search.count(made.reader, Matcher(text), None)[0] == (text in "xyz"), text


def test_matches_are_the_entries_that_pages_give_in_every_part():
    made = HandMadeLog(max_bytes=4000)
    made.write("\n".join(f"start {number}" for number in range(500)))
    start, *entries = read_forwards(made.reader, 1000)
    assert find_all(made.reader, "7") == [entry for entry in entries if "7" in entry.text]
    assert find_all(made.reader, "start", 100) == entries
    assert find_all(made.reader, "start", markers=True) == [start]


def test_a_search_gives_way_after_a_bounded_number_of_bytes(monkeypatch):
    monkeypatch.setattr(search, "SCAN_BYTES", 100_000)
    Path("job.out").write_text("hay\n" * 200_000 + "needle\n")
    reader = Reader("job.out")
    first = search.forwards(reader, Matcher("needle"), LOG_START, 10)
    assert (first.entries, first.at_end) == ([], False)
    assert texts(find_all(reader, "needle")) == ["needle"]


def test_overdrawn_text_is_not_found():
    Path("job.out").write_bytes(b"waiting\rrunning\nwaiting\n")
    assert texts(find_all(Reader("job.out"), "waiting")) == ["waiting"]


@pytest.mark.parametrize("text", ["", "two\nlines"])
def test_a_query_is_one_line(text):
    with pytest.raises(ConsoleLogError, match="one line"):
        Matcher(text)
