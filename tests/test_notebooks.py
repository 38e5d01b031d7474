"""The example notebooks run, and do what their text says."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import child_env
from support.jupyter import CHECKOUT, python_command

import ipy_consolelog as cl
from ipy_consolelog._ui.ipython.display import MIME_TYPE

pytestmark = pytest.mark.slow

NOTEBOOKS = CHECKOUT / "notebooks"


def execute(name, edit=("", ""), **env):
    """Every output of the notebook, run in a copy of its folder."""
    shutil.copy(NOTEBOOKS / "train.py", ".")
    Path(name).write_text((NOTEBOOKS / name).read_text().replace(*edit))
    code = "from nbclient.cli import main; main()"
    command = [*python_command(code), "--inplace", name]
    done = subprocess.run(command, env=child_env(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return outputs_in(Path(name))


def outputs_in(path):
    cells = json.loads(path.read_text())["cells"]
    return [each for cell in cells for each in cell.get("outputs", [])]


def printed(outputs):
    return "".join(line for each in outputs for line in each.get("text", []))


def viewed_jobs(outputs):
    views = (each.get("data", {}).get(MIME_TYPE) for each in outputs)
    return [cl.get_job(view["id"]) for view in views if view and "id" in view]


def test_every_notebook_is_tested_and_saved_without_outputs():
    paths = sorted(NOTEBOOKS.glob("*.ipynb"))
    assert [path.stem for path in paths] == ["coming-back", "jobs", "quickstart"]
    assert not any(map(outputs_in, paths))


@pytest.mark.parametrize("switch", ["0", "1"])
def test_quickstart(switch):
    (job,) = viewed_jobs(
        execute("quickstart.ipynb", ("epochs=20", "epochs=0"), IPY_CONSOLELOG_TO_FILE=switch)
    )
    assert "Loaded" in next(line.text for line in job.log.follow() if line.kind == "out")
    (session,) = (log for log in cl.list_logs() if log != job.log)
    assert session.read().count("even a subprocess") == 1


def test_coming_back():
    outputs = execute("coming-back.ipynb", edit=("EPOCHS = 12", "EPOCHS = 2"))
    assert printed(outputs).count("epoch  2  loss") == 2  # Once printed, once from the log.
    assert sum("image/png" in each.get("data", ()) for each in outputs) == 1
    assert "The best loss was" in printed(outputs)


def test_jobs():
    outputs = execute("jobs.ipynb")
    assert "SUCCEEDED with exit code 0" in printed(outputs)
    assert "STOPPED" in printed(outputs)
    texts = ("".join(each.get("data", {}).get("text/plain", "")) for each in outputs)
    assert sum(text.startswith("3 jobs: 1 stopped, 2 succeeded\n") for text in texts) == 1
    assert [job.wait(60) for job in viewed_jobs(outputs)] == ["SUCCEEDED", "FAILED"]
