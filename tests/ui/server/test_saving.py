"""What a notebook's file gets of its views when the server or the CLI saves it."""

import json
from pathlib import Path

import pytest
from support.cli import cli_here
from support.handmade import HandMadeLog
from support.jupyter import JUPYTEXT_PYTHON, Server
from support.notebooks import HandMadeSession, shown

from ipy_consolelog import Status
from ipy_consolelog._store.outputs.layout import sum_of_output
from ipy_consolelog._ui.ipython.display import MIME_TYPE

pytestmark = pytest.mark.slow

RELEASED_NOTEBOOK = Path(__file__).parents[1] / "released/live-view.ipynb"


def released_view(**named):
    (cell,) = json.loads(RELEASED_NOTEBOOK.read_text())["cells"]
    cell["outputs"][0]["data"][MIME_TYPE] = named
    return cell["outputs"][0]


def save(server, *outputs):
    content = json.loads(RELEASED_NOTEBOOK.read_text())
    content["cells"][0]["outputs"] = outputs
    model = {"type": "notebook", "content": content}
    server.http.put("api/contents/saved.ipynb", json=model).raise_for_status()
    return server.http.get("api/contents/saved.ipynb").json()["content"]["cells"][0]["outputs"]


def test_a_view_is_saved_with_its_lines_so_far_then_its_outcome_and_keeps_that(server):
    made = HandMadeLog(type="job", name="train")
    made.write("epoch <1>")
    displayed = released_view(id="abc", path=f"/since/renamed/{made.path.name}")
    (running,) = save(server, displayed)
    assert running["data"]["text/plain"].startswith("Job abc (train): RUNNING when saved, 20")
    assert "epoch &lt;1&gt;" in running["data"]["text/html"]

    made.write("epoch 2")
    made.finish(Status.FAILED, exit_code=1, error="ValueError: bad input")
    (ended,) = save(server, running)
    assert ended["data"]["text/plain"].startswith(
        "Job abc (train): FAILED, exit code 1\nValueError: bad input\nepoch <1>\nepoch 2\n"
    )
    assert sum_of_output(ended) == sum_of_output(displayed)  # So restoring takes it for the same.

    made.path.unlink()
    assert save(server, ended) == [ended]


def test_a_view_is_brought_up_to_date_where_jupytext_has_replaced_the_contents_manager(
    tmp_path, monkeypatch
):
    with Server(tmp_path, app="jupyter_server", python=JUPYTEXT_PYTHON) as server:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))
        made = HandMadeLog(type="job", name="train")
        (saved,) = save(server, released_view(id="abc", path=str(made.path)))
    assert saved["data"]["text/plain"].startswith("Job abc (train): RUNNING when saved")


def test_an_exported_session_has_the_outcome_of_a_job_that_it_displayed():
    job = HandMadeLog("job", type="job")
    view = {MIME_TYPE: {"id": "job", "path": str(job.path)}, "text/plain": "RUNNING when displayed"}
    HandMadeSession().run("job", view)
    job.write("the last line")
    job.finish(exit_code=0)
    assert cli_here("export", "abc", "-o", "made.ipynb").returncode == 0
    assert shown("made.ipynb")[0].startswith("Job job: SUCCEEDED, exit code 0\nthe last line\n")


def test_a_notebook_cannot_name_a_file_or_another_runs_log(server):
    HandMadeLog().write("private")
    other = Path("other.txt").absolute()
    other.write_text("private\n")
    views = [
        released_view(id=log_id, path=path)
        for log_id in (None, "abc", "unknown", "../abc")
        for path in (str(other), None)
    ]
    for output in save(server, *views):
        assert "saved words" in output["data"]["text/html"]
        assert "private" not in json.dumps(output)
