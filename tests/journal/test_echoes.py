"""The rules for a job that runs a notebook: which lines are echoes, and whose error counts."""

import pytest

from ipy_consolelog._journal.echoes import EchoFilter
from ipy_consolelog._journal.last_error import LastError

START, END = "Executing Cell 1" + "-" * 39, "Ending Cell 1" + "-" * 42
BAR = "Executing:  50%|█████     | 1/2 [00:00<00:00,  1.39cell/s]"
READY = "Executing notebook with kernel: python3"
LIKE_ECHOES = ["epoch 1", "", "100%|██████████| 5/5 [00:00<00:00,  9.70it/s]"]


# Each step is a line's source, its text, and whether the job's log gets it.
@pytest.mark.parametrize(
    "steps",
    [
        [("print", "done", True), ("job", "done", True)],
        [("job", "done", True), ("print", "done", True)],
        [("descriptor", "a", True), ("job", "a", False), ("job", "a", True)],
        [("job", "a", True), ("descriptor", "a", False), ("descriptor", "a", True)],
        [("descriptor", "a", True), ("job", BAR + "a", False), ("job", BAR, True)],
        [("print", "a", True), ("job", START, True), ("job", "a", False), ("job", "", False)],
        [("print", "a", True), ("job", START, True), ("job", END, True), ("job", "a", True)],
        [("job", START, True), ("job", "a", True), ("print", "a", False), ("print", "a", True)],
        [("print", "a", True), ("job", START, True), ("job", "Kernel died", True)],
        [("print", "step 1 of 2", True), ("job", START, True), ("job", "step 1", False)],
        [("unfinished", "step 9", None), ("job", START, True), ("job", "step 10", False)],
        [("print", "a", True), ("job", f"INFO:{START}", True), ("job", "INFO:a", False)],
        [("print", "a", True), ("job", "----- stdout -----", True), ("job", "a", True)],
    ],
)
def test_only_an_echo_is_left_out(steps):
    echoes = EchoFilter()
    for source, text, expected in steps:
        if source == "unfinished":
            echoes.note_unfinished([text])
        elif source == "job":
            assert echoes.is_echo(text, "err", is_kernel_running=True) is not expected, text
        else:
            new = echoes.new_kernel_lines([text], via_descriptors=source == "descriptor")
            assert new == [text] * expected


@pytest.fixture
def in_a_cell():
    """papermill is in a cell of a recorded kernel, which has printed "epoch 1"."""
    echoes = EchoFilter()
    echoes.note_new_kernel()
    echoes.new_kernel_lines(["epoch 1"], via_descriptors=False)
    assert kept(echoes, [READY, START, *LIKE_ECHOES]) == [READY, START]
    return echoes


def kept(echoes, lines, stream="err"):
    return [line for line in lines if not echoes.is_echo(line, stream, is_kernel_running=False)]


def test_a_stream_that_papermill_does_not_log_to_keeps_every_line(in_a_cell):
    assert kept(in_a_cell, LIKE_ECHOES, "out") == LIKE_ECHOES


def test_a_later_notebook_whose_kernel_is_not_recorded_keeps_every_line(in_a_cell):
    report = ["nbclient.exceptions.CellExecutionError: ", "----- stdout -----", "epoch 1"]
    lines = [END, READY, START, *LIKE_ECHOES, END, *report]
    assert kept(in_a_cell, lines) == lines
    in_a_cell.note_new_kernel()
    assert kept(in_a_cell, [READY, START, *LIKE_ECHOES]) == [READY, START]


def test_a_program_that_follows_a_killed_papermill_keeps_every_line(in_a_cell):
    in_a_cell.note_dead_kernel()
    assert kept(in_a_cell, ["<Figure size 640x480>", "epoch 1"]) == ["<Figure size 640x480>"]
    assert kept(in_a_cell, ["Killed", *LIKE_ECHOES]) == ["Killed", *LIKE_ECHOES]


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("KeyError    Traceback (most recent call last)\nCell In[2]\n\nKeyError: 1", "KeyError: 1"),
        (
            "KeyError  Traceback (most recent call last)\nKeyError: 1\n\nDuring handling\n"
            "Mine  Traceback (most recent call last)\n\nMine: bad\nHint: more",
            "Mine: bad",
        ),
        ("  Cell In[1], line 1\n    1 +\nSyntaxError: invalid", "SyntaxError: invalid"),
        ("Error in eval(expr): from R", "papermill.exceptions.PapermillExecutionError:"),
        ("Mine  Traceback (most recent call last)\nMine: bad\n" + "went on\n" * 50, None),
    ],
)
def test_a_report_of_a_failed_cell_gives_the_cells_own_error(message, error):
    last = LastError()
    report = (
        'Traceback (most recent call last):\n  File "a.py", line 1, in main\n'
        f"papermill.exceptions.PapermillExecutionError: \n{'-' * 75}\n{message}\n"
    )
    last.feed("err", report.encode())
    assert last.find() == error
