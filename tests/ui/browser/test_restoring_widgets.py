"""Widgets that ran with the page closed come back live in a page, and static in the saved file."""

import json
import re

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.jupyter import FIGURES_PYTHON, HOSTS, hosts
from support.long_run import PLOTTING
from support.restoring import PANEL, Run, cells_of

pytestmark = [pytest.mark.browser, pytest.mark.slow]

VIEW = "application/vnd.jupyter.widget-view+json"
in_every_host = pytest.mark.parametrize("host", hosts(), scope="module")
in_lab = pytest.mark.parametrize("host", ["lab"], scope="module")

# Each value that a page sends to a widget is noted, unless it is an Output widget's contents.
SETUP = f"""{PLOTTING}
import ipywidgets as w, rich.progress
logging.getLogger("Comm").setLevel("ERROR")  # It warns of the requests of pages that have gone.
def set_state(self, state, original=w.Widget.set_state):
    for key in state.keys() - {{"outputs"}}:
        print(key, file=open("end-sent", "a"), flush=True)
    original(self, state)
w.Widget.set_state = set_state
"""
CELLS = {
    "plot": "curve = w.Output(); curve",
    "html": "status = w.HTML('<b>starting</b>'); rate = w.IntSlider(1, description='rate')\n"
    "secret = w.Password('open' + 'sesame'); w.VBox([status, rate, secret])",
    "leave": """
def epoch(n):
    with curve:
        clear_output(wait=True); print("epoch", n); plot(n, 1, 2)
    status.value, rate.value = f"<b>epoch {n}</b>", n + 1
epoch(0)
gate("away")""",
    "traceback": """
outer, inner = w.Output(), w.Output()
display(outer)
outer.append_stdout("appended\\n")
with outer:
    display(inner)
    with inner:
        print("inside")
    1 / 0
print("outside")""",
    "interact": "@w.interact(x=(0, 10))\ndef square(x=3): print('square', x * x)",
    "train": """
FORMAT = dict(bar_format="{l_bar}{bar}| {n}/{total}", mininterval=0, miniters=1)
columns = rich.progress.TextColumn("rich"), rich.progress.MofNCompleteColumn()
with rich.progress.Progress(*columns, auto_refresh=False) as progress:
    task = progress.add_task("", total=3)
    for n in tqdm(range(1, 4), desc="outer", **FORMAT):
        for step in tqdm(range(2), desc="inner", leave=False, **FORMAT):
            if step and n > 1:
                gate(f"epoch{n}")
        epoch(n)
        progress.update(task, advance=1, refresh=True)""",
}
GATES = ("away", "epoch2", "epoch3")

# What the user sees of each cell: its text, its pictures and its number of real bars and sliders.
_LOOKS = f"""() => Object.fromEntries({PANEL}.content.widgets.slice(1).map((cell) => {{
    const {{ node }} = cell.outputArea;
    return [cell.model.id, [
        node.innerText.replace(/\\s+/g, " ").trim(),
        [...node.querySelectorAll("img")].map((each) => each.src),
        node.querySelectorAll(".progress-bar, .noUi-handle").length,
    ]];
}}))"""


@pytest.fixture(scope="module")
def shared_server(autosaving_servers, host):
    return autosaving_servers(**HOSTS.get(host, {"python": FIGURES_PYTHON}))


def looks(run):
    """A traceback names the cell by its count, and the place of the kernel's temporary files."""
    return json.loads(re.sub(r"In ?\[\d+\]", "In", json.dumps(run.page.evaluate(_LOOKS))))


def look_at_epoch(run, n):
    """What a page that stayed open shows, once all that precedes this epoch's gate has come."""
    run.wait_at(f"epoch{n}")
    for text in (f"rich {n - 1}/3", "1/2", f"outer: {round((n - 1) * 100 / 3)}%"):
        expect(run.output("train")).to_contain_text(text)
    expect(run.output("plot").locator("img")).to_have_count(1)
    expect(run.output("traceback")).to_contain_text("inside")
    expect(run.output("interact")).to_contain_text("square 9")
    return looks(run)


def expect_looks(run, expected):
    try:
        wait_until(lambda: looks(run) == expected, what="the page to look as if it had stayed open")
    finally:
        assert looks(run) == expected


def in_file(run):
    """Each cell's outputs as the file has them: a text, an error's name, or a picture."""

    def describe(output):
        data = output.get("data", {})
        if VIEW in data or "image/png" in data:
            return "a widget" if VIEW in data else f"data:image/png;base64,{data['image/png']}"
        return "".join(output.get("text") or output.get("ename") or data["text/plain"])

    cells = cells_of(run.on_disk())
    texts = {name: [describe(each).strip() for each in cells[name]["outputs"]] for name in CELLS}
    return {name: list(filter(None, each)) for name, each in texts.items()}


def start_and_leave(lab, cells, name, text):
    run = Run(lab, cells, setup=SETUP)
    run.close_gates()
    run.run_all()
    expect(run.output(name)).to_contain_text(text)
    run.wait_at("away")
    run.save()
    run.leave()
    return run


@in_every_host
def test_widgets_that_ran_with_the_page_closed_match_a_page_that_stayed_open(lab):
    stayed = Run(lab, CELLS, setup=SETUP)
    stayed.close_gates()
    stayed.run_all()
    expected = {}
    for n in (2, 3):
        stayed.release(GATES[n - 2])
        expected[n] = look_at_epoch(stayed, n)
    stayed.release("epoch3")
    expect(stayed.output("train")).to_contain_text("outer: 100%")
    expect(stayed.output("train")).to_contain_text("rich 3/3")
    stayed.wait_for_run_all()
    at_the_end = looks(stayed)
    expect(stayed.notice).to_have_count(0)
    stayed.page.evaluate(f"{PANEL}.sessionContext.shutdown()")
    stayed.leave()

    run = start_and_leave(lab, CELLS, "plot", "epoch 0")
    run.release("away")
    run.wait_at("epoch2")
    wait_until(lambda: "square 9" in in_file(run)["interact"], what="the server's first write")

    # On a busy kernel, the widgets are drawn, and go on live.
    run.notebook.open()
    expect_looks(run, expected[2])
    run.release("epoch2")
    expect_looks(run, expected[3])
    run.save()
    run.leave()

    run.release("epoch3")
    static = {
        "plot": ["epoch 3", at_the_end["plot"][1][0].strip()],
        "html": ["epoch 3", "rate: 4", "(a password, which is not kept)"],
        "leave": [],
        "traceback": ["appended\ninside", "ZeroDivisionError", "outside"],
        "interact": ["x: 3", "square 9"],
        "train": ["rich \x1b[32m3/3\x1b[0m", "outer: 100%|██████████| 3/3"],
    }
    try:
        wait_until(lambda: in_file(run) == static, what="the server to write static outputs")
    finally:
        assert in_file(run) == static
    assert "widgets" not in run.on_disk()["metadata"]
    assert "<b>epoch 3</b>" in run.text_on_disk()

    # On an idle kernel they are live again, though the kernel lacks what was captured.
    run.notebook.open()
    expect_looks(run, at_the_end)
    assert not (run.root / "end-sent").exists()
    track = run.output("interact").locator(".noUi-base")
    track.click(position={"x": track.bounding_box()["width"] * 0.4, "y": 1})
    expect(run.output("interact")).to_contain_text("square 16")
    expect(run.output("interact")).not_to_contain_text("square 9")
    assert (run.root / "end-sent").read_text() == "value\n"

    # The page's save has the widgets, so the server puts the static outputs back.
    run.save()
    run.leave()
    static["interact"] = ["x: 4", "square 16"]
    wait_until(lambda: in_file(run) == static, what="the server to write them again")


FOLLOWED = {
    "shown": "log, label = w.Output(), w.Label('first'); w.VBox([label, log])",
    "long": """
with log:
    print("one")
    gate("away")
    print("two"); label.value = "second"
    gate("back")
    print("three")
    gate("death")
os.kill(os.getpid(), 9)""",
}


@in_lab
def test_a_page_that_slept_catches_up_and_keeps_the_contents_when_the_kernel_dies(lab):
    run = Run(lab, FOLLOWED, setup=SETUP)
    run.close_gates()
    run.run_all()
    expect(run.output("shown")).to_contain_text("one")
    lab.network.drop()
    run.release("away")
    run.wait_at("back")
    lab.network.mend()
    run.notebook.reconnect()
    expect(run.output("shown")).to_have_text(re.compile(r"second\s*one\s+two\s*$"))
    run.release("back")
    expect(run.output("shown")).to_have_text(re.compile(r"second\s*one\s+two\s+three\s*$"))
    run.release("death")
    wait_until(lambda: run.text("shown") == "one\ntwo\nthree\n", what="the static outputs")


@in_lab
def test_static_outputs_stand_in_where_the_widget_manager_has_changed(lab):
    run = start_and_leave(lab, FOLLOWED, "shown", "one")
    run.notebook.open()
    expect(run.output("shown").locator(".widget-label")).to_have_text("first")
    run.page.evaluate(f"""async () => {{
        const renderer = {PANEL}.content.rendermime.createRenderer("{VIEW}");
        let owner = await renderer._manager.promise;
        while (!Object.hasOwn(owner, "_create_comm")) owner = Object.getPrototypeOf(owner);
        owner._create_comm = async () => {{ throw new Error("This has changed.") }};
    }}""")
    run.leave()
    run.notebook.open()
    wait_until(lambda: run.text("shown") == "one\n", what="the static outputs")
    run.release("away")
    expect(run.output("shown")).to_have_text(re.compile(r"second\s*one\s+two\s*$"))
    lab.close()  # The broken manager must not serve another test.


FIGURES = {
    "plotly": "import numpy, plotly.graph_objects as go\n"
    "figure = go.FigureWidget(go.Scatter(y=[1, 2])); figure.layout.title = 'first'; figure",
    "ipympl": "%matplotlib widget\nplt.figure(figsize=(2, 1)).gca().plot([1, 2]); plt.show()",
    "long": """
gate("away")
figure.data[0].y = numpy.array([1.0, 2, 3]); figure.add_bar(y=[2]); figure.layout.title = "second"
gate("back")
figure.layout.title = "third"
gate("end")""",
}


@pytest.mark.parametrize("host", ["figures"], scope="module")
@pytest.mark.long
def test_plotly_and_ipympl_figures_come_back_live(lab):
    def is_live():
        return any(VIEW in each["data"] for each in run.outputs("plotly"))

    run = start_and_leave(lab, FIGURES, "plotly", "first")
    run.release("away")
    run.wait_at("back")
    run.notebook.open()
    # If the server has saved meanwhile, the page shows the static figure first.
    wait_until(is_live, what="the live figure")
    expect(run.output("plotly").locator(".gtitle")).to_have_text("second")
    expect(run.output("plotly").locator(".scatterlayer .point")).to_have_count(3)
    expect(run.output("plotly").locator(".barlayer .point")).to_have_count(1)
    expect(run.output("ipympl").locator("canvas").first).to_be_visible()
    run.release("back")
    expect(run.output("plotly").locator(".gtitle")).to_have_text("third")
    run.save()
    run.leave()
    run.release("end")

    def saved_figure():
        (output,) = cells_of(run.on_disk())["plotly"]["outputs"]
        return output["data"].get("application/vnd.plotly.v1+json")

    assert wait_until(saved_figure)["layout"]["title"]["text"] == "third"
    run.notebook.open()
    wait_until(is_live, what="the live figure")
    expect(run.output("plotly").locator(".gtitle")).to_have_text("third")
