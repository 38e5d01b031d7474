"""`logs --cell`, `--since` and `--until`, and the lines that name each cell and its outcome."""

import shutil
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import cli_here, start_cli
from support.handmade import HandMadeLog

from ipy_consolelog import Status
from ipy_consolelog._store.line_format import format_lines
from ipy_consolelog._store.logs import time_lookup
from ipy_consolelog._store.logs.part import Part
from ipy_consolelog._store.logs.reader import Reader
from ipy_consolelog._store.queries import selecting

NOON = datetime(2026, 3, 2, 12).timestamp()
START = b"2026-03-02T12:00:00.000+00:00 log | start format=1 id=big part=0\n"


def logs(*arguments):
    done = cli_here("logs", *map(str, arguments))
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def output_of(*arguments):
    return [line for line in logs(*arguments) if not line.startswith(">>> ")]


def error_of(*arguments):
    done = cli_here("logs", *arguments)
    assert (done.returncode > 0, done.stdout, done.stderr.count("\n")) == (True, "", 1), done
    return done.stderr


def iso(seconds):
    return datetime.fromtimestamp(seconds).astimezone().isoformat()


def write_cell(made, n, output, end="state=ok seconds=1.5", cell_id="a", at=None):
    made.write(f"cell n={n} state=running id={cell_id}", "log", at=at)
    made.write(f"run({n})", "in", at=at)
    for line in output:
        made.write(line, at=at)
    if end:
        made.write(f"cell n={n} id={cell_id} {end}", "log", at=at)


@pytest.fixture
def kernel():
    made = HandMadeLog(runner="kernel", max_bytes=600)
    write_cell(made, 1, ["loaded"])
    made.write("from a thread")
    write_cell(made, 2, [f"epoch {n}" for n in range(30)], "state=error seconds=75 error=KeyError")
    write_cell(made, 3, ["late"])
    made.write("cell n=3 id=a state=interrupted seconds=2", "log")
    return made


def test_each_cell_has_its_number_and_outcome_as_comments_in_its_source(kernel):
    assert [line for line in logs("abc") if not line.startswith("epoch")] == [
        *(">>> # In [1]", ">>> run(1)", "loaded", ">>> # In [1] succeeded after 1.5s"),
        "from a thread",
        *(">>> # In [2]", ">>> run(2)", ">>> # In [2] failed with KeyError after 1m 15s"),
        *(">>> # In [3]", ">>> run(3)", "late", ">>> # In [3] succeeded after 1.5s"),
        ">>> # In [3] was interrupted after 2.0s",
    ]
    assert logs("abc", "-n", 3) == ["epoch 29", ">>> run(3)", "late"]


def test_a_cell_is_whole_across_parts_and_n_counts_only_its_lines(kernel):
    assert len(kernel.reader.files()) > 3
    outcome = ">>> # In [2] failed with KeyError after 1m 15s"
    epochs = [f"epoch {n}" for n in range(30)]
    assert logs("abc", "--cell", 2) == [">>> # In [2]", ">>> run(2)", *epochs, outcome]
    assert logs("abc", "--cell", 2, "-n", 99) == logs("abc", "--cell", 2, "-f")
    assert logs("abc", "--cell", 2, "-n", 2) == [*epochs[-2:], outcome]
    assert logs("abc", "--cell", 3)[-1] == ">>> # In [3] was interrupted after 2.0s"
    assert error_of("abc", "--cell", "7").endswith("has no In [7]. It has In [1-3].\n")


def test_a_cell_whose_start_or_end_was_in_a_deleted_part_gets_no_other_cells_lines():
    made = HandMadeLog(runner="kernel", max_bytes=600)
    for n in (1, 2, 3):
        write_cell(made, n, [f"{n} says {each}" for each in range(20)])
    for path in made.reader.files()[1:-2]:
        Path(path).unlink()
    gap = '[consolelog: gap reason="this part of the log was deleted"]'
    first, last = output_of("abc", "--cell", 1), output_of("abc", "--cell", 3)
    assert (first[0], first[-1], last[0], last[-1]) == ("1 says 0", gap, gap, "3 says 19")
    assert [*first, *last[1:]] == output_of("abc")
    assert "does not say how In [1] ended" in cli_here("logs", "abc", "--cell", "1").stderr
    assert "may have been there" in error_of("abc", "--cell", "2")


def test_a_number_that_occurs_twice_gives_both_cells(kernel):
    write_cell(kernel, 1, ["again"], cell_id="b")
    assert output_of("abc", "--cell", 1) == ["loaded", "again"]
    assert output_of("abc", "--cell", 1, "-n", 3) == ["loaded", "again"]
    assert "2 cells" in cli_here("logs", "abc", "--cell", "1").stderr


def test_a_running_cell_has_its_bar_and_a_killed_one_its_death(kernel):
    write_cell(kernel, 4, ["busy"], end=None)
    kernel.update(cell={"n": 4, "id": "a"})
    kernel.show_live("55%")
    done = cli_here("logs", "abc", "--cell", "4")
    assert (done.stdout[-9:], done.stderr) == ("busy\n55%\n", "In [4] is still running.\n")
    assert output_of("abc", "--cell", 3) == ["late"]
    kernel.write("died cell=4", "log")
    kernel.write("from an orphan")
    kernel.update(status=Status.FAILED, ended=time.time(), cell=None, live=[])
    assert output_of("abc", "--cell", 4) == ["busy", "[consolelog: died cell=4]"]


def test_a_cell_that_killed_a_jobs_kernel_is_one_cell_and_ends_with_the_death():
    made = HandMadeLog(type="job", runner="local")
    write_cell(made, 1, ["dying"], "state=died seconds=0.4")
    made.write("kernel state=died cell=1", "log")
    made.write("the job's own traceback")
    assert output_of("abc", "--cell", 1) == ["dying", "[consolelog: kernel state=died cell=1]"]
    assert cli_here("logs", "abc", "--cell", "1").stderr == ""


def test_following_a_cell_waits_for_it_and_ends_with_it(kernel):
    with start_cli("logs", "abc", "-f", "--cell", "5") as tail:
        assert tail.stderr.readline() == "Waiting for In [5] to start.\n"
        write_cell(kernel, 4, ["no"])
        write_cell(kernel, 5, ["yes"])
        write_cell(kernel, 6, ["no"])
        assert tail.stdout.read().splitlines()[2:] == ["yes", ">>> # In [5] succeeded after 1.5s"]
    assert tail.returncode == 0


def test_logs_without_cells_or_times_are_refused_with_a_remedy():
    HandMadeLog(type="job", runner="local").write("text")
    Path("slurm-1.out").write_text("text\n")
    assert "--since" in error_of("abc", "--cell", "1")
    assert "Use -n" in error_of("slurm-1.out", "--cell", "1")
    assert "Use -n" in error_of("slurm-1.out", "--since", "03:00")
    assert "no file" in error_of("slurm-2.out", "--until", "2h")
    assert "not an age or a date" in error_of("abc", "--since", "soon")
    assert "after --until" in error_of("abc", "--since", "1h", "--until", "2h")


def test_a_log_of_the_first_release_has_its_cells_and_times():
    for path in (Path(__file__).parents[2] / "store/format1").glob("*.log"):
        shutil.copy(path, ".")
    assert output_of("session.log", "--cell", 3)[2] == "a line that comes in two pieces"
    assert output_of("session.log", "--cell", 4)[1] == "KeyError: 'loss'"
    span = "--since", "2026-01-05T08:14:05.310Z", "--until", "2026-01-05T08:14:10Z"
    assert logs("session.log", *span) == ["epoch 1", " 12%|█▏        | 12/100"]


@pytest.mark.parametrize(
    ("options", "hours"),
    [
        ("--since 03:00", range(39, 42)),  # The later of the two nights.
        ("--until 03:00", range(40)),
        ("--since 23:00 --until 1am", range(35, 38)),
        ("--since 13:00 --until 15:00", range(25, 28)),
        ("--since 13:00 --until 2026-03-02T15:00", range(1, 4)),
        ("--since 2026-03-02T23:00 --until 01:00", range(11, 14)),
        ("--since 2026-03-04", range(36, 42)),
        ("--until 2026-03-02T14:00 -n 2", range(1, 3)),
        ("--since 2026-03-03T09:00 --until 11:00 -f", range(21, 24)),
        ("--since 2026-03-05", []),
        ("--since 5000y --until 03:00", []),
    ],
)
def test_a_time_of_day_is_looked_for_in_the_logs_own_days(options, hours):
    lines = [format_lines(NOON + 3600 * hour, "out", "|", str(hour)) for hour in range(42)]
    start = format_lines(NOON, "log", "|", "start format=1 id=old part=0")
    end = format_lines(NOON + 3600 * 41, "log", "|", "end status=SUCCEEDED")
    Path("old.log").write_bytes(b"".join([start, *lines, end]))
    assert logs("old.log", *options.split()) == [str(hour) for hour in hours]


def test_a_time_of_day_outside_a_short_log_is_on_its_day():
    lines = ("start format=1 id=old part=0", "log"), ("text", "out")
    Path("old.log").write_bytes(b"".join(format_lines(NOON, k, "|", text) for text, k in lines))
    assert logs("old.log", "--since", "11:00") == logs("old.log", "--until", "13:00") == ["text"]
    done = cli_here("logs", "old.log", "--since", "13:00")
    assert (done.stdout, done.stderr[:46]) == ("", "There are no lines since 2026-03-02 13:00:00. ")


def test_until_includes_the_whole_second_that_search_shows():
    made = HandMadeLog(runner="kernel")
    for n, seconds in enumerate((0, 0.25, 0.999, 1), 1):
        write_cell(made, n, [str(seconds)], at=NOON + seconds)
    assert output_of("abc", "--since", iso(NOON), "--until", iso(NOON)) == ["0", "0.25", "0.999"]
    assert output_of("abc", "--until", "2026-03-02T12:00:00.000") == ["0"]
    said = cli_here("logs", "abc", "--cell", "4", "--until", iso(NOON)).stderr
    assert said.startswith("In [4] has no lines until 2026-03-02 12:00:00.")


def test_a_cell_and_a_time_narrow_each_other_and_a_deleted_part_shows_if_it_may_matter():
    made = HandMadeLog(runner="kernel", max_bytes=600)
    write_cell(made, 1, [], end=None, at=NOON)
    for second in range(60):
        made.write(str(second), at=NOON + second)
    made.write("cell n=1 id=a state=ok", "log", at=NOON + 60)
    write_cell(made, 2, ["other"], at=NOON + 61)
    assert output_of("abc", "--cell", 1, "--since", iso(NOON + 58)) == ["58", "59"]
    Path(made.reader.files()[2]).unlink()
    lost = min(set(range(60)).difference(int(each) for each in logs("abc") if each.isdigit()))
    (gap,) = logs("abc", "--since", iso(NOON + lost + 1), "--until", iso(NOON + lost + 2))
    assert "deleted" in gap
    assert output_of("abc", "--until", iso(NOON + 1)) == ["0", "1"]
    assert output_of("abc", "--since", iso(NOON + 59)) == ["59", "other"]


def test_following_waits_for_since_and_ends_at_until(kernel):
    since, until = time.time() + 100, time.time() + 200
    with start_cli("logs", "abc", "-f", "--since", iso(since), "--until", iso(until)) as tail:
        kernel.write("early", at=since - 1)
        kernel.write("first", at=since + 1)
        assert tail.stdout.readline() == "first\n"
        kernel.write("late", at=until + 1)
        kernel.finish()
        assert tail.stdout.read() == ""
    assert logs("abc", "-f", "--until", iso(since - 200)) == []


@settings(max_examples=25, deadline=None)
@given(
    step_at=st.integers(1, 2999),
    step=st.sampled_from([-3600, -700, -60, 0, 500]),
    since=st.integers(-100, 3100),
    length=st.integers(0, 900),
)
def test_bisection_agrees_with_reading_it_all_although_clock_and_zone_change(
    step_at, step, since, length
):
    times = [second + (step if second >= step_at else 0) for second in range(3000)]
    noon = datetime.fromisoformat("2026-03-02T12:00:00.000+00:00")
    lines = []
    for number, seconds in enumerate(times):
        hours = -5 if number > 1500 else 1
        clock = (noon + timedelta(seconds=seconds, hours=hours)).isoformat("T", "milliseconds")
        lines.append(f"{clock[:23]}{hours:+03}:00 out | {number}\n".encode())
    Path("big.log").write_bytes(START + b"".join(lines))
    reader = Reader("big.log")
    span = time_lookup.TimeSpan(noon.timestamp() + since, noon.timestamp() + since + length)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time_lookup, "_SMALL_LOG_BYTES", 0)
        patch.setattr(time_lookup, "_SMALL_PIECE_BYTES", 256)
        patch.setattr(time_lookup, "_MIN_PIECES", 4)
        stretches, _ = time_lookup.stretches_in(reader, span)
    pages = (page for each in stretches for page in selecting.pages_of(reader, each, merge=False))
    found = [int(entry.text) for page in pages for entry in page if entry.kind == "out"]
    assert found == [n for n, seconds in enumerate(times) if since <= seconds <= since + length]


def test_finding_a_time_reads_little_of_a_large_log(monkeypatch):
    with open("big.log", "wb") as file:
        file.write(START)
        for second in range(2000):
            file.write(format_lines(NOON + second, "out", "|", f"{second:<64}") * 500)
    lengths, read = [], Part.read

    def counting_read(*arguments):
        lengths.append(len(data := read(*arguments)))
        return data

    monkeypatch.setattr(Part, "read", counting_read)
    lines = logs("big.log", "--since", iso(NOON + 700), "--until", iso(NOON + 700))
    assert [line.strip() for line in lines] == ["700"] * 500
    assert sum(lengths) < 4_000_000 < 100_000_000 < Path("big.log").stat().st_size
