"""The server records the kernels that lack the package, and no others."""

import contextlib
import json
import os
import signal
import uuid
from pathlib import Path

import pytest
from support import wait_until
from support.cli import cli_here
from support.jupyter import CHECKOUT, Server
from support.logs import markers, records, texts
from support.notebooks import cells_of, code, shown, write_notebook
from support.notifications import Receiver
from support.other_kernels import (
    BARE_PYTHON,
    IPYKERNEL,
    LANGUAGES,
    environment_without_us,
    register,
    register_bare_and_bash,
    switch_on,
)
from support.releases import RELEASED_COMMITS, unpack_release
from support.scripted_page import ScriptedPage

from ipy_consolelog import ConsoleLogError
from ipy_consolelog._os.system import IS_LINUX
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._store.runs import liveness

pytestmark = pytest.mark.slow

DEAD_CELL = "never began\nDeadKernelError"
PYTHON = LANGUAGES["bare"]
STARTUP_FILE = CHECKOUT / "jupyter-config/ipython/startup/00-ipy-consolelog.py"


def prepared(server):
    register_bare_and_bash(server)
    switch_on(server)
    return server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "jupyter_server") as server:
        yield prepared(server)


class Opened:
    """A notebook in a folder of its own, and the page that has it open. Its cells are c0, c1, …"""

    def __init__(self, server, kernel, *sources):
        self.server, self.folder = server, server.root / uuid.uuid4().hex
        self.folder.mkdir()
        cells = [code(each, f"c{n}") for n, each in enumerate(sources)]
        self.file = write_notebook(*cells, path=self.folder / "nb.ipynb")
        self.page = ScriptedPage(server, f"{self.folder.name}/nb.ipynb", kernel=kernel)

    def run(self, *numbers):
        return self.page.run(*(f"c{n}" for n in numbers))

    def wait_at(self, gate):
        wait_until((self.folder / f"end-reached-{gate}").exists, what=f"the gate {gate}")

    def release(self, gate):
        (self.folder / f"end-{gate}").touch()

    def post(self, action):
        self.server.http.post(f"api/kernels/{self.page.kernel}/{action}").raise_for_status()

    def records(self):
        return [each for each in records() if each["kernel_id"] == self.page.kernel]

    def record(self, number=0, **fields):
        """Waits until the kernel's record of that number has these values."""

        def found():
            record = self.records()[number:][:1]
            return record and fields.items() <= record[0].items() and record[0]

        return wait_until(found, what=f"a record with {fields}")

    def executions(self, number=0):
        with contextlib.suppress(ConsoleLogError):  # Nothing has been kept yet.
            return open_index(liveness.load(self.record(number)["id"])).executions
        return []

    def wait_for_line(self, line):
        wait_until(lambda: line in texts(folder=self.folder), what=line)

    def cell_states(self, count):
        def states():
            found = [each.split()[2] for each in markers("cell", self.folder)]
            ends = [each.removeprefix("state=") for each in found if each != "state=running"]
            return len(ends) >= count and ends

        return wait_until(states, what=f"{count} cells to end")

    def wait_until_saved(self, text):
        def has_text():
            model = self.server.http.get(f"api/contents/{self.page.path}").json()
            return any(text in json.dumps(each["outputs"]) for each in model["content"]["cells"])

        wait_until(has_text, what=f"{text!r} in the file")

    def protection(self):
        """Waits until the server can say."""

        def settled():
            url = f"consolelog/api/v1/_kernels/{self.page.kernel}"
            answer = self.server.http.get(url).raise_for_status().json()
            return answer["state"] != "starting" and answer

        return wait_until(settled)


@pytest.mark.parametrize("kernel", LANGUAGES)
def test_a_closed_notebook_is_saved_logged_and_found_and_its_death_has_a_cause(server, kernel):
    language = LANGUAGES[kernel]
    sources = language.gated("away"), language.say.format("a needle"), language.gated("never")
    opened = Opened(server, kernel, *sources)
    opened.run(0, 1, 2)
    opened.wait_at("away")
    opened.page.disconnect()
    assert opened.protection()["cause"] == "This kernel is being recorded by the server."
    opened.release("away")
    opened.wait_for_line("never began")
    opened.wait_until_saved("a needle")
    record = opened.record()
    assert "a needle" in cli_here("search", "needle").stdout
    assert "capture=server" in markers("start", opened.folder)[0]
    assert "cannot see" in cli_here("status", "--notebook", str(opened.file)).stdout
    wait_until(lambda: "never began" in cli_here("status", record["id"], "--json").stdout)
    status = json.loads(cli_here("status", record["id"], "--json").stdout)
    assert (status["activity"], status["progress"]) == ("busy", "never began")

    os.kill(record["pid"], signal.SIGKILL)
    opened.wait_until_saved("killed by SIGKILL")
    assert shown(opened.file) == ["away began\naway ended\n", "a needle\n", DEAD_CELL]
    death = opened.record(status="FAILED")["death"]
    assert (death["cell"], death["signal"]) == (3, "SIGKILL")
    assert not IS_LINUX or death["memory_mb"] > 0  # Only Linux gives the memory in use.
    assert texts(folder=opened.folder) == ["away began", "away ended", "a needle", "never began"]

    assert cli_here("export", record["id"], "-o", "out.ipynb").returncode == 0
    exported = json.loads(Path("out.ipynb").read_text())
    assert exported["metadata"]["kernelspec"]["name"] == kernel
    assert [each["id"] for each in exported["cells"]] == ["c0", "c1", "c2"]
    opened.record(1, status="RUNNING")  # Jupyter has restarted it.


@pytest.mark.parametrize("kernel", ["bare", pytest.param("bash", marks=pytest.mark.long)])
def test_interrupts_failures_restarts_and_renames_are_followed(server, kernel):
    language = LANGUAGES[kernel]
    sources = language.gated("stuck"), language.fail, language.say.format("skipped")
    opened = Opened(server, kernel, *sources, language.say.format("restarted"))
    opened.run(0)
    opened.wait_at("stuck")
    opened.post("interrupt")
    assert opened.cell_states(1) == ["interrupted"]

    # A page that reopens takes the server's channels over, so the kernel's replies are lost.
    (opened.folder / "end-reached-stuck").unlink()
    opened.run(0, 1, 2)
    opened.wait_at("stuck")
    opened.page.disconnect()
    opened.page.wait_until_no_client()
    opened.page.connect()
    opened.release("stuck")
    assert opened.cell_states(3) == ["interrupted", "ok", "error"]
    wait_until(lambda: len(opened.executions()) == 4 and opened.executions()[-1].ended)
    assert [each.state for each in opened.executions()] == ["error", "ok", "error", "skipped"]

    new_path = f"{opened.folder.name}/renamed.ipynb"
    server.http.patch(f"api/contents/{opened.page.path}", json={"path": new_path})
    opened.page.path = new_path
    opened.post("restart")
    assert opened.record(status="SUCCEEDED")["message"] == "It was shut down or restarted."
    opened.run(3)
    opened.wait_for_line("restarted")
    assert "restarted" in cli_here("logs", "--notebook", str(server.root / new_path)).stdout
    assert len(opened.records()) == 2


def test_prompts_helpers_displays_secrets_and_a_sudden_crash_are_kept_as_in_a_kernel(server):
    wrapper = f'export LATE_TOKEN=f00dfeedc0ffee11; {BARE_PYTHON} "$@"; exit $?'
    secret = {"MY_API_KEY": "s3cr3tv4lu3x9"}
    register(server.home, "wrapped", "sh", "-c", wrapper, "sh", *IPYKERNEL, **secret)
    opened = Opened(
        server,
        "wrapped",
        "import os; print(os.environ['MY_API_KEY'], os.environ['LATE_TOKEN'])",
        "shown = display('old', display_id=True); shown.update('new'); 6 * 7",
        "print('hello', input('name? '))",
        "import ctypes; ctypes.string_at(0)",
    )
    opened.page.send_request("print('a helper')", None)
    opened.run(0, 1, 2)
    wait_until(lambda: opened.record()["activity"]["state"] == "input")
    opened.page.answer("Ada")
    opened.wait_for_line("hello Ada")
    opened.run(3)
    opened.page.disconnect()
    opened.wait_until_saved("segmentation fault")
    assert shown(opened.file) == [
        "*** ***\n",
        "'new'42",
        "name?  Ada\nhello Ada\n",
        "DeadKernelError",
    ]
    assert set(texts(folder=opened.folder)) == {
        *("a helper", "*** ***", "'new'", "42", "name? Ada", "hello Ada")
    }
    assert [each.cell for each in opened.executions()] == ["c0", "c1", "c2", "c3"]
    assert opened.record()["python"] == BARE_PYTHON


def test_a_flood_that_ends_in_an_exit_is_kept_whole_and_the_kernels_settings_hold(server):
    settings = {"IPY_CONSOLELOG_DIRECTORY": "logs", "IPY_CONSOLELOG_RECORD_INPUT": "0"}
    register(server.home, "set", BARE_PYTHON, *IPYKERNEL, **settings)
    opened = Opened(server, "set", "for n in range(1500): print(n, flush=True)\nexit()")
    opened.run(0)
    opened.page.disconnect()
    assert opened.record(status="SUCCEEDED")["exit_code"] == 0
    assert texts("out", "in", folder=opened.folder / "logs") == list(map(str, range(1500)))


@pytest.mark.parametrize("where", ["kernelspec", "wrapper", "configuration"])
def test_off_stays_off_and_every_view_names_the_cause(server, where, tmp_path):
    argv, env = [BARE_PYTHON, *IPYKERNEL], {}
    if where == "kernelspec":
        env, cause = {"IPY_CONSOLELOG_TO_FILE": "0"}, "`IPY_CONSOLELOG_TO_FILE=0` in "
    elif where == "wrapper":
        argv, cause = ["env", "IPY_CONSOLELOG_TO_FILE=no", *argv], "which the command in "
    else:
        (tmp_path / "ipython_config.py").write_text("c.ConsoleLog.enabled = False")
        argv, cause = [*argv, f"--profile-dir={tmp_path}"], "`ConsoleLog.enabled` in "
    opened = Opened(server, register(server.home, where, *argv, **env), "print('pri' + 'vate')")
    opened.run(0)
    opened.page.wait_for("private")
    protection = opened.protection()
    assert (protection["state"], cause in protection["cause"]) == ("unrecorded", True)
    assert "%load_ext" not in protection["remedy"]
    for command in (["restore"], ["logs", "--notebook"]):
        wait_until(lambda: cause in cli_here(*command, str(opened.file)).stderr)  # noqa: B023
    assert (opened.records(), texts(folder=opened.folder)) == ([], [])


def test_a_kernel_that_started_before_enable_is_recorded_once_it_is_restarted(server):
    (server.state / "enabled").unlink()
    try:
        opened = Opened(server, "bare", PYTHON.say.format("now"))
        assert "jupyter consolelog enable" in opened.protection()["remedy"]
    finally:
        switch_on(server)
    assert opened.protection()["remedy"] == "Restart the kernel."
    assert "started before recording" in cli_here("restore", str(opened.file)).stderr
    opened.post("restart")
    assert opened.protection()["state"] == "recorded"
    opened.run(0)
    opened.wait_for_line("now")
    assert wait_until(opened.executions)[0].cell == "c0"


@pytest.mark.parametrize("release", [*RELEASED_COMMITS, "this one", "out of sight"])
def test_a_kernel_with_any_release_decides_for_itself(server, release, tmp_path):
    packages = unpack_release(release, tmp_path) if release in RELEASED_COMMITS else CHECKOUT
    python = environment_without_us(tmp_path / "env")
    if release == "out of sight":  # The server cannot ask a program that it takes for no Python.
        os.symlink(python, python := f"{python}-in-disguise")
    wrapper = ["sh", "-c", f'PYTHONPATH={packages} {python} "$@"; exit $?', "sh"]
    startup = f"--IPKernelApp.exec_files={STARTUP_FILE}"
    kernel = register(server.home, "own", *wrapper, *IPYKERNEL, startup)
    opened = Opened(server, kernel, "print('once')", "%consolelog off", "print('pri' + 'vate')")
    opened.run(0)
    opened.wait_for_line("once")
    assert opened.protection()["cause"] == "This kernel is being recorded."
    opened.run(1, 2)
    opened.page.wait_for("private")
    opened.record(status="STOPPED")
    assert "%consolelog on" in opened.protection()["remedy"]
    assert (len(opened.records()), texts(folder=opened.folder).count("once")) == (1, 1)
    assert "private" not in texts(folder=opened.folder)


def test_widgets_are_kept_and_a_notification_is_sent_with_the_kernels_settings(server, tmp_path):
    python = environment_without_us(tmp_path / "env")
    widgets = """
import ipywidgets
out = ipywidgets.Output()
display(ipywidgets.HTML("<b>bold</b>"), out)
for epoch in range(3):
    with out:
        out.clear_output(wait=True)
        print("epoch", epoch)
with out:
    1 / 0
"""
    with Receiver() as receiver:
        settings = {"IPY_CONSOLELOG_NOTIFY": receiver.url, "IPY_CONSOLELOG_NOTIFY_AFTER": "0"}
        kernel = register(server.home, "widgets", python, *IPYKERNEL, **settings)
        opened = Opened(server, kernel, PYTHON.gated("away"), widgets)
        opened.run(0, 1)
        opened.wait_at("away")
        opened.page.disconnect()
        opened.page.wait_until_no_client()
        opened.page.connect()  # The replies are lost from now on.
        opened.page.disconnect()
        opened.release("away")
        assert "nb.ipynb" in receiver.wait_for(1)["title"]
    assert opened.cell_states(2) == ["ok", "ok"]
    opened.wait_until_saved("ZeroDivisionError")
    html, frame, error = cells_of(opened.file)[1]["outputs"]
    assert "<b>bold</b>" in "".join(html["data"]["text/html"])
    assert (frame["text"], error["ename"]) == (["epoch 2\n"], "ZeroDivisionError")


def test_a_kernel_that_gets_the_package_in_mid_session_takes_over(server, tmp_path):
    python = environment_without_us(tmp_path / "env")
    load = f"import sys; sys.path.append({str(CHECKOUT)!r})\n%load_ext ipy_consolelog"
    sources = "print('before')", load, "print('after')"
    opened = Opened(server, register(server.home, "late", python, *IPYKERNEL), *sources)
    opened.run(0)
    opened.wait_for_line("before")  # The server's record is then the older of the two.
    opened.run(1, 2)
    opened.record(status="STOPPED")
    opened.wait_for_line("after")
    lines = texts(folder=opened.folder)
    assert (lines.count("before"), lines.count("after")) == (1, 1)
    assert opened.protection()["cause"] == "This kernel is being recorded."
    opened.page.disconnect()
    opened.wait_until_saved("after")
    assert shown(opened.file)[::2] == ["before\n", "after\n"]


def test_a_killed_recorder_is_replaced(server):
    opened = Opened(server, "bare", PYTHON.gated("killed"))
    opened.run(0)
    opened.wait_for_line("killed began")
    first = opened.record()["recorder_pid"]
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: opened.record()["recorder_pid"] != first)
    opened.release("killed")
    opened.wait_for_line("killed ended")
    assert len(markers("gap", opened.folder)) == 1


@pytest.mark.parametrize(
    ("how", "status", "message"),
    [
        (signal.SIGTERM, "SUCCEEDED", "It was shut down or restarted."),
        (signal.SIGKILL, "STOPPED", "because the server that recorded it went away."),
    ],
)
def test_the_log_says_how_the_server_ended(tmp_path, monkeypatch, how, status, message):
    with Server(tmp_path, "jupyter_server") as server:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))
        opened = Opened(prepared(server), "bare", PYTHON.gated("last"))
        opened.run(0)
        opened.wait_for_line("last began")
        opened.page.disconnect()
        server.process.send_signal(how)
        server.process.wait(60)
        assert opened.record(status=status)["message"].endswith(message)
        assert cli_here("restore", str(opened.file), "-o", "out.ipynb").returncode == 0
        assert shown("out.ipynb")[0].startswith("last began\n")
        assert "ipy_consolelog/" not in server.output.read_text()
