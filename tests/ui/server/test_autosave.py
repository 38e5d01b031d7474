"""The server keeps a notebook's file whole while its kernel has no client."""

import json
import os
import signal
import subprocess
import uuid

import nbformat
import pytest
from support import wait_until
from support.cli import cli_here
from support.disks import Disks
from support.jupyter import COLLABORATION_PYTHON, JUPYTEXT_PYTHON, Server, python_command
from support.logs import records
from support.notebooks import cells_of, code, write_notebook
from support.scripted_page import FileChanged, ScriptedPage, gated, text_of

from ipy_consolelog._os.system import IS_LINUX
from ipy_consolelog._store.outputs import page_reports

pytestmark = pytest.mark.slow

STRIP = "from nbstripout import main; main()"
HTML = "display({'text/html': '<script>1</script>'}, raw=True)"
# These hooks act only on the notebooks that are named for them, so that one server serves all.
CONFIG = f"""
import subprocess

def before(model, path, **_):
    if "scrubbed" in path and model["type"] == "notebook":
        for cell in model["content"]["cells"]:
            cell["outputs"] = []

def after(os_path, **_):
    if "stripped" in os_path:
        subprocess.run([*{python_command(STRIP)}, "--keep-id", os_path], check=True)

c.ContentsManager.pre_save_hook, c.ContentsManager.post_save_hook = before, after
"""


@pytest.fixture(scope="module")
def shared_server(servers):
    return servers(app="jupyter_server", config=CONFIG)


@pytest.fixture
def own_server(tmp_path, monkeypatch):
    def start(**options):
        server = Server(tmp_path, **{"app": "jupyter_server"} | options)
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))
        return server

    return start


class Left:
    """A notebook whose page has run every cell and gone, while its first cell waits at a gate."""

    def __init__(self, server, *sources, name="", before=lambda file: None, **settings):
        self.server, self.gate = server, uuid.uuid4().hex
        self.file = server.root / f"{name}{self.gate}.ipynb"
        cells = [code(each, f"c{n}") for n, each in enumerate([gated(self.gate), *sources])]
        write_notebook(*cells, path=self.file)
        before(self.file)
        self.page = ScriptedPage(server, str(self.file.relative_to(server.root)), **settings)
        self.page.run(*(each["id"] for each in cells))
        self.page.wait_for("began")

    def leave(self):
        self.page.disconnect()
        return self

    def release(self):
        (self.file.parent / f"end-{self.gate}").touch()

    def cells(self):
        """Through the server, which makes a reader wait for the end of our write."""
        return self.server.http.get(f"api/contents/{self.page.path}").json()["content"]["cells"]

    def wait_until_written(self, text="ended", index=0):
        wait_until(lambda: text in json.dumps(self.cells()[index]["outputs"]), what=text)

    def wait_until_whole(self):
        wait_until(lambda: all(each["execution_count"] for each in self.cells()), what="counts")

    def status(self):
        record = next(each for each in records() if each["kernel_id"] == self.page.kernel)
        return " ".join(cli_here("status", record["id"]).stdout.split())

    def assert_left_alone(self, why):
        before = self.file.read_bytes() if self.file.exists() else None
        self.leave().release()
        wait_until(lambda: why in self.status(), what=why)
        assert (self.file.read_bytes() if self.file.exists() else None) == before


def test_outputs_counts_and_times_are_written_and_a_returning_page_is_told(server):
    left = Left(server, "6 * 7", "x = 1", timing=True).leave()
    left.wait_until_written("began")
    assert [each["execution_count"] for each in left.cells()] == [None] * 3
    left.release()
    left.wait_until_whole()
    nbformat.validate(json.loads(left.file.read_bytes()))
    first, second, third = cells_of(left.file)
    assert text_of(first) == f"{left.gate} began\n{left.gate} ended\n"
    assert (second["outputs"][0]["data"], third["outputs"]) == ({"text/plain": ["42"]}, [])
    times = first["metadata"]["execution"]
    assert times["iopub.execute_input"] < times["shell.execute_reply"]
    wait_until(lambda: "Brought up to date at" in left.status())
    page = ScriptedPage(server, left.page.path)
    assert (page.saved_while_away["cells"], page.restore()["cells"]) == (2, [])


def test_nothing_is_written_while_a_client_is_there_and_renames_are_followed(server):
    attended, left = Left(server), Left(server).leave()
    before = attended.file.read_bytes()
    attended.release()
    attended.page.wait_for("ended")
    left.wait_until_written("began")
    server.http.patch(f"api/contents/{left.page.path}", json={"path": "new.ipynb"})
    left.page.path = "new.ipynb"
    left.release()
    left.wait_until_written()
    assert (attended.file.read_bytes(), left.file.exists()) == (before, False)


def test_a_killed_kernels_last_words_and_the_cause_are_written(server):
    left = Left(server, "print('never')").leave()
    os.kill(records()[0]["pid"], signal.SIGKILL)
    left.wait_until_written("DeadKernelError")
    (words, death), never = (each["outputs"] for each in left.cells())
    assert ("began" in words["text"], never) == (True, [])
    assert "SIGKILL" in death["evalue"] or not IS_LINUX  # Only Linux tells us the signal.


def test_a_page_that_wakes_restores_our_writes_and_only_anothers_raise_the_dialog(server):
    left = Left(server, "print('second')").leave()
    left.release()
    left.wait_until_whole()
    left.page.connect()
    left.page.cell("c1")["metadata"]["tags"] = ["edited"]
    left.page.save()
    assert [text_of(each)[-6:] for each in cells_of(left.file)] == ["ended\n", "econd\n"]
    left.file.write_text(left.file.read_text().replace("edited", "by another"))
    with pytest.raises(FileChanged):
        left.page.save()


def test_a_page_that_wakes_also_restores_a_late_change_to_a_cell_that_was_saved(server):
    show = "shown = display('old', display_id=True)"
    left = Left(server, show, gated("later") + "\nshown.update('new')").leave()
    left.release()
    left.wait_until_written("old", 1)
    page = ScriptedPage(server, left.page.path)
    page.disconnect()
    (server.root / "end-later").touch()
    left.wait_until_written("new", 1)
    page.save()
    assert "new" in json.dumps(cells_of(left.file)[1]["outputs"])


@pytest.mark.parametrize("ending", ["kernel", "server"])
def test_static_outputs_are_put_back_if_all_ends_with_the_page_open(own_server, ending):
    with own_server() as server:
        show = "import ipywidgets as w; out = w.Output(); display(out)\nwith out: print('inside')"
        left = Left(server, show).leave()
        left.release()
        left.wait_until_written("inside", 1)
        page = ScriptedPage(server, left.page.path)
        page.save(draws_widgets=True)
        assert "inside" not in json.dumps(cells_of(left.file)[1]["outputs"])
        if ending == "kernel":
            server.http.delete(f"api/kernels/{page.kernel}")
            left.wait_until_written("inside", 1)
            page.save()  # It gets no dialog, and does not undo that.
        else:
            server.process.terminate()
            server.process.wait(60)
        assert text_of(cells_of(left.file)[1]) == "inside\n"


def test_what_was_written_whole_and_then_stripped_stays_stripped(server):
    left = Left(server).leave()
    left.release()
    left.wait_until_whole()
    wait_until(lambda: page_reports.load(str(left.file)).file.written_whole)
    subprocess.run([*python_command(STRIP), "--keep-id", left.file], check=True)
    assert ScriptedPage(server, left.page.path).restore()["cells"] == []


def test_after_another_programs_edit_it_stops_until_a_page_opens_the_notebook(server):
    left = Left(server)
    original = left.file.read_bytes()
    left.file.write_bytes(original + b"\n")
    left.assert_left_alone("another program or page has changed it")
    ScriptedPage(server, left.page.path).disconnect()
    left.wait_until_written()


@pytest.mark.parametrize(
    ("prepare", "why"),
    [
        (lambda left: left.page.report("settings", autosave=False), "autosave is off"),
        (lambda left: left.page.report("discarded"), "closed with Discard"),
        (lambda left: left.file.chmod(0o444), "it is read-only"),
        (lambda left: left.file.unlink(), "moved or deleted"),
    ],
    ids=["autosave off", "discarded", "read-only", "gone"],
)
def test_nothing_is_written_where_the_user_would_not_expect_a_save(server, prepare, why):
    left = Left(server)
    prepare(left)
    left.assert_left_alone(why)


def test_an_edited_cell_and_other_outputs_are_left_alone(server):
    left = Left(server, "print('old code')", "print('new result')")
    left.page.cell("c1")["source"] = "print('new code')"
    left.page.cell("c2")["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "mine"}]
    left.page.save()
    left.leave().release()
    wait_until(lambda: "were left alone" in left.status())
    left.wait_until_written()
    assert list(map(text_of, left.cells()[1:])) == ["", "mine"]


@pytest.mark.parametrize("hook", ["scrubbed", "stripped"])
def test_a_hook_that_removes_outputs_stops_it_and_a_page_still_restores(server, hook):
    left = Left(server, name=hook).leave()
    wait_until(lambda: "a save hook removes its outputs" in left.status())
    written = left.file.stat().st_mtime_ns
    left.release()
    wait_until(lambda: left.page.restore()["cells"][0]["state"] == "ok")
    assert (text_of(left.page.cell("c0"))[-6:], left.file.stat().st_mtime_ns) == (
        "ended\n",
        written,
    )
    left.page.save()


@pytest.mark.parametrize("is_signed", [True, False])
def test_it_signs_only_what_a_pages_save_would(server, is_signed):
    def add_a_script(file):
        content = json.loads(file.read_bytes())
        script = {"output_type": "display_data", "data": {"text/html": "<script>"}, "metadata": {}}
        old = code("old", "old", [script], 9) | {"metadata": {"trusted": is_signed}}
        model = {"type": "notebook", "content": content | {"cells": [*content["cells"], old]}}
        server.http.put(f"api/contents/{file.name}", json=model).raise_for_status()

    left = Left(server, HTML, before=add_a_script).leave()
    left.release()
    left.wait_until_whole()
    assert [each["metadata"]["trusted"] for each in left.cells()] == [is_signed] * 3


@pytest.mark.parametrize("has_page", [False, True])
def test_a_jobs_view_gets_its_outcome_when_the_job_ends(server, has_page):
    command = "until [ -e end-job ]; do sleep 0.02; done; exit 3"
    left = Left(server, f"import ipy_consolelog as cl\ncl.submit({command!r})")
    left.release()
    if has_page:
        wait_until(lambda: left.page.restore() and left.page.cell("c1")["execution_count"])
        left.page.save()
    else:
        left.leave()
    left.wait_until_written("RUNNING when saved", 1)
    (server.root / "end-job").touch()
    left.wait_until_written("FAILED", 1)
    left.page.save()
    exported = server.http.get(f"nbconvert/html/{left.page.path}?sanitize_html=true").text
    assert ("FAILED" in exported, "RUNNING" in exported, "&lt;p" in exported) == (
        True,
        False,
        False,
    )


def test_a_table_gets_its_outcome_although_the_page_was_slow_to_report_its_save(server):
    command = "until [ -e end-last-job ]; do sleep 0.02; done; exit 3"
    jobs = f"import ipy_consolelog as cl\ncl.submit('true').wait()\ncl.submit({command!r})"
    left = Left(server, jobs)
    left.release()
    wait_until(lambda: left.page.restore() and left.page.cell("c1")["execution_count"])
    left.page.save(before_report=lambda: wait_until(lambda: "changed" in left.status()))
    (server.root / "end-last-job").touch()
    left.wait_until_written("1 failed, 1 succeeded", 1)


def test_a_server_that_is_stopped_in_mid_cell_writes_the_outputs_so_far(own_server):
    with own_server() as server:
        later = "while not os.path.exists('go'): time.sleep(0.02)\nprint('so far', flush=True)"
        left = Left(server, f"print('start', flush=True)\n{later}\ntime.sleep(600)").leave()
        left.release()
        left.wait_until_written("start", 1)
        (server.root / "go").touch()
        wait_until(lambda: left.page.restore() and "so far" in text_of(left.page.cell("c1")))
        server.process.terminate()
        server.process.wait(60)
        assert text_of(cells_of(left.file)[1]) == "start\nso far\n"


def test_after_a_kill_in_mid_write_jupyter_opens_a_whole_notebook(own_server):
    die_in_mid_write = """
import nbformat, os
def write(notebook, file, **_):
    file.write(nbformat.writes(notebook)[:100]); file.flush(); os.kill(os.getpid(), 9)
nbformat.write = write
"""
    with own_server(config=die_in_mid_write) as server:
        left = Left(server).leave()
        assert server.process.wait(60) == -signal.SIGKILL
    with own_server() as server:
        page = ScriptedPage(server, left.page.path)
        page.restore()
        assert text_of(page.cell("c0")).startswith(f"{left.gate} began\n")


@pytest.mark.parametrize("free_bytes", [0, 30_000], ids=["no backup fits", "the backup fits"])
def test_on_a_full_disk_the_old_file_stays_whole(own_server, free_bytes):
    with Disks() as disks, own_server(python=disks.python()) as server:
        disk = disks.new(server.root / "disk")
        server.root = disk.parent
        left = Left(server, "print('x' * 200_000)", name=f"{disk.name}/")
        left.release()
        left.page.wait_for("xxx")
        before, spare = left.file.read_bytes(), disk / "spare"
        spare.write_bytes(bytes(free_bytes))
        with disks.full(disk):
            spare.unlink()
            left.leave()
            wait_until(lambda: "No space left on device" in left.status())
            assert (left.file.read_bytes(), list(disk.glob(".~*"))) == (before, [])
        left.wait_until_written("xxx", 1)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"config": "c.ConsoleLogApp.save_notebooks = False"}, "save_notebooks or auto_restore"),
        ({"config": "c.ConsoleLogApp.auto_restore = False"}, "save_notebooks or auto_restore"),
        ({"python": COLLABORATION_PYTHON}, "another server extension keeps the document"),
    ],
    ids=["save_notebooks", "auto_restore", "collaboration"],
)
def test_a_setting_or_another_extension_turns_it_off(own_server, options, why):
    with own_server(**options) as server:
        Left(server).assert_left_alone(why)


def test_a_jupytext_pair_is_saved_as_a_pair_and_a_text_notebook_not_at_all(own_server):
    def pair(file):
        jupytext = [JUPYTEXT_PYTHON, "-m", "jupytext", "--set-formats", "ipynb,py:percent", file]
        subprocess.run(jupytext, check=True, capture_output=True)

    with own_server(python=JUPYTEXT_PYTHON) as server:
        left = Left(server, before=pair).leave()
        script = left.file.with_suffix(".py").read_text()
        left.release()
        left.wait_until_whole()
        assert text_of(cells_of(left.file)[0]).endswith("ended\n")
        assert script[script.index("# %%") :] in left.file.with_suffix(".py").read_text()
        left.page.save()

        text = server.root / "alone.py"
        text.write_text("# %%\nprint('ran')\n")
        page = ScriptedPage(server, text.name)
        page.run(page.content["cells"][0]["id"])
        page.wait_for("ran")
        page.disconnect()
        saving = lambda: page_reports.load(str(text)).file.by_kernel[page.kernel]  # noqa: E731
        assert wait_until(lambda: saving().not_saved) == "text-only"
        assert text.read_text() == "# %%\nprint('ran')\n"
