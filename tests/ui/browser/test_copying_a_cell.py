"""The button that copies a whole cell, on the page of its own and in the widget."""

import pytest
from playwright.sync_api import expect
from support.browser import View, notebook_json
from support.cli import cli_here
from support.handmade import HandMadeLog

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture
def expected(server):
    """Writes two cells with one number. The second has far more than a viewer loads."""
    made = HandMadeLog(runner="kernel", max_bytes=200_000)
    output = "\n".join(["<b>é</b>" * 2000, *(f"line {number}" for number in range(12_000))])
    for cell_id, text in (("a", "earlier"), ("b", output)):
        made.write(f"cell n=2 state=running id={cell_id}", "log")
        made.write("fit()", "in")
        made.write(f"\x1b[32m{text}\x1b[0m")
        made.write(f"cell n=2 id={cell_id} state=ok seconds=1.5", "log")
    text = f">>> # In [2]\n>>> fit()\n{output}\n>>> # In [2] succeeded after 1.5s\n"
    assert cli_here("logs", "abc", "--cell", "2").stdout.endswith(text)
    return text


def copy_and_paste(view):
    """As on plain http, where a page has no `navigator.clipboard`."""
    view.page.evaluate("delete Navigator.prototype.clipboard")
    expect(view.row("line 11999")).to_be_in_viewport()
    expect(view.row("line 0")).to_have_count(0)
    view.button("Copy this cell's lines").last.click()
    expect(view.button("Copied")).to_be_visible()
    view.page.evaluate("""() => addEventListener("paste", (event) => {
        window.pasted = event.clipboardData.getData("text/plain");
        event.preventDefault();
    }, {capture: true, once: true})""")
    view.search.press("Control+v")
    return view.page.wait_for_function("window.pasted").json_value()


def test_the_page_copies_the_lines_that_it_has_not_loaded_too(expected, context, server):
    page = context.new_page()
    page.goto(f"{server.url}consolelog?log=abc&token={server.token}")
    view = View(page.locator(".cl-viewer"))
    assert copy_and_paste(view) == expected

    # The text of a copy that the browser refused is not used by a much later press.
    page.evaluate("() => { document.execCommand = () => false; }")
    view.button("Copy this cell's lines").last.click()
    expect(page.get_by_text("not copied yet")).to_be_visible()
    page.evaluate("() => { const now = Date.now; Date.now = () => now() + 60_000; }")
    with page.expect_request("**/_cell?*"):
        view.button("Copy this cell's lines").last.click()


def test_the_widget_copies_them_through_its_kernel(expected, lab):
    notebook = lab.open(notebook_json("import ipy_consolelog as cl\ncl.LogWidget('abc')"))
    asked = []
    notebook.page.on("request", lambda each: "/_cell" in each.url and asked.append(each))
    notebook.run(0)
    assert (copy_and_paste(notebook.view(0)), asked) == (expected, [])
