"""What real programs draw reads the same from a file as from a job, in bounded work."""

import io
import os
from pathlib import Path

import pytest
from rich.console import Console
from rich.progress import Progress
from support.cli import cli_here
from support.handmade import find_all, read_backwards, read_forwards, texts
from tqdm import tqdm

import ipy_consolelog as cl
from ipy_consolelog._store.logs import replay
from ipy_consolelog._store.logs.part import Part
from ipy_consolelog._store.queries import tail
from ipy_consolelog._store.queries.follow import Follower
from ipy_consolelog._ui.view import line_pages

UP = "\x1b[A"


def stacked(steps, rows=range(8)):
    return "".join("\n" * r + f"\rbar {r}: {step:6}" + UP * r for step in steps for r in rows)


def bars(step, rows=range(8)):
    return [f"bar {row}: {step:6}" for row in rows]


def nested_tqdm():
    options = {"file": io.StringIO(), "mininterval": 0, "bar_format": "{desc} {n}/{total}"}
    tqdm.monitor_interval = 0
    for epoch in tqdm(range(2), "epoch", **options):
        for _ in tqdm(range(3), "batch", leave=False, **options):
            pass
        tqdm.write(f"epoch\t{epoch}", options["file"])
    return options["file"].getvalue()


def rich_progress():
    console = Console(file=io.StringIO(), force_terminal=True, _environ={"TERM": "xterm"})
    columns = ("{task.description} {task.completed}",)
    with Progress(*columns, console=console, auto_refresh=False) as progress:
        tasks = [progress.add_task(name) for name in ("torch", "numpy")]
        for step in range(3):
            progress.console.print(f"step {step}")
            for task in tasks:
                progress.update(task, advance=1, refresh=True)
    return console.file.getvalue()


DRAWN = {
    "robocopy": ("\tNew File\tdata.bin\r  0%  \r100%  \r\n", ["100%    New File        data.bin"]),
    "a table": ("a\tb\t\n\x1b[31m\x1b[Kc\x1b[m\x1b[K\t上\r\n", ["a\tb\t", "c\t上"]),
    "wide": ("学習中 10%\r\x1b[7C99%\n学習中\rdone\n", ["学習中 99%", "done中"]),
    "keras": ("1/2 [=>.]" + "\b" * 9 + "\r2/2 [===] - loss: 0.1\n", ["2/2 [===] - loss: 0.1"]),
    "npm": ("\x1b[1G\x1b[0K⠙\x1b[1G\x1b[0K⠹\x1b[1G\x1b[0Kadded 3\n", ["added 3"]),
    "a saved place": ("got \x1b[s1\n1 left\x1b[u2\n\x1b[Kall\n", ["got 2", "all"]),
    "apt": ("a\n\x1b7\x1b[24;0fProgress: 9%\x1b8b\n", ["a", "Progress: 9%", "b"]),
    "docker": (
        "a: Waiting\nb: Waiting\n\x1b[2A\x1b[2K\ra: Done\r\x1b[2B"
        "\x1b[1A\x1b[2K\rb: Done\r\x1b[1Bok\n",
        ["a: Done", "b: Done", "ok"],
    ),
    "tqdm": (nested_tqdm, ["epoch\t0", "epoch\t1", "epoch 2/2"]),
    "rich": (rich_progress, ["step 0", "step 1", "step 2", "torch 3", "numpy 3"]),
    "eight bars": (stacked(range(50)), bars(49)),
}


def test_a_file_reads_the_same_as_a_job_that_prints_it():
    drawn = [(text() if callable(text) else text, lines) for text, lines in DRAWN.values()]
    for text, lines in [*drawn, ("".join(each[0] for each in drawn), None)]:
        Path("job.out").write_bytes(text.encode())
        expected = lines or [line for _, each in drawn for line in each]
        assert cli_here("logs", "job.out").stdout.splitlines() == expected
    job = cl.submit(["cat", "job.out"])
    job.wait()
    assert job.log.read().splitlines() == expected


def test_bars_are_live_until_the_output_moves_on_and_then_are_lines():
    Path("job.out").write_text("start\n" + stacked(range(50)))
    log = cl.open_log("job.out")
    follower, page = Follower(log), line_pages.read(log, line_pages.Query())
    assert (texts(follower.poll().lines), texts(follower.unfinished())) == (["start"], bars(49))
    assert [line["text"] for line in page["log"]["live"]] == bars(49)
    with open("job.out", "a") as file:
        file.write(stacked(range(50, 20_000, 9)) + stacked([20_000]) + "\n" * 8 + "end\n")
    assert texts(follower.poll().lines) == [*bars(20_000), "end"]
    after = line_pages.read(log, line_pages.Query(after=page["end"]))
    assert [line["text"] for line in after["lines"]] == [*bars(20_000), "end"]
    assert texts(find_all(log._reader(), "bar 3")) == bars(20_000, [3])


def test_a_bar_that_ended_long_before_the_others_is_kept_once():
    text = stacked(range(9)) + stacked(range(9, 20_000), [0, 7]) + "\n" * 8
    Path("job.out").write_text(text)
    assert cl.open_log("job.out").read().splitlines() == bars(8, range(1, 7)) + bars(19_999, [0, 7])


@pytest.mark.parametrize("length", [50_000, 150_000, 350_000, 1_500_000])
def test_a_huge_line_between_bars_is_whole(length):
    stack = stacked(range(3)) + "\n" * 8
    Path("job.out").write_text(stack + "x" * length + "\n" + stack)
    log = cl.open_log("job.out")
    assert log.read().splitlines() == texts(log.tail(17)) == [*bars(2), "x" * length, *bars(2)]


def test_every_cursor_splits_the_file_even_between_rows_that_end_together():
    Path("job.out").write_text("a\nb\nc\n\x1b[3AA\x1b[3B\rd\ne\n")
    reader = cl.open_log("job.out")._reader()
    entries = read_forwards(reader, 1)
    assert (texts(entries), entries) == (list("Abcde"), read_backwards(reader, 1))
    for index, entry in enumerate(entries, 1):
        assert reader.read_before(entry.cursor, 9).entries == entries[:index]
        assert reader.read_after(entry.cursor, 9).entries == entries[index:]


def test_the_tail_of_endless_bars_takes_bounded_work(monkeypatch):
    monkeypatch.setattr(tail, "_MAX_EMPTY_PAGES", 1)
    frames, offsets, read = stacked([1]) * 1000, [], Part.read
    Path("job.out").write_text(frames * 50 + stacked([2]))
    monkeypatch.setattr(Part, "read", lambda *call: offsets.append(call[1]) or read(*call))
    replay._play.cache_clear()
    assert texts(cl.open_log("job.out").tail(20)) == bars(2)
    assert min(filter(None, offsets)) > os.path.getsize("job.out") - 2_000_000
    assert replay._play.cache_info().misses <= 2
