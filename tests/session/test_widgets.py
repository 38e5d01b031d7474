"""What is kept of a real kernel's widgets, as `export` and `restore` then write it."""

import os
import signal
from pathlib import Path

import nbformat
import pytest
from support import WINDOWS, wait_until
from support.cli import cli_here
from support.hosts import ON
from support.kernel import Kernel
from support.logs import records
from support.notebooks import code, shown, write_notebook
from support.outputs import ended, run_cell, send_cell

from ipy_consolelog._notebooks.comparing import Comparison

pytestmark = pytest.mark.slow

TOKEN = "hf_" + "a1" * 17
IMPORTS = "import os, threading, time, ipywidgets as w\nfrom IPython.display import *"
OUTPUT = "out = w.Output(); display(out)\n"
# Each row is a cell, and the text of each static output that stands for it.
TABLE = [
    (OUTPUT + "with out: print('in')\nprint('after', end='')", ["in\nafter"]),
    ("print('before', end='')\n" + OUTPUT + "with out: print('in')", ["before\nin\n"]),
    (OUTPUT + "with out: 1 / 0\n2", ["ZeroDivisionError", "2"]),
    (OUTPUT + "for n in range(50):\n with out: clear_output(wait=True); display(n)", ["49"]),
    (OUTPUT + "with out: print('gone')\nout.clear_output()", []),
    (OUTPUT + "with out: print('stays')\nout.clear_output(wait=True)", ["stays\n"]),
    (OUTPUT + "with out: clear_output(wait=True)", []),
    (OUTPUT + "with out: print(end='', flush=True)\nout.append_stdout('')", []),
    ("out = w.Output()\nwith out: print('early')\nout", ["early\n"]),
    ("with w.Output(): print('never shown')", []),
    (OUTPUT + "with out: print('closed')\nout.close()", []),
    (OUTPUT + "with out: display(out); print('once')", ["once\n"]),
    (
        OUTPUT + "inner = w.Output()\nwith out:\n display(1, inner)\n with inner: display(2)\n"
        " display(3)",
        ["1", "2", "3"],
    ),
    (
        OUTPUT + "thread = threading.Thread(target=out.append_stdout, args=['a\\n'])\n"
        "thread.start(); thread.join(); out.append_stderr('b\\n'); out.append_display_data(3)",
        ["a\n", "b\n", "3"],
    ),
    (
        OUTPUT + "for n in range(4):\n"
        " out.outputs = (dict(output_type='stream', name='stdout', text=str(n)), *out.outputs)",
        ["3210"],
    ),
    (
        OUTPUT + "with out: print('new')\n"  # A page's late copy changes nothing.
        "out.set_state({'outputs': [{'output_type': 'stream', 'name': 'stdout', 'text': 'old'}]})",
        ["new\n"],
    ),
    (
        "@w.interact(x=(0, 9), by=['a', 'b'])\ndef f(x=3, by='b'): print(x)",
        ["x: 3", "by: b", "3\n"],
    ),
    ("html = w.HTML('<b>old</b>'); display(html); html.value = '<i>new</i>' * 999", ["new" * 999]),
    (
        "b = w.IntProgress(max=4); display(w.VBox([w.HBox([w.Label('go'), b])])); b.value = 2",
        ["go|█████     |"],
    ),
    (
        "no = w.Label('no', layout={'display': 'none'})\n"
        "w.Tab([w.Button(description='Go'), w.HBox([no, w.Checkbox(True)])], titles=['A', 'B'])",
        ["A", "[Go]", "B", "True"],
    ),
    (
        "import rich.progress as p\ncolumn = p.MofNCompleteColumn()\n"
        "with p.Progress(column) as bars: list(bars.track(range(3)))",
        ["\x1b[32m3/3\x1b[0m\n", ""],
    ),
    ("image = w.Image(value=b'old'); display(image); image.value = b'new'", ["Image"]),
    (
        "secret = w.Password('first-' + 'word'); display(secret)\n"
        "secret.value = 'second-' + 'word'\n"
        "secret.set_state({'value': 'typed-' + 'word'}); secret.send_state()",
        ["(a password, which is not kept)"],
    ),
    (
        f"a = {TOKEN[:9]!r} + {TOKEN[9:]!r}; b = os.environ['MY_PASSWORD']\n{OUTPUT}"
        "with out: print(a)\nout.append_stdout(b)\n"
        "display(w.Text(a), w.HTML(f'<b>{a}</b> {b}'), w.Dropdown(options=[a]))",
        ["***\n***", "***", "*** ***", "***"],
    ),
]


@pytest.fixture
def kernel():
    with Kernel(MY_PASSWORD="open-sesame-42", **ON) as kernel:
        run_cell(kernel, IMPORTS)
        yield kernel


def text_of(output):
    return output.get("text") or output.get("ename") or output["data"]["text/plain"]


def test_export_gives_each_widget_as_static_outputs_and_no_secret_is_kept(kernel, state_home):
    for source, _ in TABLE:
        run_cell(kernel, source)
    exported = nbformat.read(cli_here("export", records()[0]["id"]).stdout.strip(), 4)
    nbformat.validate(exported)
    cells = exported.cells[1:]
    for cell, (source, expected) in zip(cells, TABLE, strict=True):
        texts = [text_of(each) for each in cell.outputs]
        assert texts[: len(expected) if "interact" in source else None] == expected, source
    data = [each.get("data", {}) for cell in cells for each in cell.outputs]
    assert {"text/html": "<i>new</i>" * 999, "text/plain": "new" * 999} in data
    assert {"image/png": "bmV3", "text/plain": "Image"} in data
    assert "widget-view" not in str(exported)
    assert "widgets" not in exported.metadata
    files = (each for each in (state_home / "outputs").rglob("*") if each.is_file())
    stored = "".join(each.read_text() for each in files)
    for secret in (TOKEN, "open-sesame-42", "first-word", "second-word", "typed-word"):
        assert secret not in stored


@pytest.mark.skipif(WINDOWS, reason="No guard restarts a recorder there.")
def test_restore_follows_an_earlier_cells_widgets_even_through_a_new_recorder(kernel):
    first = OUTPUT + "label = w.Label(); label"
    loop = """for n in range(3):
    with out: clear_output(); print("epoch", n); display(n)
    label.value = f"at {n}"
    while not os.path.exists(f"go{n}"): time.sleep(0.01)"""
    shows = run_cell(kernel, first)
    request = send_cell(kernel.client, loop)
    write_notebook(code(first), code(loop))
    for n in range(3):
        expected = [f"epoch {n}\n", str(n), f"at {n}"]
        wait_until(
            lambda expected=expected: (
                list(map(text_of, Comparison(shows, [], 1).merged())) == expected
            ),
            what=f"epoch {n} to be kept",
        )
        cli_here("restore", "nb.ipynb", "--in-place")
        assert shown("nb.ipynb")[0] == "".join(expected)
        if n == 1:
            os.kill(records()[0]["recorder_pid"], signal.SIGKILL)
            kernel.wait_for("has been restarted")  # The widget must not capture this warning.
        Path(f"go{n}").touch()
    ended(request)


def test_appended_text_is_not_repeated_as_the_kernels_last_words(kernel):
    code = OUTPUT + "out.append_stdout('once\\n'); print('last words'); os.kill(os.getpid(), 9)"
    execution = ended(send_cell(kernel.client, code))
    text = "".join(map(text_of, Comparison(execution, [], 1).merged()))
    assert text == "once\nlast words\n"
