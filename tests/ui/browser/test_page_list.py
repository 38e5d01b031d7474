"""The list of logs on the page of its own."""

import pytest
from playwright.sync_api import expect
from support.handmade import HandMadeLog

from ipy_consolelog import Status

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_the_filter_finds_any_run_and_its_row_tells_it_from_others(context, server):
    (server.root / "Untitled.ipynb").write_text("{}")
    names = [server.root / "Untitled.ipynb", "/a/x/train.ipynb", "/b/x/train.ipynb"]
    for number, name in enumerate(names):
        fields = {"runner": "kernel", "kernel_id": f"listed{number}", "created": 9 - number}
        HandMadeLog(f"old{number}", name=str(name), **fields).finish()
    for number in range(200):
        HandMadeLog(f"newer{number}").update(status=Status.SUCCEEDED)
    server.http.patch("api/contents/Untitled.ipynb", json={"path": "<b>bert.ipynb"})

    page = context.new_page()
    page.goto(f"{server.url}consolelog?log=nothing&token={server.token}")
    expect(page.locator("main")).to_have_text(
        "There is no log with the id 'nothing'. It may have been deleted.", use_inner_text=True
    )
    field, footnote = page.get_by_label("Filter logs"), page.locator(".cl-footnote")
    titles = page.locator(".cl-link-name")
    expect(footnote).to_contain_text("3 older logs are not listed.")
    field.fill("BERT")
    expect(titles).to_have_text(["<b>bert.ipynb root"])
    titles.click()
    expect(page.locator(".cl-name")).to_have_text("<b>bert.ipynb")
    field.fill("train")
    expect(titles).to_have_text(["train.ipynb a/x", "train.ipynb b/x"])
    field.fill("gpt")
    expect(footnote).to_have_text("No log matches “gpt”.")
    expect(titles).to_have_count(0)

    HandMadeLog("bad-cell").finish(error="ValueError: <i>bad</i>")
    HandMadeLog("bad-disk").finish(losses=["No space left on device."])
    (server.state / "records/bad-record.json").write_text("")
    field.fill("bad-")
    remarks = page.locator(".cl-link-remark")
    expect(remarks).to_contain_text(
        ["Incomplete: No space left on device.", "ValueError: <i>bad</i>", "Cannot read the status"]
    )
    remarks.last.click()
    expect(page.locator("main .cl-notice")).to_contain_text("bad-record.json")
