"""A notebook is known by its path, through renames, and never by its bare name."""

import json
import os
import shutil
import signal
import uuid
from pathlib import Path

import pytest
from jupyter_client import BlockingKernelClient
from support import wait_until
from support.cli import cli_here
from support.handmade import HandMadeLog
from support.hosts import ON
from support.jupyter import Server
from support.kernel import Kernel

import ipy_consolelog as cl
from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import liveness
from ipy_consolelog._ui.cli.table import table

LOGS = "consolelog/api/v1/logs"


def listed(server, **parameters):
    answer = server.http.get(LOGS, params=parameters).raise_for_status().json()
    return {log["id"]: log["notebook"] for log in answer["logs"]}


def from_cli():
    return [log["notebook"] for log in json.loads(cli_here("list", "--json").stdout)]


def rename(server, old, new):
    server.http.patch(f"api/contents/{old}", json={"path": new}).raise_for_status()
    wait_for_the_listener(server)


def wait_for_the_listener(server):
    """Notes are taken on the thread that follows renames, and so after them."""
    nothing = {"path": "", "kernel": None, "reports": []}
    server.http.post("consolelog/api/v1/notebook/notes", json=nothing).raise_for_status()


def create(server, path):
    (server.root / path).parent.mkdir(parents=True, exist_ok=True)
    (server.root / path).write_text("{}")
    return server.root / path


class Session:
    """A notebook's kernel, started by the server, with no page."""

    def __init__(self, server, path):
        body = {"path": path, "name": os.path.basename(path), "type": "notebook", "kernel": {}}
        started = server.http.post("api/sessions", json=body).raise_for_status().json()
        self._file = server.home / f"runtime/kernel-{started['kernel']['id']}.json"

    def run(self, code):
        client = BlockingKernelClient(connection_file=str(self._file))
        client.load_connection_file()
        client.start_channels(hb=False)  # A slow start would pass for a death.
        messages = []
        try:
            client.wait_for_ready(90)
            client.execute_interactive(code, output_hook=messages.append, timeout=90)
        finally:
            client.stop_channels()
        return "".join(each["content"].get("text", "") for each in messages)


@pytest.mark.slow
def test_notes_from_before_a_users_first_recording_are_kept_at_a_save_and_at_exit(
    tmp_path, monkeypatch
):
    with Server(tmp_path, app="jupyter_server") as server:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))

        def note_then_record(path):
            body = {"path": path, "kernel": None, "reports": [{"cell": "a", "state": "cleared"}]}
            server.http.post("consolelog/api/v1/notebook/notes", json=body).raise_for_status()
            server.state.mkdir()

        note_then_record("saved.ipynb")
        file = {"type": "file", "format": "text", "content": "{}"}
        server.http.put("api/contents/saved.ipynb", json=file).raise_for_status()
        wait_until(lambda: page_reports.load(str(server.root / "saved.ipynb")).cells)

        wait_for_the_listener(server)
        shutil.rmtree(server.state)
        note_then_record("left.ipynb")
        server.process.terminate()
        server.process.wait()
        assert page_reports.load(str(server.root / "left.ipynb")).cells


@pytest.mark.slow
def test_renames_before_during_and_after_a_users_first_recording(tmp_path, monkeypatch):
    with Server(tmp_path, app="jupyter_server") as server:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))
        create(server, "a/Untitled.ipynb")
        session = Session(server, "a/Untitled.ipynb")
        rename(server, "a/Untitled.ipynb", "a/draft.ipynb")
        rename(server, "a/draft.ipynb", "a/bert.ipynb")
        assert not server.state.exists()
        session.run("%consolelog on\nprint('trained')")
        wait_until(lambda: from_cli() == [str(server.root / "a/bert.ipynb")])

        rename(server, "a/bert.ipynb", "a/gpt.ipynb")
        (record,) = listing.load_all()
        assert listed(server, name="GPT") == {record.id: str(server.root / "a/gpt.ipynb")}
        os.kill(record.pid, signal.SIGKILL)
        wait_until(lambda: liveness.load(record.id).death)

        rename(server, "a", "b")
        now = str(server.root / "b/gpt.ipynb")
        assert server.http.get(f"{LOGS}/{record.id}/lines").json()["log"]["notebook"] == now
        assert now in cli_here("list").stdout
        assert now in cli_here("status", record.id).stdout
        assert "trained" in cl.open_log(record.id).read()

        create(server, "a/Untitled.ipynb")
        server.http.delete(f"api/sessions/{server.http.get('api/sessions').json()[0]['id']}")
        assert "died" not in Session(server, "a/Untitled.ipynb").run("%consolelog")
        assert "previous kernel died" in Session(server, "b/gpt.ipynb").run("%consolelog")


def test_a_running_notebook_is_followed_when_its_folder_is_moved_without_the_server(monkeypatch):
    before, after = Path("before").resolve(), Path("after").resolve()
    before.mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(before)
        kernel = Kernel(JPY_SESSION_NAME=str(before / "train.ipynb"), **ON)
    with kernel:
        kernel.run("print('one')")
        wait_until(lambda: list(before.glob("*.log")))
        before.rename(after)
        kernel.run("print('two')")
        wait_until(lambda: from_cli() == [str(after / "train.ipynb")])


@pytest.fixture
def folder(server):
    return uuid.uuid4().hex


def ran(log_id, name, **fields):
    """As the released version left it: a record, and no page's notes."""
    fields = {"runner": "kernel", "kernel_id": uuid.uuid4().hex, "name": str(name), **fields}
    made = HandMadeLog(log_id, **fields)
    made.finish()
    return made


def test_only_that_notebooks_runs_go_with_it(server, folder):
    here = server.root / folder
    ran("mine", create(server, f"{folder}/a/train.ipynb"))
    ran("namesake", create(server, f"{folder}/ab/train.ipynb"))
    (here / "link").symlink_to("a")
    ran("linked", here / "link/train.ipynb")
    ran("papermill", here / "a/train.ipynb", kernel_id=None)
    ran("console", here / "a/Console 1")
    ran("bare", "train.ipynb")
    rename(server, f"{folder}/a", f"{folder}/c")
    ran("successor", create(server, f"{folder}/a/train.ipynb"))
    assert listed(server) == {
        **dict.fromkeys(["mine", "linked"], str(here / "c/train.ipynb")),
        "namesake": str(here / "ab/train.ipynb"),
        "successor": str(here / "a/train.ipynb"),
        **dict.fromkeys(["papermill", "console", "bare"]),
    }
    assert listed(server, notebook=f"{folder}/c/train.ipynb").keys() == {"mine", "linked"}

    server.http.delete(f"api/contents/{folder}/a/train.ipynb").raise_for_status()
    wait_for_the_listener(server)
    assert listed(server)["successor"] is None
    assert listed(server, notebook=f"{folder}/a/train.ipynb") == {}


def test_a_relative_name_counts_only_for_the_notebook_beside_its_log(server, folder, monkeypatch):
    notebook = create(server, f"{folder}/train.ipynb")
    monkeypatch.chdir(notebook.parent)
    ran("abc", f"{folder}/train.ipynb")
    assert from_cli() == [str(notebook)]
    rename(server, f"{folder}/train.ipynb", f"{folder}/bert.ipynb")
    assert from_cli() == [str(notebook.with_name("bert.ipynb"))]


def test_the_filter_searches_past_the_limit(server):
    ran("oldest", "/home/ada/Straße.ipynb", created=1)
    for number in range(3):
        ran(f"newer{number}", "/home/ada/other.ipynb")
    for text in ("STRASSE", "ada/str", "oldes"):
        assert list(listed(server, name=text, limit=2)) == ["oldest"]
    assert server.http.get(LOGS, params={"name": "other", "limit": 2}).json()["total"] == 3
    assert listed(server, name=".*") == {}


def test_a_narrow_table_keeps_the_end_of_a_notebooks_path():
    record = ran("abc", f"/{'long/' * 30}projA/train.ipynb").record
    row = table([record], 80).splitlines()[1]
    assert len(row) <= 80
    assert row.endswith("/long/projA/train.ipynb")
