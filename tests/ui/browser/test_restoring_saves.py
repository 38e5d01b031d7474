"""Only a save that reaches the notebook's own file counts as having saved its outputs."""

import json

import pytest
from playwright.sync_api import expect
from support.browser import Lab, wait_for_requests_to_stop
from support.jupyter import HOSTS, hosts
from support.restoring import PANEL, Run, results

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def shared_server(servers, host):
    return servers(**HOSTS[host])


def save_as(run, name):
    """Go through the Save As dialog. Returns what the new file holds."""
    run.page.evaluate(f"() => {{ window.savingAs = {PANEL}.context.saveAs() }}")
    run.page.locator(".jp-Dialog input").fill(name)
    run.page.locator(".jp-Dialog button.jp-mod-accept").click()
    run.page.evaluate("savingAs")
    return json.loads((run.root / name).read_text())


@pytest.mark.parametrize("host", hosts("lab", "oldest-lab"))
def test_after_save_as_the_original_is_restored_until_it_is_saved_itself(context, server, host):
    run = Run(Lab(context, server), {"only": "print('only ran')"})
    run.run_all()
    run.wait_for_run_all()
    copy = save_as(run, f"copy-{run.file.name}")
    assert results(copy) == results(run.held())
    original = run.text_on_disk()
    assert results(json.loads(original)) == {"only": (None, [])}
    wait_for_requests_to_stop(run.page, "/consolelog/")
    run.leave()
    run.come_back()
    expect(run.output("only")).to_have_text("only ran")

    # After a real save, outputs that someone removes from the file stay removed.
    assert results(run.save()) == results(copy)
    run.leave()
    run.file.write_text(original)
    run.come_back()
    assert not run.outputs("only")
