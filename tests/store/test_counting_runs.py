"""Counting takes runs of like lines at once, and must still agree with searching."""

import pytest
from support.handmade import HandMadeLog, find_all


@pytest.mark.parametrize(("text", "expected"), [("info", 324), ("00", 0), ("é 1", 321), ("1m", 0)])
@pytest.mark.parametrize("color", ["", "\x1b[31m"])
def test_lines_that_break_a_run_are_counted_as_any_others(text, expected, color, monkeypatch):
    monkeypatch.setattr("ipy_consolelog._store.queries.search._COUNT_BLOCK_BYTES", 4000)
    made, usual = HandMadeLog(), f"{color}at INFO é 1 info"
    for odd_one in [
        ("",),
        ("at WARN",),
        ("Info",),
        ("later at INFO",),
        (usual, "err"),
        (usual, "out", "~"),
        (usual, "log"),
        ("at INFO", "in"),
    ]:
        made.write("\n".join([usual] * 40))
        made.write(*odd_one)
    assert len(find_all(made.reader, text, limit=500)) == expected


def test_two_short_lines_are_not_taken_for_one_line_of_a_run():
    made, usual = HandMadeLog(), "INFO" + "x" * 80
    made.write("\n".join([usual] * 300 + ["INFO", "INFO" + "x" * 39] + [usual] * 300))
    with pytest.MonkeyPatch.context() as patch:  # A later block starts with a matching line.
        patch.setattr("ipy_consolelog._store.queries.search._COUNT_BLOCK_BYTES", 20_000)
        assert len(find_all(made.reader, "info", limit=500)) == 602
