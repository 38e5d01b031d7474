"""`export -o FILE.py`: what was typed in a session, as a script."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, logs, wait_until
from support.cli import cli_here
from support.handmade import HandMadeLog
from support.hosts import ON, IPythonHost, KernelHost

from ipy_consolelog._notebooks.script import Script
from ipy_consolelog._notebooks.typed_cells import TypedCell
from ipy_consolelog._store import paths

TEXT = 'text = """é 日本\n\n\tindented  \n%not_a_magic\n# %% not a cell\n"""'
FUTURE = "from __future__ import annotations"
CELLS = [
    TEXT,
    "%time total = 6 * 7",
    "words = !echo hi",
    "open('harm', 'w').close(); 1 / 0",
    "def broken(:",
    "raise KeyboardInterrupt",
    "api_key = 'hunter2hunter2hunter2'",
    "pwd",
    "import json; json.dump([text, total, words], open('result.json', 'w'))",
]


def export(log_id="abc", path="typed.py"):
    done = cli_here("export", log_id, "-o", path)
    assert (done.returncode, done.stdout) == (0, f"{path}\n"), done.stderr
    return Path(path).read_text("utf-8"), done.stderr


def refusal(*arguments):
    done = cli_here("export", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def script_of(*sources, state="ok"):
    script = Script()
    for number, source in enumerate(sources, 1):
        script.add(TypedCell(number, source, state, is_exact=True))
    return script


def write_cell(made, n, source, end="state=ok"):
    made.write(f"cell n={n} state=running id=c", "log")
    made.write(source, "in")
    if end:
        made.write(f"cell n={n} id=c {end}", "log")


@pytest.mark.slow
@pytest.mark.parametrize("make_host", [KernelHost, IPythonHost])
def test_a_sessions_script_does_again_what_succeeded(make_host):
    with make_host(**ON) as host:
        for cell in CELLS:
            host.run(cell)
        wait_until(lambda: len(logs.markers("cell")) == 2 * len(CELLS))
        log_id = logs.records()[0]["id"]
        host.run(f"%consolelog export {log_id} -o own.py")
        assert "export" not in Path("own.py").read_text("utf-8")
        assert (
            ">>> # In [4] failed with ZeroDivisionError" in cli_here("logs", "--cell", "4").stdout
        )
        host.exit()
    script, said = export(log_id)
    assert TEXT in script
    assert "# NOTE: failed with SyntaxError, so it is commented out.\n# def broken(:\n" in script
    assert "was interrupted" in script
    assert "hunter2" not in script + said
    assert ("masked as *** in line 1" in script, "masked as ***" in said) == (True, True)
    assert "run it with ipython" in script.splitlines()[1]

    expected = Path("result.json").read_text()
    os.unlink("result.json")
    os.unlink("harm")
    subprocess.run([sys.executable, "-m", "IPython", "own.py"], env=child_env(), check=True)
    assert (Path("result.json").read_text(), Path("harm").exists()) == (expected, False)

    if make_host is KernelHost:  # Its log and its kept outputs can each stand in for the other.
        log = logs.log_files()[0].rename("aside")
        assert TEXT in export(log_id)[0]
        log.rename(logs.records()[0]["path"])
        shutil.rmtree(paths.outputs_folder(log_id))
        assert TEXT in export(log_id)[0]
    else:
        assert "-o FILE.py" in refusal(log_id)


@pytest.mark.parametrize(
    ("sources", "has", "how"),
    [
        (["x = 1", "print(x)"], "# %% In [1]\nx = 1\n\n# %% In [2]\nprint(x)\n", ""),
        (["  x = 1"], "\nx = 1", ""),
        ([">>> x = 1"], "\nx = 1", ""),
        (["ls -l"], "run_line_magic('ls', '-l')", "with ipython"),
        (["import time", "time"], "\ntime\n", ""),
        (["history = 1", "history"], "\nhistory\n", ""),
        (["%%time\nrep = 0", "rep += 1"], "\nrep += 1\n", "with ipython"),
        (["%time cat = 0", "cat"], "\ncat\n", "with ipython"),
        (["def f(pwd): ls = 1", "ls -l"], "run_line_magic('ls', '-l')", "with ipython"),
        (["def f():\n global ls; ls = 1", "ls"], "\nls\n", ""),
        (["pwd = 1", "del pwd", "pwd"], "run_line_magic('pwd', '')", "with ipython"),
        (["x = '''\n# %% a'''  # b"], "\n# %% a'''  # b", ""),
        ([f"é = '{FUTURE}'; {FUTURE}"], f"é = '{FUTURE}'; \"This import", ""),
        (["%%time\nx = 1"], "run_cell_magic('time'", "with ipython"),
        (["display(1)"], "\ndisplay(1)", "with ipython"),
        (["await f()"], "\nawait f()", ".ipy"),
        (["1", "_ + 1"], "uses _, which a script", ""),
        (["# %% Load\nx = 1"], "\n# # %% Load\n", ""),
        (["print 1"], "is not valid Python, so it is commented out.\n# print 1", ""),
    ],
)
def test_each_cell_becomes_python_and_the_script_says_how_to_run_it(sources, has, how):
    script = script_of(*sources)
    assert has in script.text([])
    assert how in script.how_to_run()
    assert bool(how) == bool(script.how_to_run())


def test_a_late_import_from_future_and_any_failed_source_leave_a_script_that_runs():
    script = script_of("x = 1", "from __future__ import annotations\ndef f(a: Later): ...")
    script.add(TypedCell(3, "%%time\n1/0\r1/0\0\n# %%", "error"))
    Path("typed.py").write_text(script.text(["Title"]), "utf-8")
    assert runpy.run_path("typed.py")["x"] == 1
    lines = script.text([]).split("\n")
    assert sum(line.startswith("# %%") for line in lines) == 3


def test_source_that_is_cut_lost_or_unfinished_is_never_passed_off_as_whole():
    made = HandMadeLog(runner="terminal", max_bytes=500)
    write_cell(made, 2, "cut()\n[9 more characters are not logged]")
    made.write("cell n=3 state=running id=c", "log")
    for _ in range(30):
        made.write("split()", "in")
    made.write("cell n=3 id=c state=ok", "log")
    write_cell(made, 4, "going()", end=None)
    Path(made.reader.files()[1]).unlink()
    script, said = export()
    assert [line for line in script.splitlines() if line and line[0] != "#"] == ["going()"]
    assert script.count("the end of its source is missing") == 2
    assert ("before In [2] were not recorded" in script, "still running" in said) == (True, True)
    made.write("died cell=4", "log")
    assert "when the session died, so it is commented out.\n# going()" in export()[0]


def test_a_deleted_part_that_had_cells_is_marked_in_its_place():
    made = HandMadeLog(runner="terminal", max_bytes=500)
    for n in range(1, 12):
        write_cell(made, n, f"step({n})")
    Path(made.reader.files()[1]).unlink()
    script, said = export()
    before, _, after = script.partition("Part of the log is missing")
    assert ("step(1)" in before, "step(11)" in after, "is missing" in said) == (True, True, True)


def test_only_an_untouched_export_of_the_same_session_is_replaced():
    made = HandMadeLog(runner="terminal")
    write_cell(made, 1, "one()")
    write_cell(HandMadeLog("other", runner="terminal"), 1, "two()")
    Path("train.py").write_text("one()\n")
    assert "would lose" in refusal("abc", "-o", "train.py")
    assert Path("train.py").read_text() == "one()\n"
    Path("notes.ipy").write_text("one()\n")
    assert "would lose" in refusal("abc", "-o", "notes.ipy")
    assert export()[0] == export(path="typed.ipy")[0]
    write_cell(made, 2, "more()")
    script, _ = export()
    assert "more()" in script
    assert "would lose" in refusal("other", "-o", "typed.py")
    Path("typed.py").write_text(script + "mine()\n")
    assert "would lose" in refusal("abc", "-o", "typed.py")


def test_a_run_with_no_python_source_is_refused():
    HandMadeLog("job", type="job", runner="local").write("text")
    r = HandMadeLog("r", runner="kernel", is_recorded_by_server=True, kernel_name="ir")
    write_cell(r, 1, "x <- 1")
    HandMadeLog("quiet", runner="terminal").write("cell n=1 state=running", "log")
    assert "kernel" in refusal("job", "-o", "typed.py")
    assert "nbconvert" in refusal("r", "-o", "typed.py")
    assert "record_input" in refusal("quiet", "-o", "typed.py")
    assert not Path("typed.py").exists()
