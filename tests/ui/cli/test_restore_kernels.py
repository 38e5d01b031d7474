"""`restore` and `export` after real kernels: nbclient's, one that is killed, and in the magic."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import WINDOWS, child_env, processes_using, wait_until
from support.cli import cli, cli_here
from support.disks import Disks
from support.hosts import ON
from support.kernel import Kernel
from support.logs import records
from support.notebooks import HandMadeSession, code, joined, shown, write_notebook
from support.outputs import ended, run_cell, send_cell

pytestmark = pytest.mark.slow

PLAIN = [
    "import subprocess, sys\nfrom IPython.display import *",
    "print('out', flush=True); print('é 日本', file=sys.stderr, flush=True); print('more', end='')",
    "for n in range(5): print(f'\\r{n}/4', end='', flush=True)",
    "x = 1",
    "print(x); x",
    "x = 2",
    "print(x); x",
    "print(x); x",
    "",
    "print('before'); 1 / 0",
    "def broken(:",
    "HTML('<b>bold</b>\\n<script>1</script>')",
    "display({'image/png': b'png' * 3000}, raw=True, metadata={'image/png': {'width': 9}})",
    "JSON({'a': [1.5, None, 'é']})",
    "subprocess.run(['echo', 'child']); print('parent')",
    "!echo shell",
    "%%capture\nprint('hidden')",
]
REDRAWN = [
    "from IPython.display import *",
    "one = display('a', display_id=True); print('between'); one.update(HTML('b'))",
    "two = display('c', display_id=True); two.display('d')",
    "two.update('from a later cell'); print('updated')",
    "print('gone'); display(1); clear_output(); print('stays')",
    "for n in range(5): clear_output(wait=True); print(n); display(n)\nclear_output(wait=True)",
    "import ipywidgets\narea = ipywidgets.Output(); display(area)\n"
    "with area: print('inside'); clear_output(); display(2)\nprint('outside')",
    "import tqdm.auto\nfor _ in tqdm.auto.trange(3, desc='bar'): pass\nprint('done')",
]


def results(notebook):
    """The count and outputs of each cell that ran, with any form of the widget bar made alike."""
    ran = [cell for cell in notebook.cells if cell.get("execution_count")]
    found = [(cell.source, cell.execution_count, joined(cell.outputs)) for cell in ran]
    for output in (output for *_, outputs in found for output in outputs):
        if "text" in output:  # nbclient keeps every frame of a bar, and a page only the last.
            output["text"] = re.sub(r"(?m)^.*\r(?!\n)", "", output["text"]).replace("\r\n", "\n")
        if output.get("data", {}).get("text/plain", "").startswith("bar:"):
            output["data"] = "the bar"
        elif output.get("data", {}).get("text/plain") == "Output()":  # We write its contents.
            output["data"] = {"text/plain": "2"}
    return found


def read_valid(path):
    nbformat.validate(json.loads(Path(path).read_bytes()))
    return nbformat.read(path, 4)


@pytest.mark.parametrize(("sources", "minor"), [(PLAIN, 4), (REDRAWN, 5)], ids=["plain", "redrawn"])
def test_a_stripped_copy_and_an_export_get_what_nbclient_kept(sources, minor, monkeypatch):
    # With any kernel, nbclient never notices a reply that comes as it sends this widget's state.
    monkeypatch.setattr("nbclient.output_widget.OutputWidget.send", lambda *_, **__: None)
    cells = [code(each, f"c{n}" if minor == 5 else None) for n, each in enumerate(sources)]
    text = {"cell_type": "markdown", "metadata": {}, "source": sources[1]}
    os.mkdir("elsewhere")
    stripped = write_notebook(
        text | ({"id": "text"} if minor == 5 else {}), *cells, path="elsewhere/copy.ipynb"
    )
    client = NotebookClient(nbformat.read(stripped, 4), allow_errors=True, record_timing=False)
    # A free TCP port can be taken by a parallel test before the kernel binds it.
    client.km = client.create_kernel_manager()
    if not WINDOWS:
        client.km.transport, client.km.ip = "ipc", f"@nbclient-{os.urandom(8).hex()}"
    ran = client.execute(env=child_env(**ON), cleanup_kc=True)
    (record,) = records()

    done = cli("restore", str(stripped))
    assert done.stdout == f"{stripped.with_suffix('.restored.ipynb')}\n", done.stderr
    restored = read_valid(done.stdout.strip())
    assert results(restored) == results(ran)
    assert (restored.metadata, restored.nbformat_minor) == ({}, minor)
    assert minor == 4 or shown(done.stdout.strip())[-1].startswith("bar: 100%")
    exported = read_valid(cli_here("export", record["id"]).stdout.strip())
    assert results(exported) == results(ran)
    assert exported.metadata.language_info == ran.metadata.language_info

    nbformat.write(ran, "ran.ipynb")
    for whole in ("ran.ipynb", done.stdout.strip()):
        assert (
            cli_here("restore", whole).stderr
            == "Nothing to restore, so no file was written. No cell is missing an output.\n"
        )


def test_outputs_that_a_full_disk_refused_are_not_taken_for_a_run_cut_short(monkeypatch):
    sources = ["print('kept')", "print('refused')", "print('too')"]
    write_notebook(*sources)
    with Disks() as disks:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(disk := disks.new("disk")))
        with Kernel(**ON) as kernel:
            run_cell(kernel, sources[0])
            with disks.full(disk):
                kernel.run(sources[1])
                kernel.run(sources[2])
                kernel.manager.shutdown_kernel(now=True)
                wait_until(lambda: not processes_using(disk))
        said = cli_here("restore", "nb.ipynb", "--in-place").stderr
    assert re.match(r"The last outputs of session \w+ could not be kept \(No space left", said)
    assert "shut down" not in said
    assert shown("nb.ipynb")[0] == "kept\n"


def test_after_kill_9_and_a_restart_the_magic_restores_and_exports_its_own_session():
    sources = {
        "setup": "import os, signal; print(os.getpid())",
        "train": "display('plot'); print('last words', flush=True); signal.pause()",
        "quick": "print('just ended')",
        "magic": "%consolelog restore 'my run.ipynb' --in-place",
    }
    notebook = write_notebook(*map(code, sources.values(), sources), path="my run.ipynb")
    with Kernel(JPY_SESSION_NAME=str(notebook.absolute()), **ON) as kernel:
        run_cell(kernel, sources["setup"], "setup")
        training = send_cell(kernel.client, sources["train"], "train")
        kernel.wait_for("last words")
        os.kill(kernel.pid, signal.SIGKILL)
        ended(training)
        kernel.restart(now=True)
        # Loaded first, or the import would hide the store's lag.
        kernel.run("import sys; sys.modules['rfc3987_syntax'] = None; import nbformat")
        kernel.run("import ipy_consolelog as cl\n%load_ext ipy_consolelog\n%consolelog list")
        *_, magic = (send_cell(kernel.client, sources[n], n) for n in ("setup", "quick", "magic"))
        said = kernel.collect(magic).stdout
        assert shown(notebook) == [
            *(f"{kernel.pid}\n", "'plot'last words\nDeadKernelError", "just ended\n", "")
        ]
        assert re.search(r"In \[2\] .*: running when the kernel died\. It died.*\n", said)
        assert ("%consolelog" in said, said.splitlines()[-1]) == (False, "my run.ipynb")
        death = read_valid(notebook).cells[1].outputs[-1]
        assert (death.evalue.startswith("It died"), death.evalue in death.traceback[0]) == (
            True,
        ) * 2

        before = notebook.read_bytes()
        assert "Nothing to restore" in kernel.run(sources["magic"]).stdout
        assert notebook.read_bytes() == before

        kernel.send("print('the very last')")
        kernel.run("%consolelog export {cl.current().id} -o mine.ipynb")
        assert shown("mine.ipynb")[-1] == "the very last\n"
        assert "is a folder" in kernel.run("%consolelog restore .", may_fail=True).stderr


def test_an_export_names_the_kernel_of_its_python_and_papermill_runs_it():
    with Kernel(**ON) as kernel:
        run_cell(kernel, "print(6 * 7)")
    (record,) = records()
    exported = cli("export", record["id"]).stdout.strip()
    assert read_valid(exported).metadata.kernelspec.name == "python3"
    papermill = [sys.executable, "-m", "papermill", exported, "again.ipynb"]
    subprocess.run(papermill, env=child_env(), check=True, capture_output=True)
    assert shown("again.ipynb") == ["42\n"]

    spec = Path("jupyter", "kernels", "torch", "kernel.json")
    spec.parent.mkdir(parents=True)
    argv = ["/opt/torch/bin/python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Torch", "language": "python"}))
    HandMadeSession("other", python="/opt/torch/bin/python3").run("1")
    exported = cli("export", "other", JUPYTER_PATH=os.path.abspath("jupyter")).stdout.strip()
    assert read_valid(exported).metadata.kernelspec.display_name == "Torch"
