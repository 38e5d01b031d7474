"""Which session `restore` takes, and what it does to each cell. `export` is here too."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import nbformat
import pytest
from support.cli import cli_here
from support.notebooks import HandMadeSession as Session
from support.notebooks import cells_of, code, shown, write_notebook

from ipy_consolelog._session import events
from ipy_consolelog._store.outputs import layout, page_reports
from ipy_consolelog._store.outputs.values import CellReport

RESTORED = "nb.restored.ipynb"


def here(name="nb.ipynb"):
    return os.path.realpath(name)


def restore(*arguments):
    """In place. Gives what each cell then shows, and the remarks without their dates."""
    done = cli_here("restore", "nb.ipynb", "--in-place", *arguments)
    assert done.returncode == 0, done.stderr
    nbformat.validate(json.loads(Path("nb.ipynb").read_bytes()))
    return shown("nb.ipynb"), re.sub(r" \(\d{4}-.*?\)", "", done.stderr)


def test_each_cell_gets_its_latest_execution_or_a_reason_why_not():
    session = Session(record_input=False)
    for cell in "abcdeh":
        session.run(cell, f"old {cell}\n", cell=cell)
    for cell in "abcd":
        session.run(cell, "new\n", f"{cell}\n", cell=cell)
    session.run("f", cell="f", state="skipped").run("deleted", "x", cell="z")
    session.run("g", "so far\n", cell="g", state=None)
    write_notebook(
        code("a", "a"),
        code("b", "b", ["new\n"]),
        code("c", "c", ["old c\n"], 3),
        code("d", "d", ["precious\n"], 99),
        code("edited", "e"),
        *(code(cell, cell) for cell in "fg"),
        code("h", "h", ["old h\n"], 6),
        code("deleted", "new-cell"),
    )
    cells, remarks = restore()
    assert cells == [
        *("new\na\n", "new\nb\n", "new\nc\n", "precious\n", "", "", "so far\n", "old h\n", "")
    ]
    counts = [each["execution_count"] for each in cells_of("nb.ipynb")]
    assert counts == [7, 8, 9, 99, None, None, 13, 6, None]
    assert remarks.splitlines() == [
        'In [7] "a", In [8] "b", In [9] "c", In [13] "g": restored from abc.',
        'In [10] "d": left alone: other outputs are there. Clear them to have them replaced.',
        'In [5] "edited": left alone: edited since the last run.',
        'In [ ] "f": skipped by the kernel, after an error.',
        'In [13] "g": still running, so there may be more to come.',
        'In [ ] "deleted": left alone: no run of this source was found.',
        "Session abc also ran In [12], which this notebook lacks. "
        "`export abc` gives every cell that ran.",
        "If the notebook is open, reload it from disk before saving it.",
    ]


def test_a_cell_that_was_restored_while_running_takes_the_rest_later():
    session = Session().run("a", "one\n", state=None)
    session.show({"text/plain": "first"}, display_id="d")
    session.show({"text/plain": "0%"}, display_id="bar", stands_for="widget")
    session.show({"text/plain": "40%"}, display_id="bar", stands_for="widget", request=None)
    write_notebook("a")
    assert restore()[0] == ["one\nfirst40%"]
    session.show({"text/plain": "last"}, display_id="d", request=None)
    session.show({"text/plain": "100%"}, display_id="bar", stands_for="widget", request=None)
    session.show("two\n")
    assert restore()[0] == ["one\nlast100%two\n"]


def test_text_that_a_cell_holds_stays_in_place_of_its_masked_twin():
    secret = "open-sesame-42"
    picture = {"output_type": "display_data", "data": {"text/plain": secret}, "metadata": {}}
    held = [f"key {secret}\nand {secret}", picture, f" or {secret}\n"]
    sent = [each if isinstance(each, str) else each["data"] for each in held]
    Session(secrets=[secret]).run("a", *sent, f"missed {secret}\n")
    write_notebook(code("a", None, held))
    assert restore()[0] == [f"key {secret}\nand {secret}{secret} or {secret}\nmissed ***\n"]


@pytest.mark.parametrize("count", [7, 1, None])
def test_a_redrawn_line_does_not_pass_for_the_text_of_another_run(count):
    Session().run("a", "\r10%", "\r100%\n")
    write_notebook(code("a", None, ["precious\n"], count))
    assert restore()[0] == ["precious\n"]


def test_when_nothing_was_missed_only_a_named_file_is_written():
    Session().run("a", "whole\n")
    notebook = write_notebook(code("a", None, ["whole\n"], 1))
    before = notebook.stat().st_ino
    for arguments in ([], ["--in-place"], ["-o", "./nb.ipynb"]):
        done = cli_here("restore", "nb.ipynb", *arguments)
        assert (done.returncode, done.stdout) == (0, "")
        assert (
            done.stderr
            == "Nothing to restore, so no file was written. No cell is missing an output.\n"
        )
    assert (notebook.stat().st_ino, os.path.exists(RESTORED)) == (before, False)
    assert cli_here("restore", "nb.ipynb", "-o", "copy.ipynb").stdout == "copy.ipynb\n"
    assert Path("copy.ipynb").read_bytes() == notebook.read_bytes()


@pytest.mark.parametrize(
    ("cells", "ran", "expected"),
    [
        ("a p b p", "a p b p", "1 2 3 4"),
        ("a p b p", "a p b p a p", "5 6 3 4"),
        ("a p b p", "a p p", "1 3 - -"),
        ("a p b p", "b p", "- - 1 2"),
        ("a p b p", "a p edited p", "1 2 - 4"),
        ("a p b p c", "a p b p c p c", "1 2 3 6 7"),
        ("p p p", "p p", "1 2 -"),
        ("p p", "p injected p", "1 3"),
        ("b a", "a b", "2 1"),
        ("a p b p c", "a c p", "1 - - - 2"),  # Either p is as likely.
    ],
)
def test_without_ids_sources_are_aligned_in_order(cells, ran, expected):
    session = Session()
    for count, source in enumerate(ran.split(), 1):
        session.run(source, str(count))
    write_notebook(*cells.split())
    assert " ".join(each or "-" for each in restore("--from", "abc")[0]) == expected


def test_a_run_that_may_be_of_either_of_two_cells_goes_to_neither():
    session = Session()
    for count, source in enumerate("apbpcp", 1):
        session.run(source, str(count))
    write_notebook(*"apbpc")
    cells, remarks = restore()
    assert cells == list("12345")
    assert 'In [2] "p", In [4] "p": one of several alike ran again later' in remarks


def test_a_cell_whose_end_nobody_saw_is_not_called_dead_or_running():
    Session().run("a", "so far", state=None).log.lose_recorder()
    write_notebook("a")
    cells, remarks = restore()
    assert (cells, 'In [1] "a": not seen to finish. Its recorder has gone' in remarks) == (
        ["so far"],
        True,
    )


def test_vs_codes_ids_tell_the_notebook_and_which_runs_are_of_one_cell():
    def run(log_id, path, *runs):
        session = Session(log_id)
        path = Path(path).as_uri().removeprefix("file://")
        path = path.replace(":", "%3A").replace("nb.", "n%62.")
        for handle, source, text in runs:
            cell = f"vscode-notebook-cell://ssh-remote%2Bhost{path}#W{handle}sZmlsZQ%3D%3D"
            session.run(source, text, cell=cell)

    runs = [
        (0, "a\nb", "a"),
        (1, "typo", "old"),
        (1, "p", "x"),
        (2, "p", "second"),
        (1, "p", "first"),
    ]
    run("ours", here(), *runs)
    run("other", here("other.ipynb"), (0, "a\nb", "wrong"))
    write_notebook(code("a\r\nb", "a"), code("p", "b", ["old"], 2), code("p", "c"))
    assert restore()[0] == ["a", "first", "second"]


@pytest.mark.parametrize("copy", [False, True])
def test_a_restarted_kernel_and_the_one_that_died_count_together(copy):
    name = here("original.ipynb" if copy else "nb.ipynb")
    first = Session("first", name=name)
    for cell in "abcd":
        first.run(cell, f"{cell}1", cell=cell)
    Session("second", name=name).run("b", "b2", cell="b").run("c", "c2", cell="c", state="died")
    Session("third", name=name).run("a", "a3", cell="a")
    write_notebook(*(code(cell, cell) for cell in "abcd"))
    cells, remarks = restore()
    assert cells == ["a3", "b2", "c2DeadKernelError", ""]
    assert '"d": not reached by the last run. For earlier outputs, use --from first.' in remarks
    assert "Nothing to restore" in restore()[1]
    assert restore("--from", "first")[0] == ["a3", "b2", "c2DeadKernelError", "d1"]
    Session("fourth", name=name).run("c", "c4", cell="c")
    assert restore()[0][2] == "c4"


def test_notes_tell_a_notebook_from_its_duplicate_and_what_was_left_queued():
    def note(path, **requests):
        cells = {cell: CellReport(each, sent=time.time()) for cell, each in requests.items()}
        page_reports.save(page_reports.NotebookState(here(path), ["shared"], cells))

    ours = Session("ours", kernel_id="shared", name=here("before the rename.ipynb"))
    ours.run("a", "ours", cell="a").run("b", "stale", cell="b").run("a", "the copy's", cell="a")
    note("nb.ipynb", a="ours-1", b="never-started")
    note("copy.ipynb", a="ours-3")
    Session("later", name=here("third.ipynb")).run("a", "x", cell="a").run("b", "x", cell="b")
    write_notebook(code("a", "a"), code("b", "b"))
    cells, remarks = restore()
    assert cells == ["ours", ""]
    assert '"b": not reached' in remarks
    assert f"The later session later of {here('third.ipynb')} fits too" in remarks


def test_another_notebook_with_some_of_the_same_code_is_not_suggested():
    Session("ours", name=here("nb.ipynb")).run("a", "1", cell="a").run("b", "2", cell="b")
    Session("later", name=here("other.ipynb")).run("a", "3", cell="x").run("b", "4", cell="y")
    write_notebook(code("a", "x"), code("b", "y"), path="other.ipynb")
    write_notebook(code("a", "a"), code("b", "b"))
    cells, remarks = restore()
    assert (cells, "fits too" in remarks) == (["1", "2"], False)


def test_sessions_that_fit_equally_are_listed_and_a_named_one_replaces_an_earlier_ones_outputs():
    Session("monday").run("a", "mon").run("b", "mon").run("c", "mon")
    Session("tuesday").run("a", "tue").run("b", "tue", state="died")
    write_notebook(code("a", None, ["mon"], 1), "b", "c")
    done = cli_here("restore", "nb.ipynb")
    assert (done.returncode, done.stdout, os.path.exists(RESTORED)) == (1, "", False)
    assert re.sub(r"\(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\)", "(DATE)", done.stderr).splitlines() == [
        "tuesday (DATE): 2 of 3 cells, FAILED, kernel",
        "monday (DATE): 3 of 3 cells, RUNNING, kernel",
        "Error: 2 sessions fit this notebook. Name one with --from ID.",
    ]
    assert restore("--from", "tuesday")[0] == ["tue", "tueDeadKernelError", ""]


def test_a_sweeps_notebook_is_told_by_its_parameters_even_if_another_started_them_all():
    for rate in "123":
        session = Session(f"rate{rate}", name=here("driver.ipynb"))
        session.run("setup").run(f"rate = {rate}").run("train", rate)
    write_notebook("setup", "rate = 2", "train")
    assert restore()[0] == ["", "", "2"]


def test_a_session_with_a_few_sources_in_common_is_not_taken_even_under_the_same_name():
    session = Session(name=here())
    for source in ("import pandas", "read(1)", "df.head()", "x", "y"):
        session.run(source, "other data", cell=layout.checksum(source))
    write_notebook(*(code(each, f"c{n}") for n, each in enumerate(["read(2)", "df.head()", "z"])))
    done = cli_here("restore", "nb.ipynb")
    assert (done.returncode, "No recorded session ran" in done.stderr) == (1, True)


def test_outputs_that_are_gone_say_so_and_replace_nothing(state_home):
    Session().run("a", "lost\n").run("b", "lost\n").run("c", "kept\n")
    for number in "12":
        shutil.rmtree(state_home / "outputs" / "abc" / number)
    write_notebook("a", code("b", None, ["lost\n"]), "c")
    (gap, *rest), remarks = restore()
    assert ("is missing here" in gap, rest) == (True, ["lost\n", "kept\n"])
    assert 'In [1] "a": some or all outputs are gone' in remarks
    assert 'In [2] "b": left alone: some kept outputs are gone' in remarks
    assert "Nothing to restore" in restore()[1]


def test_what_a_kernel_should_not_have_sent_still_gives_a_valid_notebook():
    session = Session().run("a", {"text/plain": 5, "text/html": ["a", "b"]}, "\udc80", state=None)
    session.send(events.Shown, type="error", content='{"ename": "E"}')
    write_notebook("a")
    assert restore()[0] == ["5\udc80E"]
    assert "Nothing to restore" in restore()[1]


def test_export_keeps_the_order_of_running_and_warns_of_what_it_lacks():
    session = Session(secrets=["open-sesame-42"]).run("b", "1", cell="b")
    session.run("a = 'open-sesame-42'", cell="vscode-notebook-cell:/x#1").run("b", "2", cell="b")
    session.run("never", cell="n", state="skipped")
    session.record_input = False
    session.run("private", "last words", state="died")
    done = cli_here("export", "abc")
    assert (done.returncode, done.stdout) == (0, "session-abc.ipynb\n")
    assert done.stderr.splitlines() == [
        "In [2] \"a = '***'\": a secret in the source is masked as ***. "
        "Put it back before running.",
        "In [5]: the source was not recorded.",
        "In [5]: running when the kernel died. It died of SIGKILL.",
        "Left out 1 that the kernel skipped after an error.",
    ]
    notebook = json.loads(Path("session-abc.ipynb").read_bytes())
    nbformat.validate(notebook)
    assert shown("session-abc.ipynb") == ["1", "", "2", "last wordsDeadKernelError"]
    assert [each["execution_count"] for each in notebook["cells"]] == [1, 2, 3, 5]
    assert [each["id"] == "b" for each in notebook["cells"]] == [False, False, True, False]
    assert cli_here("export", "abc", "-o", "session-abc.ipynb").returncode == 0


def test_a_cell_that_a_shutdown_cut_short_does_not_look_finished():
    session = Session().run("train()", "epoch 1\n", state=None)
    session.end("stopped", "It stopped 3 s into cell 1, because its server went away.")
    write_notebook("setup()", "train()")
    held, remarks = restore()
    assert held == ["", "epoch 1\nDeadKernelError"]
    assert 'In [1] "train()": not seen to finish. It stopped 3 s into this cell' in remarks
    assert "Nothing to restore" in restore()[1]


@pytest.mark.parametrize(
    ("in_file", "as_run"),
    [
        (["a", "a", "b"], ["a", "new", "b"]),
        (["a", None, "b"], ["a", "new", "b"]),
        (["a", "a", "b"], ["a", "a", "b"]),
        (["a", "a", "a"], ["a", "a", "a"]),
    ],
)
def test_cells_that_share_an_id_or_have_none_are_told_apart_by_their_sources(in_file, as_run):
    session = Session(name=here())
    for source, cell in zip("xyz", as_run, strict=True):
        session.run(source, source.upper(), cell=cell)
    write_notebook(*map(code, "xyz", in_file))
    cli_here("restore", "nb.ipynb", "--in-place")
    assert shown("nb.ipynb") == ["X", "Y", "Z"]


@pytest.mark.parametrize("frame", ["\r{:5}/9999 [==>]", "\b" * 16 + "\r{:5}/9999 [==>]"])
def test_a_bar_that_was_redrawn_comes_back_as_the_one_line_that_a_page_holds(frame):
    session = Session().run("fit", "Epoch 1\n", state=None)
    session.show("".join(map(frame.format, range(5000))))
    write_notebook("fit")
    assert restore()[0] == ["Epoch 1\n 4999/9999 [==>]"]
    session.show("".join(map(frame.format, range(5000, 10_000))))
    assert restore()[0] == ["Epoch 1\n 9999/9999 [==>]"]
    assert "Nothing to restore" in restore()[1]
    assert shown(cli_here("export", "abc").stdout.strip()) == ["Epoch 1\n 9999/9999 [==>]"]


def test_in_mid_run_queued_cells_are_called_queued_and_our_own_copy_is_replaced():
    sent = time.time()
    session = Session(kernel_id="k", created=sent - 1).run("a", "so far", cell="a", state=None)
    cells = {
        cell: CellReport(request, layout.hash_source(cell), "k", sent)
        for cell, request in (("a", "abc-1"), ("b", "abc-2"))
    }
    page_reports.save(page_reports.NotebookState(here(), ["k"], cells))
    write_notebook(code("a", "a"), code("b", "b"))
    assert 'In [ ] "b": queued, so it has no outputs yet.' in cli_here("restore", "nb.ipynb").stderr
    cli_here("export", "abc")
    session.send(events.Replied, state="ok")
    session.run("b", "done", cell="b")
    for command in (["restore", "nb.ipynb"], ["export", "abc"]):
        assert shown(cli_here(*command).stdout.strip()) == ["so far", "done"]


def test_a_remark_masks_the_first_line_by_which_it_names_a_cell():
    source = "%env HF_TOKEN=hf_" + "a1" * 17
    Session().run(source, "set")
    write_notebook(source)
    assert 'In [1] "%env HF_TOKEN=***": restored' in restore()[1]
