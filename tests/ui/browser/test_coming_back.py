"""The reason for the project, in each host that we claim."""

import pytest
from playwright.sync_api import expect
from support.browser import Notebook, notebook_json
from support.cells import BUSY_COUNTING, SUBMIT_COUNTER
from support.jupyter import OLDEST_PYTHON

pytestmark = [pytest.mark.browser, pytest.mark.slow]

HOSTS = {
    "lab": {},
    "lab-under-a-base-url": {"base_url": "/user/ada/"},
    "notebook-7": {"app": "notebook"},
    "oldest-lab": {"python": OLDEST_PYTHON},
}


@pytest.fixture(scope="module", params=HOSTS)
def server_options(request):
    return HOSTS[request.param]


def test_a_page_reopened_while_the_kernel_is_busy_has_everything_live(
    context, server, server_options
):
    cells = notebook_json(SUBMIT_COUNTER, "%consolelog on", BUSY_COUNTING)
    notebook = Notebook(context, server, cells, classic=server_options.get("app") == "notebook")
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
