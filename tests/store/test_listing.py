"""The index only saves work: whatever befalls it or the records, the list is right."""

import json
import os
import time
from itertools import islice
from pathlib import Path

import pytest
from support.handmade import HandMadeLog

from ipy_consolelog import ConsoleLogError, Status
from ipy_consolelog._store import paths
from ipy_consolelog._store.logs.matching import Matcher
from ipy_consolelog._store.queries import listing, search
from ipy_consolelog._store.queries.listing import ALL, Filters
from ipy_consolelog._store.runs import records

IDS = [f"run{number:02d}" for number in range(30)]  # Newest first.


@pytest.fixture
def runs():
    for age, log_id in enumerate(IDS):  # So the newest has the oldest file.
        HandMadeLog(log_id).finish(created=1000.0 - age, ended=1000.5 - age)
    assert ids() == IDS


def ids(filters=ALL, after=None):
    return [each.id for each in listing.newest_first(filters, after)]


@pytest.mark.usefixtures("runs")
def test_only_the_records_that_are_asked_for_are_read(monkeypatch):
    read, real = [], records._read
    monkeypatch.setattr(records, "_read", lambda *both: read.append(both[1]) or real(*both))
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    assert [each.id for each in islice(listing.newest_first(), 2)] == read == IDS[:2]
    assert ids(Filters(failed=True)) == ids(Filters(running=True)) == []
    assert ids(Filters(since=1000.2)) == read[2:] == IDS[:1]
    assert list(search.in_all_logs(ALL, Matcher("x")))[-1].record.id == IDS[-1]
    assert os.getcwd() not in listed  # Once for each log, that would be quadratic.


@pytest.mark.usefixtures("runs")
def test_what_another_host_or_release_does_to_the_records_is_seen():
    def write(log_id, **fields):
        path = Path(paths.record_path(log_id))
        path.write_text(json.dumps({"id": log_id, "status": "FAILED", **fields}))
        os.utime(path, (5, 5))  # By a clock that is wrong.

    write("added", created=999.5)
    write("run29", created=2000)  # An id that is used again.
    os.unlink(paths.record_path("run02"))
    assert ids() == ["run29", "run00", "added", "run01", *IDS[3:-1]]
    assert ids(Filters(failed=True)) == ["run29", "added"]


@pytest.mark.usefixtures("runs")
def test_the_index_is_rebuilt_whatever_is_left_of_it():
    index = Path(paths.index_path())
    whole = index.read_bytes()
    assert index.stat().st_mode & 0o777 == 0o600
    for damage in (None, b"", whole[:100], b"\xff", whole.replace(b"999.0", b"111.0")):
        index.unlink() if damage is None else index.write_bytes(damage)
        assert (ids(), index.read_bytes()) == (IDS, whole)
    index.unlink()
    index.mkdir()  # So it can be neither read nor written.
    assert ids() == IDS


def test_listing_goes_on_after_a_record_that_has_gone_or_shares_its_time():
    for log_id in "abc":
        HandMadeLog(log_id).finish(created=5)
    place = listing.place_of(listing.load_all()[1])
    os.unlink(paths.record_path("b"))
    assert ids(after=place) == ["a"]
    with pytest.raises(ConsoleLogError, match="not a place"):
        ids(after="1:../x")


def test_a_lost_run_is_a_failure_and_ended_at_its_last_sign_of_life():
    HandMadeLog("lost", created=1, heartbeat=time.time() - 500).lose_recorder()
    assert ids(Filters(failed=True)) == ["lost"]
    assert ids(Filters(running=True)) == ids(Filters(since=time.time() - 100)) == []
    assert ids(Filters(since=time.time() - 900)) == ["lost"]


def test_a_search_can_be_resumed_after_any_step_and_knows_each_cell(monkeypatch):
    monkeypatch.setattr(search, "_COUNT_BLOCK_BYTES", 500)
    for log_id in ("old", "new"):
        made = HandMadeLog(log_id, runner="kernel", max_bytes=4000)
        made.write("needle None")
        for cell in (1, 2):
            made.write(f"cell n={cell} state=running id=x", "log")
            made.write(f"needle {cell}\n" + "hay\n" * 150 + " log | cell n=9 state=running")
            made.write(f"needle {cell}")
            made.write(f"cell n={cell} state=ok id=x", "log")
        made.write("needle None")
        made.finish(Status.FAILED)

    def found(after=None):
        steps = search.in_all_logs(ALL, Matcher("needle"), after)
        return [step for step in steps if step.match]

    steps = list(search.in_all_logs(ALL, Matcher("needle")))
    assert [(each.record.id, each.match.text) for each in found()] == [
        (log_id, f"needle {cell}") for log_id in ("new", "old") for cell in (None, 1, 1, 2, 2, None)
    ]
    assert all(each.match.text == f"needle {each.cell}" for each in found())
    for at, step in enumerate(steps):
        assert found(step.place) == [each for each in steps[at + 1 :] if each.match]
