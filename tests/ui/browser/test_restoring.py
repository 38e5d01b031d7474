"""The reason for the project, in each host: coming back to a notebook that is still running."""

import pytest
from playwright.sync_api import expect
from support.browser import Lab
from support.cells import SUBMIT_COUNTER
from support.jupyter import HOSTS
from support.long_run import expect_halfway, expect_the_end, expected, start
from support.restoring import results

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def shared_server(servers, host):
    return servers(**HOSTS[host])


def expect_a_live_job(view):
    view.root.scroll_into_view_if_needed()
    view.assert_live_and_whole()
    view.scroller.click()
    view.page.keyboard.type("dd/")  # To Jupyter, the first two mean "delete this cell".
    expect(view.search).to_be_focused()
    view.stop()
    expect(view.state).to_have_text("Stopped")


@pytest.mark.parametrize("host", HOSTS)
def test_a_page_closed_early_and_reopened_saves_what_one_left_open_does(context, server, host):
    lab = Lab(context, server, classic=host == "notebook-7")
    whole = expected(lab)
    run = start(lab, SUBMIT_COUNTER)
    run.notebook.close()
    run.release("away")
    run.wait_at("back")

    run.notebook.open()
    expect_halfway(run)
    expect(run.output("long")).to_contain_text("2/3")
    expect(run.notice).to_contain_text("Restored the outputs of 2 cells.")
    expect_a_live_job(run.notebook.view(0))
    panel = run.notebook.open_panel()
    expect(panel.row("while away")).to_have_count(1)
    expect(panel.root.locator(".cl-cell-outcome", has_text="running")).to_have_count(1)
    run.release("back")
    expect(panel.row("about to fail")).to_have_count(1)
    expect_the_end(run)
    assert results(run.held()) == whole

    # The file is as it was left, so now everything has ended before the notebook is opened.
    run.leave()
    run.notebook.open()
    expect_the_end(run)
    saved = run.save()
    assert results(saved) == whole
    assert set(saved["metadata"]) == {"kernelspec", "language_info"}
    assert not any(cell["metadata"] for cell in saved["cells"])
    assert "Skipped" not in run.text_on_disk()
