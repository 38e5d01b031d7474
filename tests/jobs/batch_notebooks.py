"""Notebooks for papermill and nbclient to run, and what their jobs must look like afterwards."""

import json
from pathlib import Path

import nbformat
import pytest
from support.cli import cli_here

import ipy_consolelog as cl

# Neither client has an option for IPC, and a parallel test can take a free TCP port first.
_PROVISIONER = """
import os, sys
from jupyter_client.provisioning import LocalProvisioner

class Provisioner(LocalProvisioner):
    async def pre_launch(self, **kwargs):
        if sys.platform == "linux":
            self.parent.cache_ports = False
            self.parent.transport, self.parent.ip = "ipc", "@batch-" + os.urandom(8).hex()
        return await super().pre_launch(**kwargs)
"""
# This is only for children, since jupyter_client would remember it for the rest of the tests.
ON_IPC = {"JUPYTER_DEFAULT_PROVISIONER_NAME": "ipc"}

PRINTS = """\
import os, sys, time
print("plain".upper())
print("warning".upper(), file=sys.stderr)
os.system("echo descriptor | tr a-z A-Z; echo complaint | tr a-z A-Z >&2");"""
PRINTED = ["PLAIN", "WARNING", "DESCRIPTOR", "COMPLAINT"]
WAITS = 'print("waiting".upper())\nwhile not os.path.exists("go"): time.sleep(0.02)'
# By outcome: the second cell, the job's status, and the start of its error.
OUTCOMES = {
    "good": ('print("last".upper())', "SUCCEEDED", ""),
    "failing": ('print("last".upper()); {}["lr"]', "FAILED", "KeyError: 'lr'"),
    "killed": (
        'print("last".upper()); os.kill(os.getpid(), 9)',
        "FAILED",
        "DeadKernelError: The kernel of killed.ipynb died",
    ),
}


@pytest.fixture
def ipc_kernels(tmp_path_factory, monkeypatch):
    """Clients that are given `ON_IPC` start their kernels on IPC."""
    folder = tmp_path_factory.mktemp("provisioner")
    (folder / "ipc_provisioner.py").write_text(_PROVISIONER)
    (info := folder / "ipc_provisioner-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: ipc_provisioner\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[jupyter_client.kernel_provisioners]\nipc = ipc_provisioner:Provisioner\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(folder))


def write_notebook(name, *sources):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "P", "language": "python"}
    nbformat.write(notebook, name)
    return name


def as_json(*arguments):
    return json.loads(cli_here(*arguments, "--json").stdout)


def submit(*command, env=None, **options):
    """Start a job with the environment of a real user."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTEST_CURRENT_TEST")  # It turns off ipykernel's descriptor watcher.
        return cl.submit(list(command), env=ON_IPC | (env or {}), **options)


def assert_printed_once(text, words):
    assert {word: text.count(f"{word}\n") for word in words} == dict.fromkeys(words, 1), text


def exported_text(run_id):
    """What each cell printed, in the notebook that `export` writes."""
    done = cli_here("export", run_id)
    assert done.returncode == 0, done.stderr
    cells = nbformat.read(done.stdout.strip(), 4).cells
    return ["".join(each.get("text", "") for each in cell.outputs) for cell in cells]


def assert_is_one_true_row(job, outcome):
    """The job has run `PRINTS`, and then the cell of that outcome."""
    _, status, error = OUTCOMES[outcome]
    assert job.wait(120).name == status
    notebook = f"{outcome}.ipynb"
    row = as_json("status", "--notebook", notebook)
    assert (row["id"], row["job"], row["incomplete"]) == (job.id, None, None)
    assert (row["error"] or "")[: len(error) or None] == error
    assert_printed_once(job.log.read(), [*PRINTED, "LAST"])
    assert exported_text(job.id)[-1] == "LAST\n"
    assert not list(Path().glob("console_*.log"))
    return row
