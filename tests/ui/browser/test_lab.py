"""JupyterLab with the server extension on."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Notebook, View, notebook_json, saved_forms, wait_for_requests_to_stop
from support.cells import (
    BUSY,
    BUSY_COUNTING,
    SUBMIT_COUNTER,
    assert_survives_a_flood,
    wait_for_more_lines,
)
from support.handmade import HandMadeLog

from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import liveness, records
from ipy_consolelog._ui.ipython.display import MIME_TYPE

pytestmark = [pytest.mark.browser, pytest.mark.slow]

RELEASED_NOTEBOOK = Path(__file__).parents[1] / "released/live-view.ipynb"
NO_KERNEL = {"shouldStart": False, "canStart": False}


def test_a_jobs_view_updates_while_the_kernel_is_busy_and_ends_with_its_state(lab):
    notebook = lab.open(notebook_json(SUBMIT_COUNTER, BUSY))
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("busy")
    view = notebook.view(0)
    view.assert_live_and_whole()

    (lab.server.root / "end-job").touch()
    expect(view.state).to_have_text("Succeeded")
    expect(view.rows.last).to_have_text("the end")
    expect(view.root).to_contain_text("exit code 0")
    view.button("Details of the run").click()
    expect(view.root.locator(".cl-details")).to_contain_text(f"Folder{lab.server.root}")
    expect(notebook.output(1)).not_to_contain_text("idle")
    wait_for_requests_to_stop(notebook.page, "/consolelog/")


def test_after_a_minute_without_a_network_it_catches_up(lab):
    notebook = lab.open(notebook_json(SUBMIT_COUNTER))
    notebook.run(0)
    view = notebook.view(0)
    view.wait_for_number(5)

    lab.network.cut()
    expect(view.notice).to_contain_text("Connection lost")
    expect(view.state).to_have_text("No contact")
    last = wait_for_more_lines(20)
    lab.skip_time(60)
    lab.network.mend()

    view.wait_for_number(last)
    view.assert_live_and_whole()
    expect(view.notice).to_be_hidden()
    expect(view.root.locator(".cl-divider")).to_be_attached()


def test_the_panel_says_how_to_record_and_reports_the_kernels_death(lab):
    notebook = lab.open(notebook_json("%consolelog on", BUSY_COUNTING))
    notebook.page.keyboard.press("Control+Shift+C")
    notebook.page.locator(".lm-CommandPalette-input").fill("Show Console Log")
    notebook.page.locator(".lm-CommandPalette-item", has_text="Show Console Log").click()
    panel = notebook.page.locator(".cl-panel")
    expect(panel).to_contain_text("This kernel is not being recorded")
    expect(panel).to_contain_text("%consolelog on")

    notebook.run(0)
    notebook.start(1)
    view = View(panel.locator(".cl-viewer"))
    view.assert_live_and_whole()
    (record,) = listing.load_all()
    os.kill(record.pid, signal.SIGKILL)
    expect(view.state).to_have_text("Died")
    expect(view.report).to_have_text(liveness.load(record.id).message)
    expect(view.root.locator("[data-marker=died]")).to_contain_text("while running In [2]")

    # Jupyter restarts the kernel, and the new session must not push the report aside.
    notebook.page.locator(".jp-Dialog button.jp-mod-accept").click()
    notebook.run(0)
    expect(panel).to_contain_text("The kernel has since restarted")
    expect(view.state).to_have_text("Died")
    panel.get_by_role("button", name="Show", exact=True).click()
    expect(view.state).to_have_text("Idle")

    HandMadeLog(type="job", name="<b>a job</b>", submitted_by=record.id).write("from the job")
    expect(panel.locator("option[value=abc]")).to_contain_text("<b>a job</b>")
    panel.get_by_label("Log to show").select_option("abc")
    expect(view.rows).to_have_text(["from the job"])
    view.button("Details of the run").click()
    panel.get_by_role("link", name=notebook.name).click()
    notebook.page.wait_for_function(f"jupyterapp.shell.currentWidget === {Notebook.PANEL}")
    panel.get_by_role("link", name=record.id).click()
    expect(view.state).to_have_text("Died")

    notebook.close_panel()
    wait_for_requests_to_stop(notebook.page, "/consolelog/")


def test_a_death_while_away_is_what_the_panel_opens_on(lab):
    notebook = lab.open(notebook_json(""))
    (kernel,) = lab.server.http.get("api/kernels").json()
    dead = HandMadeLog("dead", kernel_id=kernel["id"], created=1)
    dead.update(status=records.Status.FAILED, death={"signal": "SIGKILL"})
    restarted = HandMadeLog("restarted", kernel_id=kernel["id"], last_output=2)
    restarted.write("a warning from the kernel itself", "err")
    view = notebook.open_panel()
    expect(view.report).to_contain_text("SIGKILL")

    restarted.write("cell n=1 state=running", "log")
    notebook.close_panel()
    notebook.open_panel()
    expect(view.state).to_have_text("Running")
    expect(notebook.page.locator(".cl-hint")).to_contain_text("died before its last restart")


def test_the_panel_knows_a_notebook_by_its_path_and_shows_no_others_log(lab):
    root, made = lab.server.root, {}
    for folder in ("projA", "projB", "projC"):
        (root / folder).mkdir()
        (root / folder / "train.ipynb").write_text(json.dumps(notebook_json("")))
    for folder, text in (("projA", "last words"), ("projC", "all went well")):
        name = str(root / folder / "train.ipynb")
        made[folder] = HandMadeLog(folder, runner="kernel", kernel_id=folder, name=name)
        made[folder].write(text)
    made["projA"].finish(records.Status.FAILED, death={"signal": "SIGKILL"}, created=1)
    made["projC"].finish(created=2)
    for number in range(200):
        HandMadeLog(f"newer{number}").update(status=records.Status.SUCCEEDED)

    notebook = Notebook(lab, "projB/train.ipynb")
    notebook.open()
    view = notebook.open_panel()
    panel = notebook.page.locator(".cl-panel")
    hint, chosen = panel.locator(".cl-hint"), panel.locator("option:checked")
    expect(panel).to_contain_text("This kernel is not being recorded")
    expect(hint).to_be_hidden()
    expect(panel.locator("option:disabled")).to_contain_text("2 older logs are not listed")

    lab.command("docmanager:open", path="projC/train.ipynb", kernelPreference=NO_KERNEL)
    expect(hint).to_have_text("This notebook has no kernel now. This is its last log.Show")
    expect(view.rows).to_have_text(["all went well"])
    (root / "projC/new.ipynb").write_text(json.dumps(notebook_json("")))
    lab.command("docmanager:open", path="projC/new.ipynb", kernelPreference=NO_KERNEL)
    expect(chosen).to_have_text("Kernel of projC/new.ipynb")
    expect(hint).to_contain_text("It has no earlier log.")
    expect(view.root).to_have_count(0)

    lab.server.http.patch("api/contents/projA", json={"path": "projD"}).raise_for_status()
    lab.command("docmanager:open", path="projD/train.ipynb")
    expect(hint).to_contain_text("This notebook's previous kernel died.")
    panel.get_by_role("button", name="Show", exact=True).click()
    expect(view.report).to_contain_text("SIGKILL")
    expect(chosen).to_contain_text("projD/train.ipynb · Died")

    made["projA"].update(error="MemoryError", losses=["Some lines could not be written."])
    expect(chosen).to_have_text(re.compile("Died · SIGKILL · Incomplete · .*: MemoryError"))
    (lab.server.state / "records/damaged.json").write_text("")
    expect(panel.locator("[label=Unreadable] option")).to_contain_text("damaged · Lost")


def test_the_panel_follows_a_rename_and_a_console_and_nothing_opens_on_top_of_it(lab):
    notebook = lab.open(notebook_json("%consolelog on\nprint('from the notebook')"))
    page = notebook.page
    rename = "([old, name]) => jupyterapp.serviceManager.contents.rename(old, name)"
    page.evaluate(rename, [notebook.name, "bert.ipynb"])
    notebook.run(0)
    view = notebook.open_panel()
    expect(view.row("from the notebook")).to_be_visible()
    expect(view.root.locator(".cl-name")).to_have_text("bert.ipynb")

    lab.command("console:create", kernelPreference={"name": "python3"})
    page.evaluate("""async () => {
        const panel = [...jupyterapp.shell.widgets("main")].find((each) => each.console);
        await panel.sessionContext.ready;
        await panel.console.inject("%consolelog on\\nprint('from the console')");
    }""")
    notebook.close_panel()
    page.locator(".jp-CodeConsole-promptCell .cm-content").click()
    lab.command("ipy-consolelog:open")
    expect(view.row("from the console")).to_be_visible()
    view.search.click()
    expect(page.locator(".cl-panel option:checked")).to_contain_text("Kernel of Console")

    def open_from_the_panel(name, content):
        (lab.server.root / name).write_text(content)
        view.search.click()
        lab.command("docmanager:open", path=name, kernelPreference=NO_KERNEL)
        expect(page.locator(".lm-TabBar-tab.jp-mod-current")).to_have_text(name)
        expect(page.locator(".cl-panel")).to_be_visible()
        expect(page.locator(".lm-DockPanel-tabBar")).to_have_count(2)

    open_from_the_panel("beside.txt", "")
    lab.command("application:close")
    open_from_the_panel("beside.ipynb", json.dumps(notebook_json("")))


def test_a_flood_leaves_the_page_usable_and_the_users_prints_intact(lab):
    assert_survives_a_flood(lab)


def test_ten_views_all_stay_live_on_three_connections_and_stop_when_cleared(lab):
    logs = [HandMadeLog(f"log{number}", type="job") for number in range(10)]
    show_all = "import ipy_consolelog as cl\nfor log in cl.list_logs(): display(log)"
    notebook = lab.open(notebook_json(show_all, "print(6 * 7)"))
    page = notebook.page
    page.set_viewport_size({"width": 1400, "height": 2400})
    page.evaluate("""() => {
        window.ours = [];
        new PerformanceObserver((list) => {
            ours.push(...list.getEntries().filter((each) => each.name.includes("/v1/logs")));
        }).observe({ type: "resource" });
    }""")
    notebook.run(0)
    views = View(notebook.output(0))
    for number in range(3):
        for log in logs:
            log.write(f"line {number}")
        expect(views.row(f"line {number}")).to_have_count(10)
    notebook.run(1)
    expect(notebook.output(1)).to_contain_text("42")
    most_at_once = page.evaluate("""Math.max(...ours.map(({ startTime }) =>
        ours.filter((each) => each.startTime <= startTime && startTime < each.responseStart).length
    ))""")
    assert 1 <= most_at_once <= 3

    lab.command("notebook:clear-all-cell-outputs")
    wait_for_requests_to_stop(page, "/consolelog/")


def test_what_the_server_cannot_read_falls_back_to_the_widget_or_the_saved_text(lab):
    """The saved views are the released version's: two of logs that are elsewhere, one of ours."""
    slurm = lab.server.root / "slurm.out"
    slurm.write_text("queued\n")
    here = HandMadeLog()
    here.write("seen without trust")
    cells = notebook_json("import ipy_consolelog as cl\ncl.open_log('slurm.out')", "", "", "")
    for cell, log in zip(
        cells["cells"][1:], [{"id": "gone"}, {}, {"path": str(here.path)}], strict=True
    ):
        (saved,) = json.loads(RELEASED_NOTEBOOK.read_text())["cells"]
        saved["outputs"][0]["data"][MIME_TYPE].update(log)
        cell["outputs"] = saved["outputs"]
    notebook = lab.open(cells)
    for index in (1, 2):
        expect(notebook.output(index)).to_contain_text("saved words", use_inner_text=True)
        expect(notebook.view(index).root).to_have_count(0)
        expect(notebook.output(index)).to_contain_text("Not live", use_inner_text=True)
    expect(notebook.view(3).rows).to_have_text(["seen without trust"])
    expect(notebook.output(1)).not_to_contain_text("widget", ignore_case=True, use_inner_text=True)

    notebook.run(0)
    expect(notebook.view(0).rows).to_have_text(["queued"])
    with slurm.open("a") as file:
        file.write("running\n")
    expect(notebook.view(0).rows).to_have_text(["queued", "running"])
    slurm.write_text("requeued\n")
    expect(notebook.view(0).rows).to_have_text(["requeued"])
    expect(notebook.output(0).locator(".cl-saved")).to_be_hidden()


def test_a_view_keeps_its_keys_from_the_cells_and_leaves_save_to_jupyter(lab):
    HandMadeLog(type="job", name="train").write("max 1\nmin 0")
    sources = ["import ipy_consolelog as cl\ncl.open_log('abc')", "1", "2"]
    notebook = lab.open(notebook_json(*sources))
    notebook.run(0)
    view, keyboard = notebook.view(0), notebook.page.keyboard
    chords = ["Control+Shift+ArrowDown", "Control+Enter", "Alt+Enter", "Control+Shift+M"]
    for part in (".cl-name", ".cl-state", ".cl-row"):
        view.root.locator(part).first.click()
        keyboard.type("ddmax")
        for chord in chords:
            keyboard.press(chord)
    keyboard.press("Control+a")
    selected = notebook.page.evaluate("getSelection().toString()")
    assert "max 1\nmin 0" in selected
    assert "open_log" not in selected

    view.root.locator(".cl-name").click()
    keyboard.type("/min")
    keyboard.press("Control+a")
    keyboard.type("max")
    expect(view.search).to_have_value("max")
    view.stop()
    keyboard.type("dd/")
    expect(view.search).to_be_focused()

    with notebook.page.expect_response(
        lambda each: each.request.method == "PUT" and notebook.name in each.url
    ):
        keyboard.press("Control+s")
    cells = json.loads((lab.server.root / notebook.name).read_text())["cells"]
    assert [("".join(each["source"]), each["execution_count"]) for each in cells] == list(
        zip(sources, [1, None, None], strict=True)
    )


def test_a_files_view_is_live_after_a_reload_and_says_when_its_kernel_has_gone(lab):
    text = lab.server.root / "other.txt"
    text.write_text("first\n")
    job = HandMadeLog(type="job")
    widget = "import ipy_consolelog as cl\ncl.LogWidget('abc')"
    notebook = lab.open(notebook_json("%consolelog logs other.txt", widget, "cl.open_log('abc')"))
    for index in range(3):
        notebook.run(index)
    notebook.close()

    notebook.open()
    view = notebook.view(0)
    text.write_text("first\nsecond\n")
    expect(view.rows).to_have_text(["first", "second"])
    expect(notebook.output(0)).not_to_contain_text("Not live", use_inner_text=True)

    job.write("the last line")
    job.finish(exit_code=0, losses=["Some lines could not be written."])
    expect(notebook.view(2).incomplete).to_contain_text("Some lines could not be written.")
    _, *of_job = saved_forms(notebook.save())
    for saved in of_job:
        assert "SUCCEEDED, exit code 0\nThis log is incomplete. Some lines" in saved
        assert "the last line" in saved
    wait_until(lambda: "first\nsecond" in saved_forms(notebook.save())[0])

    panel = notebook.open_panel()
    notebook.page.get_by_label("Log to show").select_option("abc")
    expect(panel.incomplete).to_contain_text("Some lines could not be written.")

    # From here nobody is at the page, though Playwright's calls would pass for a user's. The view
    # asks once after the last push, and then only a sign from the kernel makes it ask again.
    notebook.page.evaluate(f"""() => {{
        Object.defineProperty(navigator, "userActivation", {{ value: {{}}, configurable: true }});
        {notebook.KERNEL}.iopubMessage.connect((_, {{ content: {{ data }} }}) => {{
            if (data?.method) window.isAnswered = data.method === "custom";
        }});
    }}""")
    text.write_text("first\nsecond\nthird\n")
    expect(view.rows).to_have_count(3)
    lab.skip_time(8)
    notebook.page.wait_for_function("window.isAnswered")
    (kernel,) = lab.server.http.get("api/kernels").json()
    lab.server.http.post(f"api/kernels/{kernel['id']}/restart").raise_for_status()
    lab.skip_time(8)
    expect(view.state).to_have_text("No contact")
    expect(view.root).not_to_contain_text("last output")
    notebook.page.evaluate("delete navigator.userActivation")


def test_a_files_view_is_saved_as_shown_after_a_push_was_lost(lab):
    text = lab.server.root / "other.txt"
    text.write_text("first\n")
    notebook = lab.open(notebook_json("%consolelog logs other.txt"))
    notebook.run(0)
    view = notebook.view(0)
    expect(view.rows).to_have_text(["first"])
    # As when a laptop sleeps, or a page that is opening has yet to make its widgets.
    notebook.page.evaluate(f"""() => {notebook.KERNEL}._comms.forEach((comm) => {{
        const deliver = comm.onMsg;
        comm.onMsg = (message) => {{
            if (window.isLost || !JSON.stringify(message.content).includes("second"))
                return deliver(message);
            window.isLost = true;
        }};
    }})""")
    with text.open("a") as file:
        file.write("second\n")
    notebook.page.wait_for_function("window.isLost")

    lab.skip_time(31)
    view.root.click()
    expect(view.rows).to_have_text(["first", "second"])
    wait_until(lambda: "first\nsecond" in saved_forms(notebook.save())[0])


def test_the_unseen_widget_behind_a_view_falls_silent(lab):
    notebook = lab.open(notebook_json(SUBMIT_COUNTER))
    notebook.page.evaluate("""() => {
        window.pushes = 0;
        const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
        kernel.iopubMessage.connect((_, { header }) => { pushes += header.msg_type == "comm_msg" });
    }""")
    notebook.run(0)

    def silent_for_fifty_lines():
        before = notebook.page.evaluate("pushes")
        notebook.view(0).wait_for_number(wait_for_more_lines(50))
        return notebook.page.evaluate("pushes") == before > 0

    wait_until(silent_for_fifty_lines)
