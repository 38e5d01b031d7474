"""Runs notebooks whose cells wait at gates, and reads what their pages show and save."""

import copy
import json

from playwright.sync_api import expect

from . import wait_until
from .browser import Notebook, notebook_json, saved_notebook, saved_text

PANEL = Notebook.PANEL

# Recording begins within this cell, so the later ones are those that can be restored.
SETUP = """
%consolelog on
import os, sys, time
from IPython.display import HTML, clear_output, display

def gate(name):
    sys.stdout.flush()
    open(f"end-reached-{name}", "w").close()
    while not os.path.exists(f"end-{name}"):
        time.sleep(0.02)
"""

_HELD = f"{PANEL}.context.model.toJSON()"


class Run:
    """A notebook in a page. Cells are named by their ids, since tests move and delete them."""

    def __init__(self, lab, cells, *, setup=SETUP, edit=lambda content: None):
        content = notebook_json(setup, *cells.values())
        for cell, name in zip(content["cells"], ["setup", *cells], strict=True):
            cell["id"] = name
        edit(content)
        self.lab = lab
        self.root = lab.server.root
        self.notebook = lab.open(content)

    @property
    def page(self):
        return self.lab.page

    @property
    def file(self):
        return self.root / self.notebook.name

    @property
    def dialog(self):
        return self.page.locator(".jp-Dialog")

    @property
    def notice(self):
        return self.page.locator(".cl-restore-notice")

    def elsewhere(self, lab, name=None):
        """The same notebook in another page, or another file in this one."""
        other = copy.copy(self)
        other.lab, other.notebook = lab, Notebook(lab, name or self.notebook.name)
        other.notebook.open()
        return other

    def run_all(self):
        self.page.evaluate(f"""async () => {{
            await {PANEL}.sessionContext.ready;
            window.allHaveRun = false;
            const ended = () => {{ window.allHaveRun = true }};
            jupyterapp.commands.execute("notebook:run-all-cells").then(ended, ended);
        }}""")

    def wait_for_run_all(self):
        self.page.wait_for_function("allHaveRun")

    def wait_at(self, gate):
        wait_until((self.root / f"end-reached-{gate}").exists, what=f"the gate {gate}")

    def release(self, *gates):
        for gate in gates:
            (self.root / f"end-{gate}").touch()

    def close_gates(self):
        for path in self.root.glob("end-*"):
            path.unlink()

    def save(self):
        """Returns what the file holds."""
        self.page.evaluate(f"{PANEL}.context.save()")
        return self.on_disk()

    def on_disk(self):
        """What the file holds."""
        return saved_notebook(self.file)

    def text_on_disk(self):
        return saved_text(self.file)

    def start_saving(self):
        """Save as the user does, without waiting, since a dialog may come."""
        self.page.evaluate("""() => {
            window.saving = jupyterapp.commands.execute("docmanager:save");
        }""")

    def source(self, name):
        return "".join(cells_of(self.held())[name]["source"])

    def edit(self, name, source):
        self.on_cell(name, f"cell.model.sharedModel.setSource({json.dumps(source)})")

    def add(self, name, source, *, below):
        cell = {"id": name, "cell_type": "code", "source": source}
        insert = f"{PANEL}.context.model.sharedModel.insertCell"
        self.page.evaluate(f"void {insert}({self.index(below) + 1}, {json.dumps(cell)})")

    def leave(self):
        """Close it without saving. Lab can close just its tab, which spares loading the page."""
        if self.lab.is_classic:
            self.lab.close()
        else:
            self.page.evaluate(f"{PANEL}.dispose()")

    def come_back(self):
        """Open it, and wait until the first review has been acted on."""
        with self.reviewed():
            self.notebook.open()

    def reviewed(self):
        """Until an answer that asks for nothing more. The page acts on it before our next call."""

        def is_final(request):
            if "/notebook/review" not in request.url:
                return False
            verdicts = request.response().json().get("cells", ())
            return all(each["action"] != "compare" for each in verdicts)

        return self.page.expect_request_finished(is_final)

    def held(self):
        """What a save would write."""
        return self.page.evaluate(_HELD)

    def outputs(self, name):
        return next(cell for cell in self.held()["cells"] if cell["id"] == name)["outputs"]

    def text(self, name):
        return "".join("".join(each.get("text", "")) for each in self.outputs(name))

    def is_modified(self):
        return self.page.evaluate(f"{PANEL}.context.model.dirty")

    def index(self, name):
        return self.page.evaluate(f"{PANEL}.content.widgets.map((cell) => cell.model.id)").index(
            name
        )

    def cell(self, name):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(self.index(name))

    def output(self, name):
        return self.cell(name).locator(".jp-Cell-outputArea")

    def prompt(self, name):
        return self.cell(name).locator(".jp-InputPrompt")

    def remark(self, name):
        return self.cell(name).locator(".cl-remark")

    def on_cell(self, name, script):
        """Run a script in which `cell` is that cell's widget, after making it the active one."""
        return self.page.evaluate(f"""() => {{
            const {{ content }} = {PANEL};
            content.deselectAll();
            content.activeCellIndex = {self.index(name)};
            const cell = content.activeCell;
            {script}
        }}""")

    def command(self, name, command):
        self.on_cell(name, f"jupyterapp.commands.execute('notebook:{command}')")

    def wait_until_nothing_runs(self):
        expect(self.page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)


def click(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def cells_of(content):
    return {cell["id"]: cell for cell in content["cells"]}


def printing(*names):
    return {name: f"print('{name} ran')" for name in names}


def miss(lab, cells, *, before_running=lambda run: None, saves=True, **options):
    """Queue the cells, save and leave. They have all run by the time that this returns."""
    run = Run(lab, {"first": "gate('away')", **cells, "last": "gate('end')"}, **options)
    before_running(run)
    run.release("end")
    run.run_all()
    run.wait_at("away")
    if saves:
        run.save()
    run.leave()
    run.release("away")
    run.wait_at("end")
    return run


def results(content):
    """Each cell's count and outputs, however its texts are cut into lines."""
    return {
        cell["id"]: (cell["execution_count"], [_plain(each) for each in cell["outputs"]])
        for cell in content["cells"]
        if cell["id"] != "setup"  # It names its log.
    }


def _plain(output):
    if "text" in output:
        return output | {"text": "".join(output["text"])}
    if "data" not in output:
        return output
    data = {
        kind: "".join(value) if isinstance(value, list) else value
        for kind, value in output["data"].items()
    }
    text = data.get("text/plain", "")
    is_widget = "application/vnd.jupyter.widget-view+json" in data
    if text.startswith("bar:") and (is_widget or "100%" in text):
        return "a finished bar"
    return output | {"data": data}
