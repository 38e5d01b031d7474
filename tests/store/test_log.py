import dataclasses
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.handmade import HandMadeLog, texts

from ipy_consolelog import ConsoleLogError, Log, Status, list_logs, open_log
from ipy_consolelog._store import paths


def test_reading_gives_output_and_losses_and_source_only_if_asked():
    made = HandMadeLog()
    made.write("cell n=1 state=running", "log")
    made.write("print('x')", "in")
    made.write("\x1b[1mx\x1b[0m")
    made.write("gap reason=full", "log")
    made.write("gap reason=printed", "newer")
    made.finish()
    output = ["x", "[consolelog: gap reason=full]", "gap reason=printed"]
    log = made.log
    assert log.read().splitlines() == texts(log.tail(9)) == texts(log.follow()) == output
    assert [line.kind for line in log.tail(9, inputs=True)] == ["in", "out", "log", "newer"]
    assert log.read(inputs=True).splitlines() == ["print('x')", *output]


def test_a_line_is_frozen_and_knows_its_time():
    made = HandMadeLog()
    made.write("x", at=1_700_000_000.25)
    (line,) = made.log.tail(1)
    assert line.time.timestamp() == 1_700_000_000.25
    with pytest.raises(dataclasses.FrozenInstanceError):
        line.text = "y"


@pytest.mark.parametrize("count", [0, 1, 2, 1500, 9000])
def test_tail_counts_only_the_lines_that_it_gives(count):
    made = HandMadeLog()
    lines = [str(number) for number in range(3000)]
    made.write("\n".join(lines))
    made.write("\n".join(["cell n=1"] * 2500), "log")
    assert texts(made.log.tail(count)) == (lines[-count:] if count else [])


@pytest.mark.parametrize("count", [-1, "3", None])
def test_tail_refuses_a_bad_count(count):
    with pytest.raises(ConsoleLogError, match="0 or more"):
        HandMadeLog().log.tail(count)


def test_pieces_join_across_parts_and_an_empty_piece_closes_them():
    made = HandMadeLog(max_bytes=1_100_000)
    huge = "é" * 1_600_000
    made.write(huge)
    made.write("cut short", mark="+")
    made.write("")
    made.finish()
    assert len(made.reader.files()) >= 3
    assert texts(made.log.tail(2)) == texts(made.log.follow()) == [huge, "cut short"]
    assert made.log.read() == f"{huge}\ncut short\n"


def test_a_running_log_ends_with_the_present_state_of_its_bar():
    made = HandMadeLog()
    made.write("10%", "err", "~")
    made.write("epoch 1")
    made.show_live("55%")
    assert texts(made.log.tail(2)) == ["epoch 1", "55%"]
    assert made.log.read() == "epoch 1\n55%\n"


def test_a_line_is_not_doubled_while_the_record_lags_behind_the_log():
    made = HandMadeLog()
    made.show_live("90%")
    made.write("100%", "err", at=time.time() + 1)
    assert made.log.read() == "100%\n"


def test_the_last_snapshots_stand_only_where_the_log_was_cut_off():
    made = HandMadeLog(type="job")
    made.write("loading", "out", "~", at=1000)
    made.write("loaded", "out", at=1001)
    for at, texts_at in (1002, ["outer 1", "inner 1"]), (1003, ["outer 2", "inner 2"]):
        for text in texts_at:
            made.write(text, "err", "~", at=at)
    made.lose_recorder()
    assert texts(made.log.tail(5)) == ["loaded", "outer 2", "inner 2"]
    assert texts(made.log.tail(1)) == ["inner 2"]
    made.finish()  # Had the bars still been there at the end, they would have been written whole.
    assert made.log.read() == "loaded\n"


def test_a_log_needs_neither_file_nor_record():
    log = Log("later.log", "later")
    assert (log.read(), log.tail(5), log.status()) == ("", [], Status.LOST)
    assert (log.id, log.path) == ("later", Path("later.log").absolute())


def test_logs_are_listed_newest_first_and_open_by_id_or_path():
    old, new = HandMadeLog("old", created=1), HandMadeLog("new", created=2)
    old.write("x")
    assert list_logs() == [new.log, old.log]
    assert open_log("old") == open_log(old.path) == open_log(old.path.name) == old.log
    assert open_log(old.path).status() is Status.RUNNING


def test_a_copy_is_judged_by_its_own_lines_and_not_by_the_originals_record():
    made = HandMadeLog()
    made.write("x")
    shutil.copy(made.path, "early.txt")
    made.write("died status=FAILED exit_code=-9", "log")
    shutil.copy(made.path, "late.txt")
    assert open_log("early.txt").status() is Status.LOST
    assert open_log("late.txt").status() is Status.FAILED
    assert [line.kind for line in open_log("late.txt").follow()] == ["out", "log"]


def test_a_damaged_record_or_line_hides_nothing():
    made = HandMadeLog()
    made.write("x")
    with made.path.open("ab") as file:
        file.write(b"torn \xff\x1b]0;title\x07\n")
    Path(paths.record_path("abc")).write_text("{")
    assert open_log(made.path).read() == "x\ntorn \ufffd\n"
    with pytest.raises(ConsoleLogError, match="by its path"):
        open_log("abc")


def test_a_newer_format_asks_for_an_upgrade():
    Path("new.log").write_text("2030-01-01T00:00:00.000+00:00 log | start format=2 id=x\n")
    with pytest.raises(ConsoleLogError, match=r"format 2.*Upgrade"):
        open_log("new.log")


def test_the_log_class_imports_nothing_that_would_slow_a_kernels_start():
    code = "import sys, ipy_consolelog._store.queries.log; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "logging", "ipy_consolelog._store.logs.reader"} & set(modules)


def test_reading_a_log_of_ours_imports_no_detector_of_encodings():
    HandMadeLog().write("café")
    code = "import sys, ipy_consolelog as cl; cl.open_log('abc').tail(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ftfy" not in modules
