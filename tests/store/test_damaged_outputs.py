"""However a file of kept outputs is cut, changed or deleted, every reader says so."""

import os
from pathlib import Path

import pytest
from support.cli import cli_here
from support.notebooks import HandMadeSession, cells_of, shown, write_notebook

from ipy_consolelog._session import events
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._store.outputs.reading import read_cell_outputs


def cut_at_a_lines_end(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


DAMAGES = {
    "emptied": lambda path: os.truncate(path, 0),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "cut at a line's end": cut_at_a_lines_end,
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "deleted": Path.unlink,
}


@pytest.fixture
def session():
    """Its one cell has three segments, a bundle and a frame."""
    session = HandMadeSession(name=os.path.realpath("nb.ipynb"))
    session.run("train", {"image/png": "x" * 9000, "text/plain": "plot"}, state=None)
    session.show({"text/plain": "0%"}, display_id="bar")
    session.show(*["line\n" * 50_000] * 8, "the end\n")
    session.show({"text/plain": "100%"}, display_id="bar", request=None)
    session.send(events.Replied, state="ok")
    session.run("evaluate", "done\n")
    session.log.finish()
    write_notebook("train", "evaluate")
    return session


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "file", ["1/0.jsonl", "1/1.jsonl", "1/2.jsonl", "1/*.bundle", "1/*.frame", "index.jsonl"]
)
def test_restore_and_export_say_that_outputs_are_damaged(session, state_home, file, damage):
    (path,) = (state_home / "outputs" / "abc").glob(file)
    DAMAGES[damage](path)
    for command in (["restore", "nb.ipynb"], ["export", "abc"]):
        done = cli_here(*command)
        assert "damaged" in done.stderr
        assert file == "index.jsonl" or "damaged" in shown(done.stdout.strip())[0]


def test_intact_outputs_are_not_called_damaged_and_never_replaced_by_damaged(session, state_home):
    assert "damaged" not in cli_here("restore", "nb.ipynb", "--in-place").stderr
    whole = cells_of("nb.ipynb")
    for path in (state_home / "outputs" / "abc").glob("1/*.bundle"):
        DAMAGES["zeroed"](path)
    assert "damaged" in cli_here("restore", "nb.ipynb", "--in-place").stderr
    saved_early = write_notebook(
        whole[0] | {"outputs": whole[0]["outputs"][:1]}, path="early.ipynb"
    )
    assert "damaged" in cli_here("restore", "early.ipynb", "--in-place", "--from", "abc").stderr
    assert shown(saved_early) == ["plot"]
    cut_at_a_lines_end(state_home / "outputs" / "abc" / "1" / "2.jsonl")
    assert "damaged" in cli_here("restore", "nb.ipynb", "--in-place").stderr
    assert cells_of("nb.ipynb") == whole


def test_a_reader_that_goes_on_from_its_cursor_hears_of_damage_once(session, state_home):
    cut_at_a_lines_end(state_home / "outputs" / "abc" / "1" / "2.jsonl")
    execution = open_index(session.log.record).executions[0]
    first, cursor, _ = read_cell_outputs(execution)
    assert (first.is_damaged, read_cell_outputs(execution, cursor)[0].outputs) == (True, [])


def test_an_emptied_segment_is_noticed_without_a_manifest_too(session, state_home):
    (state_home / "outputs" / "abc" / "2" / "manifest").unlink()
    os.truncate(state_home / "outputs" / "abc" / "2" / "0.jsonl", 0)
    assert "damaged" in cli_here("restore", "nb.ipynb").stderr
