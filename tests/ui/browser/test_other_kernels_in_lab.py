"""In JupyterLab, a kernel that lacks the package is restored, and each notebook says if it is."""

import os
import signal

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.jupyter import BASE_URL, Server, write_lab_settings
from support.other_kernels import (
    BARE_PYTHON,
    IPYKERNEL,
    LANGUAGES,
    register,
    register_bare_and_bash,
    switch_on,
)
from support.restoring import Run, cells_of

from ipy_consolelog._store.queries import listing

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), base_url=BASE_URL) as server:
        write_lab_settings(server.home, "docmanager-extension/plugin", autosave=True)
        register_bare_and_bash(server)
        register(server.home, "off", BARE_PYTHON, *IPYKERNEL, IPY_CONSOLELOG_TO_FILE="0")
        switch_on(server)
        yield server


def open_on(lab, kernel, cells):
    def choose_kernel(content):
        content["metadata"]["kernelspec"] = {"name": kernel, "display_name": kernel.title()}

    return Run(lab, cells, setup="", edit=choose_kernel)


def log_button(run):
    return run.page.locator(".cl-log-button")


@pytest.mark.parametrize("kernel", ["bare", pytest.param("bash", marks=pytest.mark.long)])
def test_closing_a_crash_and_saving_work_on_a_kernel_that_lacks_the_package(lab, kernel):
    language = LANGUAGES[kernel]
    cells = {name: language.gated(name) for name in ("away", "back", "dying")}
    run = open_on(lab, kernel, cells | {"never": language.say.format("never")})
    expect(log_button(run)).to_have_text("Recorded")
    run.run_all()
    run.wait_at("away")
    run.save()
    run.leave()
    run.release("away")
    run.wait_at("back")

    run.come_back()
    expect(run.output("away")).to_have_text("away began\naway ended")
    expect(run.output("back")).to_have_text("back began")
    expect(run.prompt("back")).to_contain_text("*")
    run.release("back")
    expect(run.output("dying")).to_have_text("dying began")
    expect(run.output("back")).to_have_text("back began\nback ended")
    view = run.notebook.open_panel()
    expect(view.root).to_contain_text("recorded by the server")
    view.button("Details of the run").click()
    expect(view.root).to_contain_text("cannot see")
    run.notebook.close_panel()
    run.leave()

    (record,) = listing.load_all()
    os.kill(record.pid, signal.SIGKILL)
    wait_until(lambda: "SIGKILL" in str(cells_of(run.on_disk())["dying"]["outputs"]))
    saved = cells_of(run.on_disk())
    assert [saved[name]["execution_count"] for name in ("away", "back", "never")] == [1, 2, None]
    assert "".join(saved["back"]["outputs"][0]["text"]) == "back began\nback ended\n"
    run.come_back()
    expect(run.output("dying")).to_contain_text("SIGKILL")
    expect(run.remark("never")).to_contain_text("because the kernel died")


def test_the_button_and_the_panel_say_why_a_kernel_is_not_recorded(lab):
    run = open_on(lab, "off", {})
    expect(log_button(run)).to_have_text("Not recorded")
    assert "IPY_CONSOLELOG_TO_FILE=0" in log_button(run).get_attribute("title")
    run.notebook.open_panel()
    expect(log_button(run).locator(".cl-log-button-label")).to_be_hidden()  # It is narrow now.
    panel = run.page.locator(".cl-panel")
    expect(panel).to_contain_text("kernels/off/kernel.json")
    expect(panel).not_to_contain_text("%load_ext")
    lab.reset()

    cells = {
        "text": "%config ConsoleLog.record_outputs = False",
        "off": "%consolelog off",
    }
    run = open_on(lab, "python3", cells)
    expect(log_button(run)).to_have_text("Recorded")
    run.notebook.run(1)
    expect(log_button(run)).to_have_text("Only logged")
    run.notebook.run(2)
    expect(log_button(run)).to_have_text("Not recorded")
    run.notebook.open_panel()
    expect(run.page.locator(".cl-hint")).to_contain_text("Recording was stopped in this kernel.")
