"""`list`, `search`, and the ways to name a log."""

import json
import os
import shlex
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import pytest
from support import child_env, wait_until
from support.cli import CLI, cli_here, start_cli
from support.handmade import HandMadeLog
from support.terminal import Terminal

from ipy_consolelog import Status, list_logs
from ipy_consolelog._store import paths
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import renames
from ipy_consolelog._ui.cli.table import table

DAY = 86400


def ran(log_id, command="python train.py", text="loss 0.5", outcome=Status.SUCCEEDED, **fields):
    fields = {"runner": "script", "name": "train.py", "command": shlex.split(command)} | fields
    made = HandMadeLog(log_id, **fields)
    made.write(text)
    made.finish(outcome, written=made.reader.size(), ended=made.record.created + 75)
    return made


def listed(*filters):
    return [each["id"] for each in json.loads(cli_here("list", "--json", *filters).stdout)]


def names_at_80_columns():
    heading, *rows = table(listing.load_all(), 80).splitlines()
    assert max(map(len, rows)) <= 80
    return [row[heading.index("NAME") :] for row in reversed(rows)]


def test_two_commands_find_the_run_that_printed_nan_and_what_it_was():
    project = Path("my <b>project").absolute()
    project.mkdir()
    (project / "train.py").write_text(
        "import sys, ipy_consolelog.auto\nprint('loss', 'NaN' if '1e9' in sys.argv else 0.5)"
    )
    git = "git init -q; git add .; git -c user.name=a -c user.email=a@b.c commit -qm a"
    commit = subprocess.check_output(f"{git}; git rev-parse HEAD", shell=True, cwd=project)
    for number in range(50):
        arguments = ["train.py", "--lr", "1e9" if number == 20 else f"0.{number}", "--tag", "[b]"]
        if number in (20, 21):
            env = child_env(IPY_CONSOLELOG_TO_FILE="1")
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=project, env=env, check=True, capture_output=True)
        else:
            ran(f"run{number}", shlex.join(["python", *arguments]))
    wait_until(lambda: not listed("--running"))

    (log_id,) = cli_here("search", "-l", "NaN").stdout.split()
    details = cli_here("status", log_id[:5]).stdout
    for fact in ("train.py --lr 1e9 --tag '[b]'", str(project), commit.decode().strip()):
        assert fact in details
    assert listed("--name", "--lr 1e9") == [log_id]


def test_runs_of_one_script_differ_at_80_columns():
    common = "python -u /home/me/project/train.py --data /mnt/datasets/imagenet --epochs 90"
    grid = list(product(("resnet18", "resnet50"), (1, 2)))
    for model, seed in grid:
        options = f"--config configs/experiments/vision/{model}/base.yaml --amp --seed {seed}"
        ran(f"{model[-2:]}seed{seed}x", f"{common} {options} --workers 8")
    assert names_at_80_columns() == [
        f"…/train.py …{model}… --seed {seed} …" for model, seed in grid
    ]
    ran("helpless", "python /home/me/project/train.py --help")  # Now they share next to nothing.
    ran("submitted-with-a-long-id", type="job", outcome=Status.FAILED, exit_code=-9)
    for name, (model, seed) in zip(names_at_80_columns(), grid, strict=False):
        assert model in name
        assert f" …{seed} " in name  # There is no space left for the option's name.
    assert cli_here("list").stdout.count("--workers 8\n") == 4  # A pipe gets it all.


def test_a_job_shows_its_own_name_whole_before_its_command():
    command, job = "python fit.py --lr=0.1", {"type": "job", "runner": "local"}
    ran("job0", command, name="python baseline", is_named=True, **job)
    ran("job1", command, name=command, **job)
    ran("job2", "python cell.py", name="python: import os", **job)
    ran("job3", f"{command} --data {'x' * 50}", name="bert/lr sweep", is_named=True, **job)
    cell = Path(paths.JOB_SOURCE).absolute()
    ran("job4", f"python {cell}", name="my sweep", is_named=True, **job)
    *names, long, last = names_at_80_columns()
    assert names == [f"python baseline: {command}", command, "python: import os"]
    assert (long[:21], last) == ("bert/lr sweep: fit.py", "my sweep")


def test_a_filtered_run_is_told_from_those_around_it_and_columns_stay_in_line():
    for seed in range(5):
        failure = {"outcome": Status.FAILED, "exit_code": -11} if seed == 2 else {}
        ran(f"seed{seed}", f"python train.py --data {'x' * 30} --amp --seed {seed}", **failure)
    ran("shell", f"bash -c 'for n in 1 2 3; do sleep 1; done; echo {'x' * 30}' 2")
    ran("shell2", f"bash -c 'for n in 1 2 3; do sleep 1; done; echo {'x' * 30}' 3")
    names = names_at_80_columns()
    assert names[:5] == [f"train.py … --seed {seed}" for seed in range(5)]
    assert names[5] == "bash -c 'for n in 1 2 3; do s… 2"
    with Terminal(*CLI, "list", "--failed", columns=80) as terminal:
        terminal.finish()
    assert "FAILED (SIGSEGV)" in terminal.lines[1]
    assert terminal.lines[1].endswith("train.py … --seed 2")
    assert "whole id, such as seed" in cli_here("clean", "see").stderr
    assert "search 'loss nan'" in cli_here("search", "loss", "nan").stderr


def test_the_ranks_of_one_launch_share_a_tag_on_a_real_terminal():
    for seed, rank in product((1, 2), (0, 1)):
        command = f"python -u train.py --epochs 90 --batch-size 256 --seed {seed}"
        ran(f"seed{seed}of{rank}", command, rank=rank, launch=f"host:2950{seed}")
    with Terminal(*CLI, "list", columns=80) as terminal:
        assert terminal.finish() == 0
    tags, rests = zip(*(row.split("[")[1].split(" ", 1) for row in terminal.lines[1:]), strict=True)
    assert tags[0] == tags[1] != tags[2] == tags[3]
    assert rests == tuple(f"rank {r}] train.py … --seed {s}" for s, r in product((2, 1), (1, 0)))


def test_filters_combine(monkeypatch):
    top, now = Path("a folder").absolute(), time.time()
    (top / "below").mkdir(parents=True)
    Path("a folder too").mkdir()
    Path("link").symlink_to(top)
    ran("old", created=now - 9 * DAY, cwd=str(top / "below"), outcome=Status.FAILED)
    ran("next", "python 'a.*<b>.py'", created=now - DAY, cwd=f"{top} too")
    HandMadeLog("long", created=now - 20 * DAY, type="job", name="Serve", cwd=str(top))
    monkeypatch.chdir("link")
    ran("released", created=now - 60, command="")  # It has no folder, but its log is here.
    expected = {
        "-n 2": "released next",
        "-n 0": "",
        "--failed": "old",
        "--running": "long",
        "--failed --running": "old long",
        "--since '2 days ago'": "released next long",
        "--here": "released old long",
        "--here --since 1w -n 1": "released",
        "--name serve": "long",
        "--name 'a.*<b>'": "next",
        "--name ex": "",  # Not for part of an id.
    }
    assert {each: " ".join(listed(*shlex.split(each))) for each in expected} == expected
    assert cli_here("search", "loss", "-l", "--here", "--failed").stdout == "old\n"
    assert "passes these filters" in cli_here("list", "--name", "nothing").stderr


@pytest.mark.parametrize(
    ("arguments", "example"),
    [
        ("list --since soon", "Write 2h, 3d, yesterday or 20"),
        ("search x --since 01/02/2026", "Write 2026-01-02 or 2026-02-01"),
        ("list -n -1", "-n 20"),
        ("clean --older-than 0s --name ''", "--name train.py"),
        ("clean --older-than 1M", "30d"),
        ("clean --failed", "--older-than 30d"),
        ("status", "--notebook PATH"),
        ("logs abc --notebook a.ipynb", "not both"),
    ],
)
def test_a_mistake_gets_one_line_that_shows_what_is_right(arguments, example):
    done = cli_here(*shlex.split(arguments))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout, example in line) == (2, "", True)


def test_search_gives_the_run_time_and_cell_of_each_match_newest_log_first():
    then = time.mktime((2026, 3, 2, 18, 4, 11, 0, 0, -1))
    script, kernel = HandMadeLog("script"), HandMadeLog("kernel", runner="kernel", name="a.ipynb")
    script.write("-a.*[b] \x1b[31m$(one)\x1b[0m\n-axxb\n-A.*[B] two", at=then)
    kernel.write("cell n=7 state=running", "log")
    kernel.write("x = '-a.*[b]'", "in", at=then)
    assert cli_here("search", "--", "-a.*[b]").stdout.splitlines() == [
        "kernel  2026-03-02 18:04:11  In [7] \"x = '-a.*[b]'\"  >>> x = '-a.*[b]'",
        "script  2026-03-02 18:04:11  -a.*[b] $(one)",
        "script  2026-03-02 18:04:11  -A.*[B] two",
    ]
    assert cli_here("search", "-l", "[b]").stdout == "kernel\nscript\n"
    runs = json.loads(cli_here("search", "-l", "--json", "[b]").stdout)
    assert runs == [kernel.log.info(), script.log.info()]
    first, second, _ = json.loads(cli_here("search", "--json", "[b]").stdout)
    assert " ".join(first) == "id name cell kind time text cursor"
    assert (first["cell"], second["cell"], second["text"]) == (7, None, "-a.*[b] $(one)")
    assert next(script.log.follow(cursor=second["cursor"])).text == "-axxb"
    for options, printed in (([], ""), (["-l"], ""), (["--json"], "[]\n")):
        done = cli_here("search", "absent", *options)
        assert (done.returncode, done.stdout) == (1, printed)


@pytest.mark.parametrize("max_bytes", [100, 10**9])
def test_a_match_names_its_cell_by_count_and_first_line(max_bytes):
    """With 100 bytes to a part, a cell's marker and its source are in different files."""
    made = HandMadeLog(runner="kernel", max_bytes=max_bytes)
    for count, source in ((1, "\n  load()\nmore()"), (1, "x" * 5000), (2, None), (3, "fit()")):
        made.write(f"cell n={count} state=running", "log")
        if source:
            made.write(source, "in")
        made.write("needle")
        made.write(f"cell n={count} state=ok", "log")
    made.write("needle")
    names = [line.split("  ")[2:-1] for line in cli_here("search", "needle").stdout.splitlines()]
    cut = "x" * 39 + "…"
    assert names == [['In [1] "load()"'], [f'In [1] "{cut}"'], ["In [2]"], ['In [3] "fit()"'], []]


def test_a_log_that_cannot_be_searched_is_reported_and_the_search_goes_on():
    ran("whole")
    ran("deleted").path.unlink()
    folder = ran("folder").path
    folder.unlink()
    folder.mkdir()
    os.truncate((cut := ran("cut", text="loss\n" + "x" * 999)).path, cut.reader.size() - 500)
    Path(paths.record_path("damaged")).write_text("{")
    HandMadeLog("silent").update(status=Status.SUCCEEDED)
    done = cli_here("search", "loss")
    assert (done.returncode, [line.split()[0] for line in done.stdout.splitlines()]) == (
        0,
        ["cut", "whole"],
    )
    said = dict(line.split(maxsplit=6)[5:] for line in done.stderr.splitlines())
    causes = {"deleted.": "no longer at", "folder.": "not a regular", "cut.": "cut or deleted"}
    assert said.keys() == {*causes, "damaged."}
    assert all(cause in said[log_id] for log_id, cause in causes.items())


def test_search_prints_as_it_finds_and_ends_quietly_when_its_reader_leaves():
    ran("older", text="needle\n" * 20_000)  # More than a pipe holds.
    gone = ran("oldest", created=1)
    with start_cli("search", "needle") as search:
        assert search.stdout.readline().startswith("older  ")
        gone.path.unlink()  # It would be reported, were the search to go on.
        search.stdout.close()
        assert (search.stderr.read(), search.wait()) == ("", 141)


def test_an_exact_id_wins_then_a_file_then_a_unique_prefix():
    for log_id in ("ab", "abc1", "abc2", "xyz1", "file1", "folder1"):
        ran(log_id, f"python {log_id}.py", f"log of {log_id}")
    for name in ("ab", "file"):
        Path(name).write_text("a file\n")
    Path("folder").mkdir()
    meant = {"ab": "log of ab", "file": "a file", "x": "log of xyz1", "folder": "log of folder1"}
    assert {each: cli_here("logs", each).stdout.strip() for each in meant} == meant
    for name in ("x", "console_xyz1.log"):
        assert json.loads(cli_here("status", name, "--json").stdout)["id"] == "xyz1"
    assert "No job or session has file as its log" in cli_here("status", "file").stderr
    for command in (["logs"], ["status"], ["export"], ["restore", "a.ipynb", "--from"]):
        done = cli_here(*command, "abc")
        _, *rows, error = done.stderr.splitlines()
        assert [(row.split()[0], row.split()[-1]) for row in rows] == [
            ("abc2", "abc2.py"),
            ("abc1", "abc1.py"),
        ]
        assert (done.returncode, error) == (1, "Error: 2 ids begin with 'abc'. Give more of one.")
    for command in ("clean", "stop"):
        assert "There is no job or session 'xyz'" in cli_here(command, "xyz").stderr
    assert len(list_logs()) == 6


def test_a_notebook_names_its_latest_log_through_renames():
    def opened(log_id, notebook):
        name = str(Path(notebook).absolute())
        return HandMadeLog(log_id, runner="kernel", kernel_id=log_id, name=name)

    opened("first", "my run.ipynb").write("first")
    opened("second", "Untitled.ipynb").write("second")
    renames.save("second", str(Path("my run.ipynb").resolve()))
    opened("idle", "my run.ipynb")
    opened("other", "b/my run.ipynb").write("other")
    assert cli_here("logs", "--notebook", "my run.ipynb").stdout == "second\n"
    assert "second" in cli_here("status", "--notebook", "b/../my run.ipynb").stdout
    assert "second" in cli_here("export", "--notebook", "my run.ipynb").stderr
    assert (
        "recorded kernel is known to have run"
        in cli_here("logs", "--notebook", "Untitled.ipynb").stderr
    )
