"""A notebook that was closed ends up as one that was open throughout, in each host."""

import pytest
from playwright.sync_api import expect
from support.browser import Lab
from support.jupyter import HOSTS
from support.long_run import expect_halfway, expect_the_end, expected, start
from support.restoring import results

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def shared_server(servers, host):
    return servers(**HOSTS[host])


@pytest.mark.parametrize("host", HOSTS)
def test_a_page_closed_early_and_reopened_saves_what_one_left_open_does(context, server, host):
    lab = Lab(context, server, classic=host == "notebook-7")
    whole = expected(lab)
    run = start(lab)
    run.notebook.close()
    run.release("away")
    run.wait_at("back")

    run.notebook.open()
    expect_halfway(run)
    expect(run.output("long")).to_contain_text("2/3")
    expect(run.notice).to_contain_text("Restored the outputs of 2 cells.")
    run.release("back")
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
    assert "Skipped" not in run.file.read_text()
