"""Files as format 1 first wrote them. Never edit them: every later version must open them."""

import json
import shutil
from pathlib import Path

import pytest
from support.handmade import find_all

from ipy_consolelog import Status, list_logs, open_log
from ipy_consolelog._store.runs import liveness

SAMPLES = Path(__file__).with_name("format1")


def test_the_log_opens_whole_without_its_record():
    log = open_log(SAMPLES / "session.log")
    assert (log.id, log.status()) == ("k3f9a2", Status.FAILED)
    lines = list(log.follow(inputs=True))
    assert lines[0].time.isoformat() == "2026-01-05T09:14:05.002000+01:00"
    assert [(line.kind, line.text) for line in lines] == [
        ("in", "model.fit(data)"),
        ("out", "epoch 1"),
        ("err", "100%|██████████| 100/100"),
        ("out", "a line that comes in two pieces"),
        ("res", "<History of 1 epoch>"),
        ("log", '[consolelog: gap reason="No space left on device" lost_lines=12]'),
        ("exc", "KeyError: 'loss'"),
        ("log", '[consolelog: died cell=4 memory_mb=22900 reason="out of memory"]'),
    ]


def test_the_record_opens_whole_and_leads_to_its_log(state_home):
    shutil.copytree(SAMPLES, ".", copy_function=shutil.copy, dirs_exist_ok=True)
    (state_home / "records").mkdir(parents=True)
    shutil.copy("k3f9a2.json", state_home / "records")
    stored = json.loads(Path("k3f9a2.json").read_text())
    assert {key: getattr(liveness.load("k3f9a2"), key) for key in stored} == stored
    assert list_logs() == [open_log("k3f9a2")]
    assert open_log("k3f9a2").read().startswith("epoch 1\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_log_reads_the_same_once_an_editor_has_saved_it(encoding, newline):
    for part in SAMPLES.glob("*.log"):
        marked = "\ufeff" + part.read_bytes().decode()
        Path(part.name).write_text(marked, encoding, newline=newline)
    original, saved = open_log(SAMPLES / "session.log"), open_log("session.log")
    assert saved.read(inputs=True) == original.read(inputs=True)
    assert (saved.id, saved.status()) == (original.id, original.status())
    counts = [len(find_all(log._reader(), "e")) for log in (saved, original)]
    assert counts[0] == counts[1] > 0
