"""The page and the panel answer the morning's questions, at a desk and on a phone.

Set $SCREENSHOTS to a folder to get a picture of each step.
"""

import os
import re
import sys

import pytest
from playwright.sync_api import expect
from support.browser import View, is_firefox, notebook_json
from support.cli import cli_here
from support.handmade import HandMadeLog
from support.morning import LONG_COMMAND, LONG_ERROR, job, make_the_mornings_runs

import ipy_consolelog as cl

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# Gives each visible text whose contrast with what lies behind it is under 4.5, by WCAG's formula.
LOW_CONTRAST = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
        for (const color of ["#fff", ...layers]) {
            canvas.fillStyle = color;
            canvas.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((each) => each / 255)
            .map((each) => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const low = [];
    let measured = 0;
    for (const node of document.querySelectorAll(".cl-theme *")) {
        const own = [...node.childNodes].filter((each) => each.nodeType === Node.TEXT_NODE);
        const text = node.value || node.placeholder || own.map((each) => each.data).join("");
        if (!String(text).trim() || node.matches("progress") || !node.checkVisibility()) continue;
        const behind = [];
        for (let each = node; each; each = each.parentElement) {
            behind.unshift(getComputedStyle(each).backgroundColor);
        }
        const pseudo = node.matches(":placeholder-shown") ? "::placeholder" : null;
        const one = luminance([...behind, getComputedStyle(node, pseudo).color]);
        const other = luminance(behind);
        const ratio = Math.max(one / other, other / one);
        if (ratio < 4.5) low.push([text, ratio]);
        measured++;
    }
    return measured > 3 ? low : "nothing was measured";
}"""

TOO_SMALL_FOR_A_THUMB = """() => [...document.querySelectorAll("button, .cl-field, .cl-run a")]
    .filter((node) => node.checkVisibility())
    .map((node) => [node.ariaLabel ?? node.textContent, node.offsetWidth, node.offsetHeight])
    .filter(([, width, height]) => Math.min(width, height) < 44)"""

IS_CUT = "(node) => node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight"


class Screen:
    """The standalone page at one width, with the checks that every state of it must pass."""

    def __init__(self, context, server, width):
        self.page = context.new_page()
        self.page.set_viewport_size({"width": width, "height": 844})
        self.page.goto(f"{server.url}consolelog?token={server.token}")
        self.width, self.is_phone = width, width < 700
        self.view = View(self.page.locator(".cl-viewer"))
        self.links = self.page.locator(".cl-link")

    def row(self, log_id):
        return self.page.locator(f".cl-link[href*='log={log_id}']")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.page.get_by_role("textbox", name=name, exact=True)

    def back_to_list(self):
        if self.is_phone:
            self.button("Runs").click()

    def check(self, step):
        for scheme in ("light",) if is_firefox(self.page) else ("light", "dark"):
            self.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=f"{folder}/{step}-{self.width}-{scheme}.png")
            assert self.page.evaluate(LOW_CONTRAST) == [], scheme
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.width
        if self.is_phone:
            assert self.page.evaluate(TOO_SMALL_FOR_A_THUMB) == []


@pytest.fixture(params=[1280, 390])
def open_page(request, context, server):
    return lambda: Screen(context, server, request.param)


def test_each_row_tells_its_story_and_work_comes_first(open_page):
    runs = make_the_mornings_runs()
    screen = open_page()
    page, view = screen.page, screen.view
    expect(page.locator(".cl-runs h2")).to_have_text(["Running", "Pending", "Idle", "Finished"])
    stories = [
        r'asking.*Waiting for input.*In \[4\] "model.fit\(data\)" for 2h 00m'
        r" · unanswered for 1h 00mOverwrite best.pt\?",
        r"busy.*Busy.* for 2h 00mstep 4100 loss 0.31quiet for \dm",
        r"train.py Running.* 9h 00mEpoch 3: 45% 450/1000 \[04:10<05:05, 1.80it/s, loss=0.231\]$",
        r"benchmark.py.*Loading shard 7 of <b>64quiet for 3h 00m",
        r"Pending.*Waiting for a GPU",
        r"done.ipynb Idle since .*\d:\d\d.*12 cells succeeded in 6h 0m$",
        r"Idle since .*3 cells ran for 6m 0slast cell failed: KeyError: 'lr'",
        rf"Failed · exit code 1 .*{re.escape(LONG_ERROR)}",
    ]
    expect(screen.links).to_have_text([re.compile(each) for each in stories])
    assert screen.row("healthy").locator("progress").evaluate("(bar) => bar.value") == 0.45
    assert not screen.row("crashed").locator(".cl-link-remark").evaluate(IS_CUT)
    expect(screen.row("silent").locator(".cl-link-title")).to_have_text(
        "benchmark.py --model resnet50 --data …imagenet --epochs 90 --amp …"
    )
    expect(page.locator("b")).to_have_count(0)
    screen.check("list")
    if screen.is_phone:
        assert screen.links.first.bounding_box()["y"] < 844 / 6

    screen.row("silent").click()
    name = view.root.locator(".cl-name")
    expect(name).to_have_text(LONG_COMMAND)
    assert not name.evaluate(IS_CUT) or screen.is_phone  # There it ends in an ellipsis.
    expect(view.root.locator(".cl-facts")).to_contain_text(
        re.compile("running for 10h .* · last output 3h")
    )
    view.button("Stop").click()
    screen.check("stop")
    screen.back_to_list()
    screen.row("busy").click()
    expect(view.root.locator(".cl-facts")).to_contain_text('In [4] "model.fit(data)" for 2h')

    # A run moves to another part of the list when its state changes.
    screen.back_to_list()
    runs["busy"].update(cell=None, activity={"state": "idle", "since": 1e9})
    expect(screen.links.nth(6)).to_contain_text("busy.ipynb")


def test_a_failure_gives_its_code_and_its_reason(open_page):
    jobs = {
        "exit code 1.*last line: no key 'lr'": [sys.executable, "-c", "exit(\"no key 'lr'\")"],
        "exit code 127.*last line: .*no-such-program: .*not found": "no-such-program --fast",
        "SIGKILL.*last line: step 7": "echo step 7; kill -9 $$",
        "exit code 3": "exit 3",
    }
    for each in [cl.submit(command) for command in jobs.values()]:
        each.wait()
    screen = open_page()
    expect(screen.links).to_have_text([re.compile(f"· {each}") for each in reversed(jobs)])
    screen.check("failures")
    screen.links.nth(1).click()
    expect(screen.view.root.locator(".cl-facts")).to_contain_text("SIGKILL")
    screen.check("death")


def test_runs_are_found_by_folder_notebook_or_text_and_the_other_pane_follows(open_page):
    HandMadeLog("sweep", runner="kernel", kernel_id="sweep", name="/data/sweep.ipynb").finish()
    folders = ["alpha/src", "beta/src", "gamma", "delta", "epsilon"]
    for number, folder in enumerate(folders):
        submitter = "sweep" if number > 2 else None
        made = job(f"run{number}", "python train.py", cwd=f"/data/{folder}", submitted_by=submitter)
        made.write("\n".join(["loss NaN"] * (number == 1) + ["loss 0.5"] * 200))
        made.finish()
    job("unrelated", "python serve.py", cwd="/data/zeta")
    screen = open_page()
    page, names = screen.page, screen.page.locator(".cl-link-title")
    rows = [f"python train.py in {each}" for each in reversed(folders)]
    expect(names).to_have_text(["python serve.py", *rows, "sweep.ipynb data"])

    screen.row("unrelated").click()
    expect(screen.view.button("Stop")).to_be_visible()
    screen.back_to_list()
    search = page.get_by_label("Search all logs")
    search.fill("nan")
    expect(page.locator("a.cl-match")).to_have_text(["loss NaN"])
    expect(names).to_have_text(["python train.py in beta/src"])
    expect(page.locator(".cl-current")).to_have_text("loss NaN")
    if not screen.is_phone:
        expect(page.locator(".cl-current")).to_be_in_viewport()
    expect(screen.view.button("Stop")).to_be_hidden()
    screen.check("search")
    search.fill("printed by none")
    expect(page.locator(".cl-progress p")).to_contain_text("Not found")
    expect(screen.view.root).to_have_count(0)
    search.fill("")

    if screen.is_phone:
        screen.button("Filters").click()
    screen.field("Folder").fill("ALPHA")
    expect(names).to_have_text(["python train.py in alpha/src"])
    screen.check("filters")
    screen.field("Folder").fill("")
    screen.field("Name").fill("sweep.ipynb")
    expect(names).to_have_text([*rows[:2], "sweep.ipynb data"])
    if screen.is_phone:
        screen.button("Filters (1)").click()
        expect(screen.field("Name")).to_be_hidden()


def test_a_long_log_is_searched_and_its_ends_are_one_key_away(open_page):
    made = job("long", "python train.py")
    made.write("\n".join(f"line {number}" for number in range(120_000)))
    colours = " ".join(f"\x1b[{code}mtext\x1b[0m" for code in (*range(30, 38), *range(90, 98)))
    made.write(colours)
    made.write(colours, "err")
    made.write("the end")
    screen = open_page()
    view = screen.view
    screen.row("long").click()
    expect(view.row("the end")).to_be_in_viewport()
    screen.check("log")
    view.scroller.press("Control+Home")
    expect(view.row("line 0")).to_be_in_viewport()
    view.scroller.press("Control+End")
    expect(view.row("the end")).to_be_in_viewport()

    view.search.fill("line")
    view.search.press("Shift+Enter")
    expect(view.tally).to_have_text("120,000 of 120,000")
    assert view.search.bounding_box()["width"] >= 80
    screen.check("count")


def test_the_panel_and_status_follow_a_run_all(lab):
    wait = "import os, time\nwhile not os.path.exists('{}'): time.sleep(0.01)"
    start = "import ipy_consolelog as cl\nlog = cl.start()"
    notebook = lab.open(notebook_json(start, wait.format("go"), "input('Go on?')", "1 / 0", "5"))
    view = notebook.open_panel()
    facts, root = view.root.locator(".cl-facts"), lab.server.root
    notebook.page.locator(".jp-Cell").first.click()
    notebook.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(facts).to_contain_text(re.compile(r'In \[2\] "import os, time" for \d+s · 3 queued'))
    expect(view.state).to_have_text("Busy")
    status = cli_here("status", "--notebook", str(root / notebook.name)).stdout
    assert re.search(r"running cell: In \[2\] .*, 3 queued\n", status)
    expect(notebook.page.locator(".cl-panel optgroup option")).to_contain_text(["3 queued"])

    (root / "go").touch()
    expect(view.state).to_have_text("Waiting for input")
    (root / "go").unlink()
    expect(facts).to_contain_text("2 queued")
    notebook.page.locator(".jp-Stdin-input").press("Enter")
    expect(view.state).to_have_text("Idle")
    expect(facts).to_have_text(re.compile(r"^idle since .* · 4 cells ran for"))
    expect(view.root.locator(".cl-error")).to_contain_text("ZeroDivisionError")
    assert notebook.page.evaluate(LOW_CONTRAST) == []
