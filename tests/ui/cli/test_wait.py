"""`wait`: for jobs, and for a notebook whose page is closed, silent or missing."""

import contextlib
import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import child_env
from support.cli import CLI, cli, cli_here, start_cli, waits_for
from support.handmade import HandMadeLog
from support.manual import commands, type_in
from support.notebooks import HandMadeSession, cells_of, code, write_notebook
from support.scripted_page import ScriptedPage, gated, text_of

import ipy_consolelog as cl
from ipy_consolelog._store.runs.records import Status
from ipy_consolelog._ui.cli import wait_command


def test_it_waits_for_every_job_and_gives_the_highest_code():
    slow = cl.submit(f"{waits_for('end')}; exit 7")
    fine, failed = cl.submit("true"), cl.submit("exit 2")
    with start_cli("wait", failed.id, fine.id[:6], slow.id) as waiter:
        assert "exit code 2" in waiter.stderr.readline()
        assert "succeeded" in waiter.stderr.readline()
        assert waiter.poll() is None
        open("end", "w").close()
        assert (waiter.wait(), waiter.stdout.read()) == (7, "")
    assert cli_here("wait", fine.id).returncode == 0


def test_only_a_success_gives_0_and_a_mistake_shows_at_once():
    HandMadeLog("stopped", type="job").finish(Status.STOPPED, exit_code=0)
    HandMadeLog("killed", runner="script").finish(Status.FAILED, exit_code=-9)
    HandMadeLog("lost", type="job").lose_recorder()
    HandMadeLog("failed", runner="kernel").finish(error="KeyError: 'lr'")
    HandMadeLog("endless", type="job")
    codes = [cli_here("wait", each).returncode for each in ("stopped", "killed", "lost", "failed")]
    assert codes == [1, 137, 1, 1]
    assert "There is no job or session 'typo'" in cli_here("wait", "endless", "typo").stderr
    assert (
        "recorded kernel is known to have run" in cli_here("wait", "--notebook", "a.ipynb").stderr
    )
    assert cli_here("wait").returncode == cli_here("wait", "a", "--notebook", "b").returncode == 2


def test_a_job_cannot_wait_for_itself():
    job = cl.submit([*CLI, "wait", "self"], submission_id="self")
    assert job.wait() is Status.FAILED
    assert "would wait for ever" in job.log.read()


def test_without_a_page_or_a_server_the_file_is_only_checked(monkeypatch):
    """So it is in VS Code, which saves the file itself."""
    monkeypatch.setattr(wait_command, "_NO_SERVER_SECONDS", 0.0)
    monkeypatch.setattr("ipy_consolelog._notebooks.file_check._SAVE_HOOK_SECONDS", 0.0)
    file = write_notebook(code("print(1)", "a"), path="train.ipynb").absolute()
    session = HandMadeSession("abc", name=str(file), kernel_id="kernel")
    session.run("print(1)", "1\n", cell="a").log.finish()
    before = file.read_bytes()
    stale = cli_here("wait", "--notebook", "train.ipynb")
    assert (stale.returncode, file.read_bytes()) == (3, before)
    assert 'train.ipynb lacks the outputs of In [1] "print(1)". No page has said' in stale.stderr
    cli_here("restore", "--in-place", "train.ipynb")
    assert cli_here("wait", "--notebook", "train.ipynb").returncode == 0
    file.write_text(file.read_text().replace("print(1)", "print(2)"))
    assert cli_here("wait", "--notebook", "train.ipynb").returncode == 3
    file.write_text("{")
    assert "is not JSON" in cli_here("wait", "abc").stderr


class Running:
    """A notebook whose page has queued its cells. The first is waiting at a gate."""

    def __init__(self, server, *sources, queued=None, folder="", **settings):
        self.server, self.gate = server, uuid.uuid4().hex
        self.file = server.root / folder / f"{self.gate}.ipynb"
        cells = [code(each, f"c{n}") for n, each in enumerate([gated(self.gate), *sources])]
        self.as_committed = write_notebook(*cells, path=self.file).read_bytes()
        self.page = ScriptedPage(server, str(self.file.relative_to(server.root)), **settings)
        self.page.run(*(each["id"] for each in cells[:queued]))
        self.page.wait_for("began")

    def release(self):
        (self.file.parent / f"end-{self.gate}").touch()

    @contextlib.contextmanager
    def waiting(self, *, is_remote=False):
        named = [self.file.name, "--server", self.server.url] if is_remote else [str(self.file)]
        env = child_env(JUPYTER_TOKEN=self.server.token)
        if is_remote:
            env["IPY_CONSOLELOG_HOME"] = "laptop"
        command = [*CLI, "wait", "--notebook", *named]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as waiter:
            try:
                yield waiter
            finally:
                waiter.kill()

    def wait(self, **options):
        """Lets the cells run while `wait` waits. Returns its exit code, and what it said."""
        with self.waiting(**options) as waiter:
            self.release()
            said = waiter.communicate(timeout=90)[1]
        return waiter.returncode, said


def closed_page(server):
    """The kernel is busy between two cells for longer than a batch's pause."""
    notebook = Running(server, "print('last')", queued=1)
    page = notebook.page
    page.socket.send(silent_request("import time; time.sleep(3)"))
    page.run("c1")
    page.disconnect()
    exit_code, said = notebook.wait()
    assert [text_of(each)[-6:] for each in cells_of(notebook.file)] == ["ended\n", "last\n"], said
    assert (exit_code, said.endswith("holds the outputs.\n")) == (0, True), said

    notebook.file.write_bytes(notebook.as_committed)  # This is what `git checkout` does.
    exit_code, said = notebook.wait(is_remote=True)
    assert (exit_code, notebook.file.read_bytes()) == (3, notebook.as_committed), said
    assert "\"print('last')\". It is not being saved: another program or page has changed" in said


def capture_block_in_a_linked_folder(server):
    """The block has a log of its own, which is the kernel's newest and ends in mid-cell."""
    outside = server.root.parent / "outside"
    outside.mkdir()
    (server.root / "linked").symlink_to(outside)
    block = "import ipy_consolelog as cl\nwith cl.capture(): print('in the block')"
    notebook = Running(server, block, "print('last')", folder="linked")
    notebook.page.disconnect()
    exit_code, said = notebook.wait()
    assert (exit_code, text_of(cells_of(notebook.file)[2])) == (0, "last\n"), said
    named = ["--notebook", str(notebook.file.resolve()), "--server", server.url]
    done = cli("wait", *named, JUPYTER_TOKEN=server.token)
    assert done.returncode == 0, done.stderr


def silent_request(source):
    """An extension, such as a variable inspector, sends these between a page's cells."""
    header = {"msg_id": "s", "msg_type": "execute_request", "session": "s", "version": "5.3"}
    message = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
    return json.dumps(message | {"content": {"code": source, "silent": True}})


def silent_page(server):
    notebook = Running(server, "6 * 7")
    with notebook.waiting(is_remote=True) as waiter:
        notebook.release()
        assert "is idle" in waiter.stderr.readline()
        assert "Waiting for its page to save" in waiter.stderr.readline()
        assert notebook.file.read_bytes() == notebook.as_committed
        notebook.page.disconnect()
        assert waiter.wait(90) == 0
    assert cells_of(notebook.file)[1]["outputs"][0]["data"] == {"text/plain": ["42"]}


def failed_cell(server):
    notebook = Running(server, "{}['lr']", "print('skipped')")
    notebook.page.disconnect()
    exit_code, said = notebook.wait()
    assert (exit_code, "KeyError: 'lr'" in said) == (1, True), said
    assert cells_of(notebook.file)[1]["outputs"][0]["ename"] == "KeyError"


def death(server):
    notebook = Running(server, "import os; os.kill(os.getpid(), 9)", "print('never')")
    notebook.page.disconnect()
    exit_code, said = notebook.wait()
    assert (exit_code, "is idle" in said) == (1, False), said
    assert cells_of(notebook.file)[1]["outputs"][-1]["ename"] == "DeadKernelError", said


def edited_meanwhile(server):
    notebook = Running(server, "x = 1")
    edited = notebook.as_committed.replace(b"x = 1", b"x = 2")
    notebook.file.write_bytes(edited)
    notebook.page.disconnect()
    exit_code, said = notebook.wait()
    assert (exit_code, notebook.file.read_bytes()) == (3, edited), said
    assert "another program or page has changed it" in said


def autosave_off(server):
    exit_code, said = Running(server, autosave=False).wait()
    assert (exit_code, "autosave is off" in said) == (3, True), said


def never_saved_cell(server):
    notebook = Running(server)
    notebook.page.content["cells"] += [code("", "new") | {"source": "print('new')"}]
    notebook.page.run("new")
    notebook.page.disconnect()
    exit_code, said = notebook.wait()
    assert (exit_code, "lacks the outputs of In [2] \"print('new')\"" in said) == (3, True), said


def the_manuals_examples(server):
    notebook = Running(server)
    notebook.page.disconnect()
    notebook.release()
    real_names = {
        "jupyter consolelog": f"JUPYTER_TOKEN={server.token} jupyter-consolelog",
        "train.ipynb": str(notebook.file),
        "k3f9a2xw": cl.submit("true").id,
        "git commit": "echo",
        **dict.fromkeys(("http://localhost:8888", "https://hub.example.org/user/ada"), server.url),
    }
    printed = [type_in(line, real_names) for line in commands("jupyter")]
    assert "-am Train overnight\n" in printed


@pytest.mark.slow
def test_it_exits_with_0_only_when_all_went_well_and_the_file_holds_the_outputs(server):
    """The cases run side by side, since they spend their time in the command's own pauses."""
    cases = [closed_page, silent_page, failed_cell, death, edited_meanwhile]
    cases += [autosave_off, never_saved_cell, the_manuals_examples]
    cases += [capture_block_in_a_linked_folder]
    with ThreadPoolExecutor(len(cases)) as pool:
        for each in [pool.submit(case, server) for case in cases]:
            each.result()
