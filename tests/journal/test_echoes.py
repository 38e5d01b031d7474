"""The rules for a job that runs a notebook: which lines are echoes, and whose error counts."""

import pytest

from ipy_consolelog._journal.echoes import EchoFilter
from ipy_consolelog._journal.last_error import LastError
from ipy_consolelog._session.capture.batch_kernels import notebooks_in

START, END = "Executing Cell 1" + "-" * 39, "Ending Cell 1" + "-" * 42
BAR = "Executing:  50%|█████     | 1/2 [00:00<00:00,  1.39cell/s]"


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
            assert echoes.is_echo(text, is_kernel_running=True) is not expected, text
        else:
            new = echoes.new_kernel_lines([text], via_descriptors=source == "descriptor")
            assert new == [text] * expected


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


@pytest.mark.parametrize(
    ("command", "notebooks"),
    [
        ("python /bin/papermill in.ipynb out.ipynb", ["in.ipynb"]),
        ("python -m papermill -p base b.ipynb -k python3 in.ipynb out.ipynb", ["in.ipynb"]),
        ("python /bin/papermill - out.ipynb", ["-"]),
        ("python /bin/jupyter-execute --output=o.ipynb a.ipynb b.ipynb", ["a.ipynb", "b.ipynb"]),
        ("python -m nbconvert --execute --output o.ipynb a.ipynb", ["a.ipynb"]),
        ("python mine.py a.ipynb", []),
    ],
)
def test_a_clients_command_line_names_its_notebooks(command, notebooks):
    assert notebooks_in(command.split()) == notebooks
