"""The reason for the project, in each host that we claim."""

import pytest
from playwright.sync_api import expect
from support.browser import Lab, notebook_json
from support.cells import BUSY_COUNTING, SUBMIT_COUNTER
from support.jupyter import HOSTS

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def shared_server(servers, host):
    return servers(**HOSTS[host])


@pytest.mark.parametrize("host", HOSTS)
def test_a_page_reopened_while_the_kernel_is_busy_has_everything_live(context, server, host):
    lab = Lab(context, server, classic=host == "notebook-7")
    notebook = lab.open(notebook_json(SUBMIT_COUNTER, "%consolelog on", BUSY_COUNTING))
    notebook.run(0)
    notebook.run(1)
    notebook.start(2)
    expect(notebook.output(2)).to_contain_text("line 5")
    notebook.close()

    notebook.open()
    panel = notebook.open_panel()
    panel.assert_live_and_whole()
    expect(panel.root.locator(".cl-cell-outcome").last).to_contain_text("running")

    job = notebook.view(0)
    job.root.scroll_into_view_if_needed()
    job.assert_live_and_whole()
    job.scroller.click()
    notebook.page.keyboard.type("dd/")  # To Jupyter, the first two mean "delete this cell".
    expect(job.search).to_be_focused()
    job.stop()
    expect(job.state).to_have_text("Stopped")
    panel.assert_live_and_whole()  # So the cell was running all along.
