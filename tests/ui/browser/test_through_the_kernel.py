"""JupyterLab with the server extension off, which leaves only the widget."""

import contextlib
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import JobTableView, View, notebook_json, saved_forms
from support.cells import BUSY, SUBMIT_COUNTER, assert_survives_a_flood, wait_for_more_lines
from support.handmade import HandMadeLog

import ipy_consolelog as cl

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture(scope="module")
def shared_server(servers):
    return servers(on=False)


def test_the_output_and_a_boxed_widget_are_live_and_stop_never_fires_late(lab):
    assert lab.server.http.get("consolelog/api/v1/version").status_code == 404
    boxed = f"import ipywidgets as w\ndisplay(w.HBox([w.Label('a'), cl.LogWidget(job)]))\n{BUSY}"
    notebook = lab.open(notebook_json(SUBMIT_COUNTER, boxed, "print('drained')"))
    notebook.page.set_viewport_size({"width": 1400, "height": 1600})
    notebook.run(0)
    notebook.view(0).wait_for_number(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("busy")
    output, widget = notebook.view(0), notebook.view(1)
    expect(notebook.output(1).locator(".widget-hbox .cl-viewer")).to_be_visible()
    output.assert_live_and_whole()
    widget.assert_live_and_whole()

    widget.stop()
    expect(widget.notice).to_contain_text("The kernel is busy, so the job was not stopped")
    (lab.server.root / "end-cell").touch()
    notebook.run(2)
    widget.wait_for_number(wait_for_more_lines(40))
    expect(widget.state).to_have_text("Running")

    widget.stop()
    expect(widget.state).to_have_text("Stopped")
    expect(output.state).to_have_text("Stopped")
    expect(widget.notice).to_be_hidden()
    wait_until(lambda: "STOPPED" in saved_forms(notebook.save())[0])


@pytest.mark.long
def test_a_cells_table_grows_and_is_saved_with_its_outcomes(lab):
    sweep = "for code in (0, 3, 0): cl.submit(f'echo code {code}; exit {code}').wait()"
    notebook = lab.open(notebook_json(f"import ipy_consolelog as cl\n{sweep}\n{BUSY}"))
    notebook.start(0)
    table = JobTableView(notebook.output(0))
    expect(table.tally).to_have_text(["1 failed", "2 succeeded"])
    wait_until(lambda: "3 jobs: 1 failed, 2 succeeded</b>" in saved_forms(notebook.save())[0])
    (lab.server.root / "end-cell").touch()
    table.failed.click()
    expect(table.log.rows).to_have_text(["code 3"])


def test_jobs_side_by_side_can_be_told_apart(lab):
    names = [f"python train.py --model resnet50 --lr {rate}" for rate in (0.1, 0.01, 0.01)]
    for number, name in enumerate(names):
        HandMadeLog(f"run{number}", type="job", name=name, last_output=1)
    boxed = "w.HBox([cl.LogWidget(f'run{number}') for number in range(3)])"
    notebook = lab.open(notebook_json(f"import ipy_consolelog as cl, ipywidgets as w\n{boxed}"))
    notebook.page.set_viewport_size({"width": 1280, "height": 800})
    notebook.run(0)
    views = View(notebook.output(0))
    expect(views.root.locator(".cl-name")).to_have_text(names)
    expect(views.root.locator(".cl-id")).to_have_text(["run0", "run1", "run2"])
    assert not views.root.locator(".cl-name").evaluate_all("""(nodes) => nodes.some(
        (node) => node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight
    )""")
    for each in views.root.locator(".cl-id").all():
        expect(each).to_be_in_viewport(ratio=0.99)


def test_history_search_and_download_wait_for_the_kernel_and_then_work(lab, downloads):
    made = HandMadeLog(type="job", name="<img src=x>")
    made.write("<b>needle</b>\n" + "\n".join(f"line {number}" for number in range(900)))
    cells = notebook_json(f"import ipy_consolelog as cl\ndisplay(cl.LogWidget('abc'))\n{BUSY}")
    notebook = lab.open(cells)
    notebook.start(0)
    view = notebook.view(0)
    expect(view.row("line 899")).to_be_in_viewport()
    # Lines that the kernel has already pushed may come first, and leave the view further down.
    waiting = "Earlier lines cannot be loaded yet. The kernel is busy"
    wait_until(lambda: view.scroll_to(0) or waiting in view.root.text_content(), what=waiting)
    view.search.fill("needle")
    expect(view.tally).to_have_text("waiting")
    made.write("line 900")
    view.wait_for_number(900)

    (lab.server.root / "end-cell").touch()
    view.wait_for_number(0)
    assert view.numbers() == list(range(901))
    expect(view.tally).to_have_text("1 line")
    view.search.press("Enter")
    expect(view.row("<b>needle</b>")).to_be_in_viewport()
    expect(view.root.locator(".cl-name")).to_have_text("<img src=x>")
    view.button("Download the log").click()

    def is_saved():  # Playwright hears nothing from Firefox of a file that the page has made.
        with contextlib.suppress(FileNotFoundError):  # It is renamed once it is whole.
            return made.path.read_bytes() in map(Path.read_bytes, downloads.iterdir())

    wait_until(is_saved)

    notebook.close()
    made.write("line 901")
    notebook.open()
    notebook.view(0).wait_for_number(901)


def test_a_job_that_ends_while_the_network_is_down_is_not_shown_as_running(lab):
    notebook = lab.open(notebook_json(SUBMIT_COUNTER))
    notebook.run(0)
    view = notebook.view(0)
    view.wait_for_number(5)

    lab.network.cut()
    lab.skip_time(60)
    expect(view.notice).to_contain_text("The kernel is not answering")
    (lab.server.root / "end-job").touch()
    (log,) = cl.list_logs()
    printed = len(list(log.follow())) - 1
    lab.network.mend()
    notebook.reconnect()

    expect(view.state).to_have_text("Succeeded")
    view.scroll_to(0)
    view.wait_for_number(0)
    assert view.numbers() == list(range(printed))


def test_an_idle_widget_whose_kernel_has_gone_says_so(lab):
    HandMadeLog()
    cells = notebook_json("import ipy_consolelog as cl\ncl.LogWidget('abc')")
    notebook = lab.open(cells)
    notebook.run(0)
    view = notebook.view(0)
    expect(view.state).to_have_text("Running")
    (kernel,) = lab.server.http.get("api/kernels").json()
    lab.server.http.post(f"api/kernels/{kernel['id']}/restart").raise_for_status()
    lab.skip_time(3600)
    view.scroller.click()
    expect(view.state).to_have_text("No contact")


@pytest.mark.long  # The view's half is proved in Lab, and the feed's in test_display.
def test_a_flood_leaves_the_page_usable_and_the_users_prints_intact(lab):
    assert_survives_a_flood(lab)
