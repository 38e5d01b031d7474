"""A record is believed only while its recorder can be shown to live."""

import json
import os
import time
from pathlib import Path

import pytest
from support.handmade import HandMadeLog

from ipy_consolelog import ConsoleLogError
from ipy_consolelog._os import process
from ipy_consolelog._store import paths
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import liveness, records
from ipy_consolelog._store.runs.records import Record, Status

ME = process.identify(os.getpid())
ELSEWHERE = f"another-boot/1/{os.getpid()}/1"


@pytest.mark.parametrize(
    ("recorder", "silent_seconds", "expected"),
    [
        (ME, 10_000, Status.RUNNING),
        (ME.rpartition("/")[0] + "/1", 0, Status.LOST),  # The same pid, started at another time.
        (ELSEWHERE, 30, Status.RUNNING),
        (ELSEWHERE, 10_000, Status.LOST),
    ],
    ids=["here", "reused pid", "another host", "a silent host"],
)
def test_liveness(recorder, silent_seconds, expected):
    heartbeat = time.time() - silent_seconds
    records.save(Record("abc", status=Status.RUNNING, recorder=recorder, heartbeat=heartbeat))
    assert liveness.load("abc").status is expected


def test_records_are_private_and_unknown_keys_are_ignored(state_home):
    records.save(Record("abc", status=Status.FAILED))
    path = Path(paths.record_path("abc"))
    assert (state_home.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    path.write_text(json.dumps({**json.loads(path.read_text()), "added_later": 1}))
    assert liveness.load("abc").status is Status.FAILED


def test_a_damaged_record_is_named_and_hides_no_other():
    records.save(Record("good"))
    Path(paths.record_path("bad")).write_text("[")
    with pytest.raises(ConsoleLogError, match=r"bad\.json"):
        liveness.load("bad")
    assert {each.id: each.is_damaged for each in listing.load_all()} == {"bad": True, "good": False}


def test_listing_again_reads_only_what_may_have_changed(monkeypatch):
    logs = [HandMadeLog(name) for name in ("running", "done", "revived", "lost")]
    logs[1].finish()
    logs[2].finish()
    logs[3].lose_recorder()
    settled = {}
    listing.load_all(settled)

    logs[2].update(status=Status.RUNNING)
    read, load = [], liveness.load
    monkeypatch.setattr(liveness, "load", lambda log_id: read.append(log_id) or load(log_id))
    listed = [(each.id, each.finished) for each in listing.load_all(settled)]
    assert listed == [("lost", True), ("revived", False), ("done", True), ("running", False)]
    assert sorted(read) == ["lost", "revived", "running"]
