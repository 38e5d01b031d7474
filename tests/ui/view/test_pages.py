"""What the server and the widget both answer with."""

import json
from pathlib import Path

import pytest
from support.handmade import HandMadeLog

import ipy_consolelog as cl
from ipy_consolelog._store.logs.entries import LOG_START
from ipy_consolelog._store.logs.part import Part
from ipy_consolelog._store.queries import search
from ipy_consolelog._ui.ipython.feed import EARLY_PUSHES, EARLY_REPEATED_LINES, PUSH_LINES, Feed
from ipy_consolelog._ui.view.line_pages import Query, count, read


def numbers(start, stop):
    return "\n".join(f"line {number}" for number in range(start, stop))


def texts(page):
    return [line["text"] for line in page["lines"] if line["kind"] != "log"]


@pytest.fixture
def bytes_read(monkeypatch):
    sizes = []
    real = Part.read

    def counted(*arguments):
        sizes.append(len(data := real(*arguments)))
        return data

    monkeypatch.setattr(Part, "read", counted)
    return sizes


def test_the_last_page_of_a_gigabyte_costs_what_a_small_logs_does(bytes_read):
    costs = []
    for name, size in [("small", 10**5), ("huge", 10**9)]:
        made = HandMadeLog(name)
        made.write("first")
        with made.path.open("r+b") as file:
            file.truncate(size)
        made.write(f"\n{numbers(0, 5000)}")
        bytes_read.clear()
        assert texts(read(made.log, Query()))[-1] == "line 4999"
        costs.append(sum(bytes_read))
    assert costs[1] < 1.1 * costs[0] < 500_000


def test_snapshots_are_left_out_unless_nothing_else_tells_of_the_line():
    made = HandMadeLog()
    made.write("10%", "err", "~")
    made.show_live("20%")
    page = read(made.log, Query())
    assert (texts(page), page["log"]["live"][0]["text"]) == ([], "20%")

    made.update(live=[])
    made.lose_recorder()
    assert read(made.log, Query())["log"]["live"][0]["text"] == "10%"


def test_a_line_that_has_just_been_finished_is_not_also_live():
    made = HandMadeLog()
    made.show_live("saving", "50%", kind="out")
    made.write("saving done")
    assert [each["text"] for each in read(made.log, Query(LOG_START))["log"]["live"]] == ["50%"]


def test_a_long_line_is_cut_only_on_request_and_says_by_how_much():
    made = HandMadeLog()
    made.write("x" * 9000)
    assert texts(read(made.log, Query())) == ["x" * 9000]
    line = read(made.log, Query(max_chars=10))["lines"][-1]
    assert (line["text"], line["omitted"]) == ("x" * 10, 8990)


def test_skip_applies_only_far_behind_and_shows_in_start():
    made = HandMadeLog()
    made.write(numbers(0, 1000))
    assert read(made.log, Query(LOG_START, limit=100, skip=True))["start"] == LOG_START
    made.write(numbers(1000, 20_000))
    page = read(made.log, Query(LOG_START, limit=100, skip=True))
    assert page["start"] != LOG_START
    assert texts(page)[-1] == "line 19999"


@pytest.mark.parametrize("limit", [1, 7, 500])
def test_searching_either_way_finds_what_counting_counts(monkeypatch, limit):
    monkeypatch.setattr(search, "SCAN_BYTES", 1)
    made = HandMadeLog(max_bytes=100_000)
    for start in range(0, 6000, 500):
        made.write("cell n=77 state=running", "log")
        made.write("77%", "err", "~")
        made.write(numbers(start, start + 500))
    expected = [line for line in numbers(0, 6000).splitlines() if "77" in line]

    page, forwards = {"end": LOG_START, "at_end": False}, []
    while not page["at_end"]:
        page = read(made.log, Query(after=page["end"], q="77", limit=limit))
        forwards += texts(page)
    page, backwards = {"start": None, "at_start": False}, []
    while not page["at_start"]:
        page = read(made.log, Query(before=page["start"], q="77", limit=limit))
        backwards[:0] = texts(page)
    piece, counts = {"end": None, "at_end": False}, []
    while not piece["at_end"]:
        piece = count(made.log, Query(after=piece["end"], q="77"))
        counts.append(piece["count"])
    assert forwards == backwards == expected
    assert sum(counts) == len(expected) > max(counts)


def test_printed_text_cannot_pass_for_a_marker():
    made = HandMadeLog()
    made.write("2026-01-01T00:00:00.000+00:00 log | died")
    page = read(made.log, Query(markers=True))
    assert [line["marker"]["keyword"] for line in page["lines"]] == ["start"]


def test_a_push_is_bounded_however_much_was_printed():
    made = HandMadeLog()
    feed = Feed(made.log)
    printed = 0
    for burst in [1, 10, 1000, 100_000, *[1] * EARLY_PUSHES]:
        made.write(numbers(printed, printed := printed + burst))
        feed.advance()
        assert len(feed.page["lines"]) <= PUSH_LINES + EARLY_REPEATED_LINES
        assert texts(feed.page)[-1] == f"line {printed - 1}"
    assert len(json.dumps(feed.page)) < 10_000


def test_a_view_that_is_drawn_late_still_gets_a_jobs_first_lines():
    made = HandMadeLog()
    feed = Feed(made.log)
    for start in range(0, 400, 20):
        made.write(numbers(start, start + 20))
        feed.advance()
    assert feed.page["at_start"]
    assert texts(feed.page) == numbers(0, 400).splitlines()


def test_a_feed_waits_for_a_file_shows_its_unfinished_line_and_starts_again_when_it_is_replaced():
    path = Path("slurm.out")
    feed = Feed(cl.open_log(path))
    assert feed.status["message"].startswith("Waiting for")
    path.write_text("first run\nhalf")
    feed.advance()
    assert (texts(feed.page), feed.status["live"][0]["text"]) == (["first run"], "half")
    path.write_text("again\n")
    feed.advance()
    assert (texts(feed.page), feed.page["rewinds"]) == (["again"], 1)
