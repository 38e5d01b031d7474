"""Folding, on a clock that the tests set."""

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipy_consolelog._store.terminal.fold import Screen, fold_line

UP, ERASE = "\x1b[A", "\x1b[2K"
PIECES = [
    *("a", "bc", " ", "é", "█", "\n", "\n", "\r", "\r\n", "\b", "\t", "\0", "\x9b", "\x07"),
    *(UP, ERASE, "\x1b[3A", "\x1b[B", "\x1b[2C", "\x1b[D", "\x1b[K", "\x1b[1K", "\x1b[J", "\x1b[H"),
    *("\x1b[31m", "\x1b[1;44m", "\x1b[38;5;9m", "\x1b[0m", "\x1b[?25l", "\x1b[?25h"),
    *("\x1b[?1049h", "\x1b[?1049l", "\x1b]0;title", "\x1b\\", "\x1b", "\x1b[", "\x1b(", "[", "9"),
    *("上", "\u0301", "\x1b7", "\x1b8", "\x1bM", "\x1b[L", "\x1b[M", "\x1b[2@", "\x1b[P", "\x1b[X"),
]
output = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map("".join)


def lines_of(blocks):
    return [line for block in blocks for line in block.text.split("\n")]


def fold(*chunks, seconds_apart=0.0, **options):
    screen, blocks = Screen(**options), []
    for index, chunk in enumerate(chunks):
        blocks += screen.release(index * seconds_apart)
        screen.feed(chunk, "out", index * seconds_apart)
    return lines_of(blocks + screen.finish())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n\nb", ["a", "", "b"]),
        ("a  \r\nb\r\r\n", ["a  ", "b"]),
        ("10%\r50%\r100%\n", ["100%"]),
        ("longer\rab\n", ["abnger"]),
        ("longer\r      \rab\n", ["ab"]),
        ("longer\r\x1b[Kab\n", ["ab"]),
        ("ab\b\bcd\b\b\b\be\n", ["ed"]),
        (f"a\nb\n{UP}{UP}A\nB\n", ["A", "B"]),
        ("a\tb\x00\x07\x1b]0;title\x07\x1b(B\x1b[?2004hc\n", ["a\tbc"]),
        ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\n", ["link"]),
        ("\x1b]never closed\nnext\n", ["never closed", "next"]),
        ("one\n\x1b[2J\x1b[Htwo\x1b[Hthree", ["one", "two", "three"]),
        ("a\x1b[999999999Bb\x1b[?u\x1b[>1u\x1b[2 Ac", ["abc"]),
        ("a\x1b[999999999Cb", ["a" + " " * 999 + "b"]),
    ],
)
def test_controls_are_applied_or_removed(text, expected):
    assert fold(text) == fold(*text) == expected


@settings(max_examples=1000)
@given(output, st.lists(st.integers(0, 200)), st.booleans(), st.booleans())
def test_the_result_is_the_same_however_input_is_cut(text, cuts, color, terminal):
    edges = [0, *sorted(cuts), len(text) + 200]
    chunks = [text[start:end] for start, end in pairwise(edges)]
    options = {"color": color, "terminal": terminal}
    assert fold(*chunks, **options) == fold(text, **options) == fold(*text, **options)


@given(output, st.booleans())
def test_no_control_but_colour_survives(text, color):
    for line in fold(*text, color=color, seconds_apart=0.01):
        plain = re.sub(r"\x1b\[[0-9;:]+m", "", line) if color else line
        assert not re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", plain)


@given(st.lists(st.text("abc ", max_size=5)), output)
def test_nothing_can_erase_or_repeat_a_line_that_has_been_released(lines, later):
    ordinary = "".join(f"{line}\n" for line in lines)
    assert fold(ordinary, later, seconds_apart=1) == lines + fold(later, line=len(lines))


def test_a_live_region_folds_however_slowly_it_is_redrawn():
    frames = [f"{UP * 2}first {n}\nsecond {n}\n" for n in range(1, 50)]
    logged = fold("first 0\nsecond 0\n", *frames, "done\n", seconds_apart=5)
    assert logged == ["first 0", "second 0", "first 49", "second 49", "done"]


def test_rows_that_are_redrawn_after_their_release_stay_apart():
    def docker(up, text):
        return f"\x1b[{up}A{ERASE}\r{text}\r\x1b[{up}B"

    frames = ["a 0\nb 0\nc 0\n", docker(3, "a 1"), docker(1, "c 1"), docker(3, "a 2"), "done\n"]
    assert fold(*frames, seconds_apart=5) == ["a 0", "b 0", "c 0", "a 2", "c 1", "done"]


def test_lines_leave_a_live_region_as_it_moves_down():
    screen = Screen()
    screen.feed(f"bar\nbar{UP}\r{ERASE}note\n{ERASE}bar 1\nbar 2", "out", 0)
    assert lines_of(screen.release(1)) == ["note"]
    assert lines_of(screen.unfinished()) == ["bar 1", "bar 2"]
    screen.feed("\nafter\n", "out", 2)
    assert lines_of(screen.release(3)) == ["bar 1", "bar 2", "after"]


def test_each_coloured_line_stands_alone():
    text = "\x1b[1m\x1b[31ma\nb\x1b[22mc\x1b[mD\n\x1b[32mxyz\r\x1b[39mX"
    assert fold(text, color=True) == [
        "\x1b[1;31ma\x1b[0m",
        "\x1b[1;31mb\x1b[0m\x1b[31mc\x1b[0mD",
        "X\x1b[32myz\x1b[0m",
    ]


def test_only_a_terminal_has_a_full_screen():
    text = "a\n\x1b[?1049hhidden\n\x1b[?1049lb\n"
    assert fold(text, terminal=True) == ["a", 'gap reason="full-screen program"', "b"]
    assert fold(text) == ["a", "hidden", "b"]


def test_one_line_folds_by_itself():
    assert fold_line("\x1b[31m1%\r99%", color=False) == "99%"


def redrawn(*frames):
    """As rich draws frames: it erases all the rows of one, from the bottom, and prints the next."""
    erasures = ["", *("\r" + ERASE + (UP + ERASE) * frame.count("\n") for frame in frames)]
    return "".join(erasure + frame for erasure, frame in zip(erasures, frames, strict=False))


@pytest.mark.parametrize(
    ("frames", "kept"),
    [
        (["a: 100%|██| 9/9 loss=1", "b:   0%|  | 0/9", "b:  50%|█ | 4/9"], [0, 2]),
        (["100%|██| 9/9", "100%|██| 9/9 loss=1", "  0%|  | 0/9"], [1, 2]),
        (["100%|██| 1.5k/1.5k", "  1%|  | 20.0/1.5k", "100%|██| 1.5k/1.5k"], [0, 2]),
        (["Epoch 9/9 ━━ 8/8", "Epoch 9/9 ━━ 1/8"], [0, 1]),
        (["Epoch 0 ━━ 8/--", "Epoch 1 ━━ 0/--"], [0, 1]),
        (["epoch 1/3 step 8/8", "epoch 2/3 step 1/8"], [0, 1]),
        (["[=====] 100.0% loss 1", "[     ] 0.5%"], [0, 1]),
        (["a ━━ 100% loss\n      0.5", "a ━━   0% loss\n      0.4"], [0, 1]),
        (["\x1b[32m━━\x1b[0m \x1b[35m100%\x1b[0m", "━━   0%"], [0, 1]),
        # None of these is a bar that reached its end and started again.
        ([" 90%|█ | 8/9", "  0%|  | 0/9"], [1]),
        (["100%|██| 2/2", " 20%|  | 2/10"], [1]),
        ([" 10%|  | 1/9 right=4/4", " 20%|  | 2/9 right=0/4"], [1]),
        (["step 1/9 accuracy 100%", "step 2/9 accuracy 3%"], [1]),
        (["CPU 100%", "CPU 40%"], [1]),
        (["on 2026/12/12", "on 2027/01/01"], [1]),
        (["100%|██| 9/9", "   ", "  0%|  | 0/9"], [2]),
        (["file 1 ━━ 100%\nfile 2 ━━  10%", "file 2 ━━  20%"], [1]),
        (["file 1 ━━  10%\nfile 2 ━━ 100%", "file 2 ━━ 100%\nfile 1 ━━  10%"], [1]),
    ],
)
def test_a_bar_leaves_its_final_state_when_it_starts_again(frames, kept):
    text = redrawn(*frames)
    expected = [line for index in kept for line in fold(frames[index])]
    assert fold(text) == fold(*text) == expected
    assert fold(*re.split("(?=\r)", text + "\n"), seconds_apart=0.01) == expected


def test_a_restarted_inner_bar_is_released_while_the_outer_one_stays_live():
    screen = Screen()
    screen.feed("before\nouter 0", "out", 0)
    for inner in ("100%|██| 9/9", "  0%|  | 0/9", " 10%|  | 1/9"):
        screen.feed(f"\n\r{inner}{UP}\router 1", "out", 0)
    assert lines_of(screen.release(1)) == ["before", "100%|██| 9/9"]
    assert lines_of(screen.finish()) == ["outer 1", " 10%|  | 1/9"]


def test_a_transient_display_that_ended_is_not_restarted_by_the_next():
    transient = "\x1b[?25l" + redrawn("a ━━   0%", "a ━━ 100%") + f"\n\x1b[?25h\r{UP}{ERASE}"
    assert fold(transient * 3, "done\n") == ["done"]


BAR_PIECES = [*("\r100%|█| 9/9", "\r  0%| | 0/9") * 3, "\n", UP, ERASE, "\r", "a", "\x1b[J"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(BAR_PIECES), max_size=25).map("".join))
def test_restarted_bars_are_the_same_however_input_is_cut(text):
    assert fold(*text) == fold(text)
