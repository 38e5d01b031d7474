"""The viewer's own behaviour, on the page of its own. The tests write the logs."""

import os
import re
import signal
import sys
import time

import pytest
from jobs.helpers import kill_recorder
from playwright.sync_api import expect
from support import wait_until
from support.browser import View, is_firefox, wait_for_requests_to_stop
from support.cells import MAX_ROWS
from support.handmade import HandMadeLog

import ipy_consolelog as cl
from ipy_consolelog._store.runs import liveness

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def numbers(start, stop):
    return "\n".join(f"line {number}" for number in range(start, stop))


def write_cell(made, n, source, output, end="state=ok seconds=1.5"):
    made.write(f"cell n={n} state=running id=c{n}", "log")
    made.write(source, "in")
    made.write(output)
    if end:
        made.write(f"cell n={n} id=c{n} {end}", "log")


@pytest.fixture
def made(server):
    return HandMadeLog()


@pytest.fixture
def show(context, server):
    def show(log_id="abc"):
        page = context.new_page()
        page.goto(f"{server.url}consolelog?log={log_id}&token={server.token}")
        return View(page.locator(".cl-viewer"))

    return show


def test_it_follows_until_the_user_scrolls_up_and_has_a_way_back(made, show):
    made.write(numbers(0, 200))
    view = show()
    expect(view.row("line 199")).to_be_in_viewport()
    made.write(numbers(200, 300))
    expect(view.row("line 299")).to_be_in_viewport()

    view.scroller.hover()
    view.page.mouse.wheel(0, -100_000)
    expect(view.row("line 0")).to_be_in_viewport()
    made.write(numbers(300, 400))
    view.wait_for_number(399)
    expect(view.row("line 0")).to_be_in_viewport()

    view.button("Follow").click()
    made.write("line 400")
    expect(view.row("line 400")).to_be_in_viewport()


def test_scrolling_reaches_every_line_in_bounded_memory_and_keeps_the_place(made, show):
    made.write(numbers(0, 8000))
    view = show()
    view.wait_for_number(7999)
    while (first := view.numbers()[0]) > 0:
        view.scroll_to(0)
        view.wait_for_number(first - 1)
        expect(view.row(f"line {first}")).to_be_in_viewport()
    assert view.numbers() == list(range(len(view.numbers())))
    while (last := view.numbers()[-1]) < 7999:
        view.scroll_to(10**7)
        view.wait_for_number(last + 1)
    assert view.numbers() == list(range(8000 - MAX_ROWS, 8000))


def test_a_gigabyte_log_opens_with_one_small_request(made, show, context):
    made.write("first")
    with made.path.open("r+b") as file:
        file.truncate(10**9)
    made.write(f"\n{numbers(0, 5000)}")
    made.finish()
    responses = []
    context.on("response", lambda each: "/lines" in each.url and responses.append(each))
    view = show()
    expect(view.row("line 4999")).to_be_in_viewport()
    assert sum(len(each.body()) for each in responses) < 300_000


def test_a_reader_who_scrolled_up_is_left_alone_by_a_flood(made, show):
    made.write(numbers(0, 200))
    view = show()
    view.wait_for_number(199)
    view.scroll_to(0)
    expect(view.button("Follow")).to_be_visible()
    made.write(numbers(200, 100_000))
    made.finish()
    expect(view.state).to_have_text("Ended")
    expect(view.row("line 0")).to_be_in_viewport()
    view.button("End").click()
    expect(view.row("line 99999")).to_be_in_viewport()


def test_lines_that_rotation_deleted_are_marked_where_they_were(show):
    made = HandMadeLog(max_bytes=2000, max_parts=3)
    for number in range(300):
        made.write(f"line {number}")
    view = show()
    view.wait_for_number(299)
    held = view.numbers()
    after_hole = next(number for index, number in enumerate(held) if number != index)
    expect(view.root.locator("[data-marker=gap] + [data-kind=out]").first).to_have_text(
        f"line {after_hole}"
    )


def test_a_network_that_swallows_requests_is_reported(made, show, context):
    context.clock.install()
    view = show()
    expect(view.state).to_have_text("Running")
    held = []
    view.page.route("**/lines?*", lambda route: held.append(route), times=1)
    wait_until(lambda: view.page.wait_for_timeout(20) or held)
    context.clock.fast_forward(6000)
    expect(view.state).to_have_text("No contact")
    made.write("line 0")
    held[0].continue_()
    expect(view.rows).to_have_text(["line 0"])
    expect(view.notice).to_be_hidden()


def test_a_bar_moves_in_place(made, show):
    made.write("10%", "err", "~")
    made.show_live("10%")
    view = show()
    expect(view.rows).to_have_text(["10%"])
    made.show_live("60%")
    expect(view.rows).to_have_text(["60%"])
    made.write("100%", "err")
    made.finish()
    expect(view.state).to_have_text("Ended")
    expect(view.rows).to_have_text(["100%"])


def test_colours_show_and_errors_are_set_apart(made, show):
    made.write("plain \x1b[1;31mred\x1b[0m")
    for kind in ("out", "err", "exc"):
        made.write(kind, kind)
    view = show()
    expect(view.root.get_by_text("red", exact=True)).to_have_css("color", "rgb(198, 40, 40)")
    background = "(node) => getComputedStyle(node).backgroundColor"
    assert len({view.row(kind).evaluate(background) for kind in ("out", "err", "exc")}) == 3
    if is_firefox(view.page):  # It cannot be told to prefer a scheme while it runs.
        view.root.evaluate("(node) => { node.style.colorScheme = 'dark' }")
    else:
        view.page.emulate_media(color_scheme="dark")
    expect(view.root.get_by_text("red", exact=True)).to_have_css("color", "rgb(255, 127, 118)")


FAILING = """
import sys, traceback
def say(text): print(text, file=sys.stderr)
say("a warning\\n  with a second line")
for attempt in (lambda: compile("(", "made.py", "exec"), lambda: 1 / 0):
    try:
        attempt()
    except Exception:
        for line in traceback.format_exc().splitlines():
            say(f"[rank1]: {line}")
            say("[rank0]: goes on")
    say("retrying: yes")
try:
    {}["lr"]
except KeyError:
    raise ValueError("bad input")
"""


def test_a_jobs_tracebacks_are_red_and_its_other_errors_are_not(show):
    job = cl.submit([sys.executable, "-c", FAILING])
    job.wait()
    view = show(job.id)
    expect(view.rows.last).to_have_text("ValueError: bad input")
    edges = view.rows.evaluate_all(
        "(rows) => rows.map((row) => [row.textContent, getComputedStyle(row).boxShadow])"
    )
    others = {text for text, edge in edges if text and "rgb(183, 28, 28)" not in edge}
    assert others == {"a warning", "  with a second line", "[rank0]: goes on", "retrying: yes"}


def test_cells_show_their_outcome_and_fold(made, show):
    write_cell(made, 1, "load()", "loaded")
    write_cell(made, 2, "fit()", "oops", "state=error seconds=75 error=ValueError")
    write_cell(made, 3, "fit(again)", "epoch 1", end=None)
    made.update(cell={"n": 3, "id": "c3", "started": time.time()})
    view = show()
    outcomes = view.root.locator(".cl-cell-outcome")
    expect(outcomes).to_have_text(["ok · 1.5s", "ValueError · 1m 15s", re.compile("running · ")])

    first = view.root.get_by_role("button", name="In [1] load()")
    first.press("Enter")
    expect(view.row("loaded")).to_have_count(0)
    first.press("Enter")
    expect(view.row("loaded")).to_be_visible()


def test_a_running_cell_is_named_even_if_its_source_is_not_loaded(made, show):
    made.update(cell={"n": 2, "id": "c2", "started": time.time(), "first_line": "fit('<b>')"})
    write_cell(made, 2, "fit('<b>')", numbers(0, 20_000), end=None)
    expect(show().root.get_by_role("button", name="In [2] fit('<b>')")).to_be_visible()


def test_folding_a_huge_cell_skips_it_without_reading_it(made, show, context):
    write_cell(made, 1, "load()", "loaded")
    write_cell(made, 2, "fit()", numbers(0, 200_000))
    requests = []
    context.on("request", lambda each: "before=" in each.url and requests.append(each))
    view = show()
    header = view.root.get_by_role("button", name="In [2]")
    header.click()
    expect(view.row("loaded")).to_be_visible()
    assert len(requests) < 5

    header.click()
    expect(view.row("line 0")).to_be_in_viewport()
    assert view.numbers() == list(range(len(view.numbers())))


def test_search_covers_the_whole_log(made, show):
    for block in range(3):
        made.write(f"an \x1b[31mErr\x1b[0mor in block {block}")
        made.write(numbers(block * 10_000, (block + 1) * 10_000))
    view = show()
    current = view.root.locator(".cl-current")
    view.scroller.press("/")
    view.page.keyboard.type("error")
    expect(view.tally).to_have_text("3 lines")

    for key, block in [("Enter", 0), ("Enter", 1), ("Shift+Enter", 0), ("Shift+Enter", 2)]:
        view.search.press(key)
        expect(view.tally).to_have_text(f"{block + 1} of 3")
        expect(current).to_have_text(f"an Error in block {block}")
        expect(current).to_be_in_viewport()
    expect(current.locator("mark")).to_have_text(["Err", "or"])

    view.button("Show only matching lines").click()
    expect(view.rows).to_have_count(3)
    made.write("one more error")
    expect(view.rows).to_have_count(4)
    expect(view.tally).to_have_text("3 of 4")

    view.search.press("Escape")
    expect(view.row("line 20000")).to_be_in_viewport()


def test_a_match_anywhere_in_a_long_line_can_be_seen(made, show):
    places = [4900, 4997, 30_000]  # Before the cut, across it, and past it.
    for place in places:
        made.write(f"{'x ' * place:.{place}}\x1b[31mNeed\x1b[0mle {place}{' y' * 3000}")
    view = show()
    view.page.set_viewport_size({"width": 800, "height": 400})
    view.search.fill("needle")
    expect(view.tally).to_have_text("3 lines")
    expect(view.rows.last.locator("mark")).to_have_text("Needle")
    for toggle in ("Wrap long lines", "Show only matching lines", "Wrap long lines"):
        for place in places:
            view.search.press("Enter")
            current = view.root.locator(".cl-current")
            expect(current).to_contain_text(f"Needle {place}")
            expect(current.locator("mark").last).to_be_in_viewport()
        view.button(toggle).click()


def test_the_keyboard_reaches_both_ends_and_the_toggles_are_remembered(made, show):
    made.write(numbers(0, 3000))
    made.write("wide " * 400)
    view = show()
    view.wait_for_number(2999)
    view.scroller.press("Home")
    expect(view.row("line 0")).to_be_in_viewport()
    view.scroller.press("End")
    expect(view.row("line 2999")).to_be_in_viewport()

    overflows = "(node) => node.scrollWidth > node.clientWidth"
    # Firefox leaves `attr` unresolved here.
    shown_time = """(node) => getComputedStyle(node, "::before").content
        .replace("attr(data-time)", JSON.stringify(node.dataset.time))"""
    assert not view.scroller.evaluate(overflows)
    assert view.rows.last.evaluate(shown_time) == "none"
    view.scroller.press("w")
    view.scroller.press("t")
    view.page.reload()
    assert re.fullmatch(r'"\d\d:\d\d:\d\d"', view.rows.last.evaluate(shown_time))
    assert view.scroller.evaluate(overflows)


def test_what_came_while_away_is_marked_and_can_be_jumped_to(made, show):
    made.write(numbers(0, 10))
    view = show()
    view.wait_for_number(9)
    made.write("line 10")
    view.wait_for_number(10)
    expect(view.root.locator(".cl-divider")).to_have_count(0)
    view.page.close()

    made.write(numbers(11, 5000))
    view = show()
    view.button("New since you left").click()
    after_mark = view.root.locator(".cl-divider + .cl-row")
    expect(after_mark).to_have_text("line 11")
    expect(after_mark).to_be_in_viewport()


def test_the_age_of_the_last_output_and_the_way_it_ended_are_shown(made, show):
    made.update(type="job", last_output=time.time() - 7260)
    view = show()
    expect(view.root).to_contain_text("last output 2h 01m ago")
    made.finish(cl.Status.FAILED, exit_code=3)
    expect(view.state).to_have_text("Failed")
    expect(view.root).to_contain_text("exit code 3")
    expect(view.button("Stop")).to_be_hidden()


def test_a_dead_recorder_and_a_missing_log_are_reported_as_that(made, show):
    made.update(type="job")
    view = show()
    expect(view.state).to_have_text("Running")
    made.lose_recorder()
    expect(view.state).to_have_text("Lost")
    expect(view.report).to_contain_text("the outcome is unknown")
    expect(show("nothing").notice).to_contain_text("There is no log with the id 'nothing'")


def test_a_log_that_lacks_something_or_whose_last_cell_failed_is_no_clean_success(show):
    job = cl.submit("echo printed")
    job.wait()
    job.log.path.unlink()
    view = show(job.id)
    expect(view.incomplete).to_contain_text(f"The log is no longer at {job.log.path}")
    expect(view.state).to_have_text("Succeeded")
    expect(view.state).to_have_attribute("data-look", "warning")
    expect(view.root).not_to_contain_text("Nothing was printed")

    HandMadeLog(name="by papermill").finish(runner="kernel", error="ValueError: <b>bad</b>")
    view.page.get_by_role("link", name="by papermill").click()
    expect(view.root).to_contain_text("Its last cell failed: ValueError: <b>bad</b>")
    expect(view.state).to_have_attribute("data-look", "failed")
    expect(view.incomplete).to_be_hidden()


def test_a_lost_job_can_be_stopped_for_as_long_as_it_runs(show):
    stopped, ending = (cl.submit(["sleep", "600"]) for _ in range(2))
    for job in (stopped, ending):
        kill_recorder(job)
    view = show(stopped.id)
    expect(view.state).to_have_text("Lost")
    view.stop()
    expect(view.state).to_have_text("Stopped")
    expect(view.incomplete).to_be_visible()
    expect(view.button("Stop")).to_be_hidden()

    view.page.locator(f"a[href$='={ending.id}']").click()
    expect(view.button("Stop")).to_be_visible()
    os.kill(liveness.load(ending.id).pid, signal.SIGKILL)
    expect(view.button("Stop")).to_be_hidden()
    expect(view.state).to_have_text("Lost")


def test_stop_asks_first(show):
    job = cl.submit("sleep 600")
    view = show(job.id)
    posts = []
    view.page.on("request", lambda each: each.method == "POST" and posts.append(each))
    view.button("Stop").click()
    view.page.keyboard.press("Enter")  # The focus is on Cancel.
    view.stop()
    expect(view.state).to_have_text("Stopped")
    assert len(posts) == 1


def test_download(made, show):
    made.write("kept")
    made.finish(runner="kernel", name="/home/ada/bert.ipynb", last_output=time.time())
    view = show()
    with view.page.expect_download() as download:
        view.button("Download the log").click()
    assert re.fullmatch(r"bert_[-\d]{10}_[-\d]{8}\.log", download.value.suggested_filename)
    assert download.value.path().read_bytes() == made.path.read_bytes()

    made.path.unlink()
    view.button("Download the log").click()
    expect(view.notice).to_contain_text(f"The log is no longer at {made.path}")


def test_finished_and_closed_views_stop_polling(made, show):
    HandMadeLog("done", name="the finished one").finish()
    view = show()
    expect(view.state).to_have_text("Running")
    view.page.get_by_role("link", name="the finished one").click()
    expect(view.state).to_have_text("Ended")
    wait_for_requests_to_stop(view.page, "/lines")


def test_markup_and_escapes_stay_text(show):
    markup = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
    escapes = r"\033]8;;javascript:ran=1\007link\033]8;;\007\033[2J\033[31m<b>red</b>\033[0m"
    job = cl.submit(["printf", f"{markup}\\n{escapes}\\n"])
    view = show(job.id)
    expect(view.rows).to_have_text([markup, "link<b>red</b>"])
    expect(view.root.locator(".cl-name")).to_contain_text(markup)
    expect(view.page.get_by_role("link")).to_contain_text("<script>")
    view.search.fill("<img")
    expect(view.root.locator("mark")).to_have_text("<img")
    expect(view.page.locator(":is(aside, main) :is(script, img, b), main a")).to_have_count(0)
    assert view.page.evaluate("window.ran") is None
