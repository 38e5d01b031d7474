"""What is left of a view when a program runs the notebook."""

import re
import subprocess
from pathlib import Path

import pytest
from nbformat import v4, write
from support import child_env
from support.jupyter import python_command

pytestmark = pytest.mark.slow

CELLS = [
    """import ipy_consolelog as cl, pathlib, time
ends = cl.submit("until [ -e go ]; do sleep 0.02; done; echo the $((6 * 7))nd line; exit 3")
goes_on = cl.submit("until [ -e go ]; do sleep 0.02; done; echo so far $((6 * 8)); sleep 600")
pathlib.Path("a.txt").touch()
ends""",
    "display(goes_on)",
    "%%capture captured\ndisplay(goes_on)",
    "assert len(captured.outputs) == 1 and not captured.stdout + captured.stderr",
    "cl.LogWidget(ends)",
    "%consolelog logs a.txt",
    "named = display(goes_on, display_id=True)\nnamed.update('mine' + ' now')",
    """pathlib.Path("go").touch()
pathlib.Path("a.txt").write_text(f"grown to {7 * 7}")
ends.wait()
while not goes_on.log.tail(): time.sleep(0.02)""",
]


def test_an_executed_export_has_each_views_outcome_or_its_lines_so_far_and_needs_no_network():
    write(v4.new_notebook(cells=list(map(v4.new_code_cell, CELLS))), "run.ipynb")
    command = python_command("from nbconvert.nbconvertapp import main; main()")
    command += ["--execute", "--to=html", "--template=basic", "run.ipynb"]
    done = subprocess.run(command, env=child_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    page = Path("run.html").read_text()
    ended, running, widget, file = re.findall(r"<pre><b>(.*?)</pre>", page, re.DOTALL)
    assert ended == widget
    assert ended.endswith("FAILED, exit code 3</b>\nthe 42nd line")
    assert re.search(r"RUNNING when last seen, .*</b>\nso far 48$", running)
    assert file.endswith("grown to 49")
    assert "mine now" in page
    assert "vnd.jupyter.widget-view" not in page
