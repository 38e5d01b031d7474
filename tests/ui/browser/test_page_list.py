"""Finding a run on the page of its own."""

import re
import time
from datetime import date

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import View
from support.handmade import HandMadeLog

from ipy_consolelog import Status

pytestmark = [pytest.mark.browser, pytest.mark.slow]

COMMIT = "3f2a9c1d" * 5
SHARED = "--data /data/wikitext-103/train.jsonl --batch-size 32 --warmup 1000 --weight-decay 0.01"


class Page:
    def __init__(self, context, server, query=""):
        self.page = page = context.new_page()
        page.goto(f"{server.url}consolelog?{query}&token={server.token}")
        self.view = View(page.locator(".cl-viewer"))
        self.names = page.locator(".cl-link-title")
        self.matches = page.locator("a.cl-match")
        self.current = page.locator(".cl-current")
        self.progress = page.locator(".cl-progress p")
        self.search = page.get_by_label("Search all logs")

    def field(self, label):
        return self.page.get_by_role("textbox", name=label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def detail(self, name):
        return self.page.locator(f".cl-details dt:text-is('{name}') + dd")


def script(log_id, *arguments, **fields):
    command = ["/venv/bin/python", "train.py", *arguments]
    return HandMadeLog(log_id, runner="script", name="train.py", command=command, **fields)


def test_among_fifty_runs_the_one_that_printed_nan_is_found_and_tells_what_it_was(context, server):
    for seed in range(50):
        origin = {"cwd": f"/data/my runs/{seed}", "git_commit": COMMIT if seed == 17 else "0" * 40}
        made = script(f"run{seed}", *SHARED.split(), "--seed", str(seed), **origin)
        if seed == 17:
            made.write("\n".join(f"loss {'NaN' if n in (9, 59, 109) else n}" for n in range(1100)))
        made.write("loss 0.25")
        made.finish(created=1000 + seed, ended=1090 + seed)

    def row_of(seed):
        return re.compile(rf"^train.py --data .* … --seed {seed} in {seed} $")

    site = Page(context, server)
    page = site.page
    expect(site.names).to_have_text([row_of(seed) for seed in reversed(range(50))])
    expect(page.locator(".cl-link-detail").first).to_have_text(re.compile("Ended.*19[67].*1m 30s"))
    page.keyboard.press("/")
    expect(site.search).to_be_focused()
    page.keyboard.insert_text("nan")
    expect(site.progress).to_have_text("Found in 1 of 50 runs.")
    expect(site.names).to_have_text([row_of(17)])
    expect(site.matches).to_have_text(["loss NaN"] * 3)

    def expect_match_after(text):
        expect(page.locator(f".cl-row:has(:text-is('{text}')) + .cl-current")).to_be_in_viewport()

    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    expect_match_after("loss 58")
    expect(site.view.scroller).to_be_focused()
    expect(site.view.tally).to_have_text("3 lines")
    site.view.button("Details of the run").click()
    expect(site.detail("Command")).to_have_text(f"/venv/bin/python train.py {SHARED} --seed 17")
    expect(site.detail("Folder")).to_have_text("/data/my runs/17")
    expect(site.detail("Commit")).to_have_text(COMMIT)
    site.view.button("Previous match").click()
    expect_match_after("loss 8")

    assert re.search(r"/consolelog\?q=nan&log=run17&at=[\w-]+$", page.url)
    page.reload()
    expect_match_after("loss 58")
    expect(site.search).to_have_value("nan")
    site.matches.nth(2).click()
    expect_match_after("loss 108")
    page.go_back()
    expect_match_after("loss 58")
    page.go_back()
    page.go_back()
    expect(site.search).to_have_value("")
    expect(site.names).to_have_count(50)


def test_filters_take_what_people_type_and_all_of_it_stays_text(context, server):
    markup, odd, now = "<img src=x>", "a.*[b]\\ &#?+%20", time.time()
    (folder := server.root / "my <b>runs").mkdir(exist_ok=True)
    made = script("odd", markup, cwd=str(folder), created=now - 9 * 86400)
    made.write(f"{markup} {odd}\na-[b]")
    made.finish(Status.FAILED, ended=now - 8 * 86400, error=f"ValueError: {markup}")
    gone = script("gone", "gone", last_output=now)
    gone.finish()
    gone.path.unlink()
    for rank in (0, 1):
        script(f"rank{rank}", rank=rank, launch="one")
    (server.state / "records/damaged.json").write_text("")
    ranks = [re.compile(r"python train.py #\w+ rank 0"), re.compile(r"^\s*#\w+ rank 1")]
    odd_name = f"python train.py '{markup}'"

    site = Page(context, server)
    page = site.page
    expect(site.names).to_have_text([*ranks, "unknown damaged", "python train.py gone", odd_name])
    site.search.fill(odd)
    expect(site.progress).to_have_text("Found in 1 of 3 runs.")
    expect(site.matches.locator("mark")).to_have_text([odd])
    page.get_by_text("2 logs could not be searched").click()
    expect(page.get_by_role("listitem")).to_contain_text(["damaged.json", f"at {gone.path}"])
    site.field("Folder").fill("my <b>runs")
    expect(site.progress).to_have_text("Found in 1 of 1 run.")
    site.matches.click()
    page.goto(page.url.partition("&at=")[0] + "&at=cut")
    expect(site.current.locator("mark")).to_have_text(odd)
    site.view.scroller.press("i")
    expect(site.detail("Folder")).to_have_text(str(folder))
    expect(site.detail("Error")).to_have_text(f"ValueError: {markup}")
    expect(page.locator("img, b")).to_have_count(0)

    site.button("Clear").click()
    site.field("Since").fill("<b>soon")
    expect(page.locator("aside").get_by_role("alert")).to_have_text(
        re.compile(r"^'<b>soon' is not an age or a date\. Write 2h, 3d, yesterday or [\d-]+\.$")
    )
    expect(site.names).to_have_count(0)
    site.field("Since").fill("2 days ago")
    expect(site.names).to_have_count(4)
    site.button("Failed").click()
    expect(site.names).to_have_text(["unknown damaged"])
    site.field("Name").fill("<IMG")
    expect(site.progress).to_have_text("No run matches these filters.")
    site.field("Name").fill("")
    site.field("Since").fill(f"{date.fromtimestamp(now - 10 * 86400):%d %b %Y}")
    expect(site.names).to_have_text(["unknown damaged", odd_name])
    site.button("Running").click()
    expect(site.names).to_have_text([*ranks, "unknown damaged", odd_name])
    site.field("Name").fill("<IMG")
    expect(site.names).to_have_text([odd_name])


def test_every_run_can_be_reached_and_its_row_tells_it_from_others(context, server):
    (server.root / "Untitled.ipynb").write_text("{}")
    names = [server.root / "Untitled.ipynb", "/a/x/train.ipynb", "/b/x/train.ipynb"]
    for number, name in enumerate(names):
        fields = {"runner": "kernel", "kernel_id": f"listed{number}", "created": 9 - number}
        HandMadeLog(f"old{number}", name=str(name), **fields).finish()
    long_run = script("long", "long", created=20)
    for number in range(50):
        HandMadeLog(f"newer{number}").update(status=Status.SUCCEEDED)
    server.http.patch("api/contents/Untitled.ipynb", json={"path": "<b>bert.ipynb"})

    site = Page(context, server, "log=nothing")
    page = site.page
    expect(page.locator("main")).to_have_text(
        "There is no log with the id 'nothing'. It may have been deleted.", use_inner_text=True
    )
    expect(site.names).to_have_count(51)
    expect(site.names.first).to_have_text("python train.py long")
    site.button("Show older runs").click()
    oldest = ["<b>bert.ipynb root", "train.ipynb a/x", "train.ipynb b/x"]
    expect(site.names).to_contain_text(oldest)
    expect(site.button("Show older runs")).to_be_hidden()
    expect(page.locator("a:focus")).to_contain_text("bert.ipynb")
    page.keyboard.press("Enter")
    expect(page.locator(".cl-name")).to_have_text("<b>bert.ipynb")

    HandMadeLog("bad-disk").finish(losses=["No space left on device."])
    long_run.finish(error="ValueError: <i>bad</i>")
    expect(page.locator(".cl-link-remark")).to_have_text(
        ["Incomplete: No space left on device.", "ValueError: <i>bad</i>"]
    )
    expect(site.names).to_have_count(55)

    page.set_viewport_size({"width": 400, "height": 700})
    expect(site.search).to_be_hidden()
    site.button("Runs").click()
    expect(site.view.root).to_be_hidden()
    expect(page.locator("a:focus")).to_contain_text("bert.ipynb")


def test_a_search_shows_what_it_has_found_so_far_and_asks_no_more_once_stopped(context, server):
    for number in range(3):
        made = script(f"run{number}", str(number))
        made.write("needle")
        made.finish()
    site = Page(context, server, "log=run0")
    expect(site.names).to_have_count(3)
    held = []
    site.page.route(re.compile(r"/_runs\?q="), lambda route: held.append(route))

    def progress_at_next_request():
        wait_until(lambda: site.page.evaluate("1") and held)  # Playwright works only when called.
        return site.progress.text_content()

    def answer_with_one_run_at_most():
        route = held.pop()
        route.fulfill(response=route.fetch(url=route.request.url.replace("limit=50", "limit=1")))

    site.search.fill("needle")
    while progress_at_next_request() != "Searching… 1 run so far":
        answer_with_one_run_at_most()
    expect(site.names).to_have_text(["python train.py 2"])
    site.button("Stop searching").click()
    answer_with_one_run_at_most()
    expect(site.progress).to_have_text(re.compile(r"Found in 2 of the newest [12] run"))
    assert not held
    site.page.unroute_all()
    site.button("Search older runs").click()
    expect(site.progress).to_have_text("Found in 3 of 3 runs.")


def test_a_job_and_the_session_and_notebook_that_submitted_it_link_to_each_other(context, server):
    (notebook := server.root / "a #1.ipynb").write_text("{}")
    session = HandMadeLog("session", runner="kernel", kernel_id="linked", name=str(notebook))
    session.write('submitted job=job name="<b>lr 0.1"', "log")
    HandMadeLog("job", type="job", runner="local", submitted_by="session").write("from the job")

    site = Page(context, server, "log=session")
    site.view.root.get_by_role("link", name="job · <b>lr 0.1").click()
    expect(site.view.rows).to_have_text(["from the job"])
    site.page.keyboard.press("i")
    expect(site.detail("Notebook").get_by_role("link")).to_have_attribute(
        "href", f"{server.base_url}lab/tree/a%20%231.ipynb"
    )
    site.detail("Submitted by").get_by_role("link").click()
    expect(site.detail("Id")).to_have_text("session")
    assert site.page.url.endswith("?log=session")


def test_the_failed_filter_finds_a_failed_last_cell_and_a_lost_run(context, server):
    def kernel(name, **fields):
        return HandMadeLog(name, runner="kernel", name=f"{name}.ipynb", **fields)

    kernel("good").finish()
    kernel("idle")
    kernel("closed", error="KeyError: 'lr'").finish()
    kernel("lost").lose_recorder()
    kernel("open", error="KeyError: 'lr'")

    site = Page(context, server, "failed=true")
    expect(site.names).to_have_text(["open.ipynb", "lost.ipynb", "closed.ipynb"])
    expect(site.page.locator(".cl-runs h2")).to_have_text(["Idle", "Finished"])
    states = [re.compile(f"^{state}") for state in ("No cell is running", "Lost", "Cell failed")]
    expect(site.page.locator(".cl-link-detail")).to_have_text(states)


def test_a_row_says_what_a_job_waits_for_and_a_match_names_its_cell(context, server):
    HandMadeLog("job", type="job", status=Status.PENDING, message="Waiting for <b>a GPU.")
    kernel = HandMadeLog("kernel", runner="kernel", name="a.ipynb")
    kernel.write("cell n=7 state=running", "log")
    kernel.write("fit('<b>')", "in")
    kernel.write("loss NaN")

    site = Page(context, server, "log=job")
    expect(site.page.locator(".cl-link-remark")).to_have_text(["Waiting for <b>a GPU."])
    expect(site.view.report).to_have_text("Waiting for <b>a GPU.")
    site.search.fill("nan")
    expect(site.matches).to_have_text(["In [7] \"fit('<b>')\" loss NaN"])
