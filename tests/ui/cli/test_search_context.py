"""`search -C`: the lines around each match."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from support.cli import cli_here
from support.handmade import HandMadeLog

from ipy_consolelog._store.queries import search


@pytest.mark.parametrize("context", [0, 1, 3, 40])
def test_it_gives_the_lines_and_groups_that_grep_does(context, monkeypatch):
    monkeypatch.setattr(search, "_COUNT_BLOCK_BYTES", 300)
    chance = random.Random(context)
    lines = [f"{'hit' if chance.random() < 0.04 else 'line'} {number}" for number in range(600)]
    made = HandMadeLog(max_bytes=2000)
    for line in lines:
        made.write(line)
        if chance.random() < 0.1:
            made.write("hit 50%", "err", "~")
    Path("plain").write_text("".join(f"{line}\n" for line in lines))
    grep = subprocess.check_output(["grep", f"-C{context}", "hit", "plain"], text=True).splitlines()
    printed = cli_here("search", "-C", str(context), "hit").stdout.splitlines()
    assert [line.rpartition("  ")[2] for line in printed] == grep
    assert all(line.startswith("abc- ") == ("line" in line) for line in printed)


def test_json_tells_matches_from_context_and_each_line_has_its_own_cell():
    made = HandMadeLog(runner="kernel")
    for n, output in enumerate(["far", "near", "loss nan"], 1):
        made.write(f"cell n={n} state=running", "log")
        made.write(output)
        made.write(f"cell n={n} state=ok", "log")
    made.write("died", "log")
    found = json.loads(cli_here("search", "nan", "-C", "1", "--json").stdout)
    assert [(e["text"], e["cell"], e["match"], e["starts_group"]) for e in found] == [
        ("near", 2, False, True),
        ("loss nan", 3, True, False),
        ("[consolelog: died]", None, False, False),
    ]
    (alone,) = json.loads(cli_here("search", "nan", "--json").stdout)
    assert " ".join(alone) == "id name cell kind time text cursor"
    assert cli_here("search", "nan", "-C", "1", "-l").stdout == "abc\n"


def test_lines_beside_a_deleted_part_are_not_passed_off_as_neighbours():
    made = HandMadeLog(max_bytes=300)
    for number in range(20):
        made.write(f"line {number}.")
    Path(made.reader.files()[1]).unlink()
    lines = cli_here("logs", "abc").stdout.splitlines()
    gap = next(index for index, line in enumerate(lines) if "deleted" in line)
    for index in (gap - 1, gap + 1):
        found = json.loads(cli_here("search", lines[index], "-C", "2", "--json").stdout)
        assert [each["text"] for each in found] == lines[index - 2 : index + 3]
