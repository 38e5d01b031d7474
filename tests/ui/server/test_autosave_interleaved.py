"""Pages, two servers, git and another editor take turns with one notebook, in a seeded order."""

import itertools
import json
import random
import re
import subprocess

import nbformat
import pytest
from support import wait_until
from support.jupyter import Server
from support.notebooks import code, write_notebook
from support.scripted_page import FileChanged, ScriptedPage, gated, text_of

from ipy_consolelog._store.outputs import page_reports

pytestmark = pytest.mark.slow

STEPS = {
    "run_and_sleep": 6,
    "finish_cells": 4,
    "wake_and_save": 4,
    "edit_and_save": 3,
    "open_a_tab": 2,
    "open_on_the_other_server": 1,
    "edit_elsewhere": 1,
    "commit": 1,
    "checkout": 1,
    "stash": 1,
    "strip": 1,
    "rename": 1,
}


@pytest.fixture(scope="module")
def two_servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with Server(folder, "jupyter_server") as first, Server(folder, "jupyter_server") as second:
        yield first, second


class World:
    """What has been done to the notebook, and so what its file must hold."""

    def __init__(self, servers, seed):
        self.servers, self.chance = servers, random.Random(seed)
        self.folder = servers[0].root / f"seed-{seed}"
        self.folder.mkdir()
        self.names = (f"n{number}" for number in itertools.count())
        self.file = self.folder / "nb.ipynb"
        write_notebook(*(code(gated(next(self.names)), cell) for cell in "abc"), path=self.file)
        self.git("init")
        self.commit()
        self.sources = self.read_sources()
        self.frozen = None  # Another program left these bytes, and no page has opened them since.
        self.edits = 0  # This counts the changes that must raise a page's dialog.
        self.pages, self.running, self.server_writes = [], [], 0
        self.open_a_tab()

    # What users and their programs do.

    def open_a_tab(self, server=0):
        page = ScriptedPage(self.servers[server], self.path)
        page.edits_seen, self.frozen = self.edits, None
        self.pages.append(page)

    def open_on_the_other_server(self):
        self.open_a_tab(1)

    def wake_and_save(self):
        page = self.wake()
        self.save(page, outputs_only=True)

    def edit_and_save(self):
        page = self.wake()
        cell, name = self.chance.choice(page.content["cells"]), next(self.names)
        cell.update(source=gated(name), outputs=[], execution_count=None)
        return self.save(page) and (page, cell["id"], name)

    def run_and_sleep(self):
        if edited := self.edit_and_save():
            page, cell, name = edited
            self.running.append((page, name, page.run(cell)))
            page.connect()
            wait_until(lambda: any(each["id"] == cell for each in page.restore()["cells"]))
        for page in self.pages:
            page.disconnect()

    def finish_cells(self):
        for page in self.pages:
            page.disconnect()
        for _, name, _ in self.running:
            (self.folder / f"end-{name}").touch()
        for page, name, request in self.running:
            wait_until(lambda: self.is_dealt_with(page, request), what=f"the end of {name}")  # noqa: B023
            self.server_writes += request in self.state().file.written_whole
        self.running = []

    def edit_elsewhere(self):
        def edit(content):
            cell = self.chance.choice(content["cells"])
            cell.update(source=gated(next(self.names)), outputs=[], execution_count=None)

        self.change_elsewhere(lambda: self.rewrite(edit))

    def strip(self):
        def strip(content):
            for cell in content["cells"]:
                cell.update(outputs=[], execution_count=None)

        self.change_elsewhere(lambda: self.rewrite(strip))

    def commit(self):
        with_pages = getattr(self, "pages", ())
        if with_pages:
            self.wait_for_writes_under_way()
        self.git("add", self.file.name)
        self.git("commit", "--allow-empty", "-m", "work")

    def checkout(self):
        self.change_elsewhere(lambda: self.git("checkout", "HEAD", "--", self.file.name))

    def stash(self):
        self.change_elsewhere(lambda: self.git("stash"))

    def rename(self):
        self.finish_cells()
        old, self.file = self.path, self.folder / f"{next(self.names)}.ipynb"
        self.servers[0].http.patch(f"api/contents/{old}", json={"path": self.path})
        wait_until(lambda: self.state().kernels, what="the reports to follow the rename")
        # The other server's pages are not told, and Jupyter would save them under the old name.
        self.pages = [page for page in self.pages if page.server is self.servers[0]]
        for session in self.servers[0].http.get("api/sessions").json():
            if session["path"] == old:
                self.servers[0].http.patch(
                    f"api/sessions/{session['id']}", json={"path": self.path}
                )
        for page in self.pages:
            page.path = self.path
        self.git("add", "--", "*.ipynb")
        self.commit()

    # What must hold after each step.

    def check(self):
        data = wait_until(self.read_whole_file, what="a whole file")
        nbformat.validate(content := json.loads(data))
        assert ["".join(cell["source"]) for cell in content["cells"]] == self.sources
        assert self.frozen in (None, data)
        for cell in content["cells"]:
            name = re.search(r"'(\w+) began", "".join(cell["source"]))[1]
            assert text_of(cell) in ("", f"{name} began\n", f"{name} began\n{name} ended\n")

    # Helpers.

    @property
    def path(self):
        return str(self.file.relative_to(self.servers[0].root))

    def state(self):
        return page_reports.load(str(self.file))

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True
        )

    def read_whole_file(self):
        data = self.file.read_bytes()
        return data if data.rstrip().endswith(b"\n}") else None

    def read_sources(self):
        content = json.loads(wait_until(self.read_whole_file))
        return ["".join(cell["source"]) for cell in content["cells"]]

    def rewrite(self, change):
        change(content := json.loads(self.file.read_bytes()))
        self.file.write_text(json.dumps(content, indent=2))

    def wait_for_writes_under_way(self):
        """No program can share a file with a write in mid-course, be it ours or a page's."""
        for page in self.pages:
            page.connect()
        for server in self.servers:
            server.http.get(f"api/contents/{self.path}?content=0")

    def change_elsewhere(self, change):
        self.wait_for_writes_under_way()
        before = self.file.read_bytes()
        change()
        if self.file.read_bytes() != before:
            self.frozen, self.sources = self.file.read_bytes(), self.read_sources()
            self.edits += 1
        self.finish_cells()

    def wake(self):
        self.wait_for_writes_under_way()
        return self.chance.choice(self.pages)

    def save(self, page, *, outputs_only=False):
        """Returns whether it has saved. At the dialog the user chooses Revert."""
        on_disk = json.loads(self.file.read_bytes())["cells"]
        try:
            page.save(outputs_only=outputs_only)
        except FileChanged:
            assert page.edits_seen < self.edits, "a dialog came for our writes alone"
            page.load()
            page.edits_seen, self.frozen = self.edits, None
            return False
        saved = json.loads(self.file.read_bytes())["cells"]
        differing = [pair for pair in zip(on_disk, saved, strict=True) if _is_edited(*pair)]
        assert len(differing) <= (not outputs_only), "the save undid another's edit"
        for old, new in zip(on_disk, saved, strict=True):
            assert _is_edited(old, new) or text_of(new).startswith(text_of(old)), (
                "it undid our write"
            )
        self.edits += not outputs_only
        page.edits_seen, self.frozen, self.sources = self.edits, None, self.read_sources()
        return True

    def is_dealt_with(self, page, request):
        """Whether the server has written this execution, or has had its reason not to."""
        state = self.state()
        reports = [each for each in state.cells.values() if each.request == request]
        is_awaited = any(not each.state.is_settled for each in reports)
        return not is_awaited or state.file.by_kernel[page.kernel].not_saved


def _is_edited(old, new):
    return "".join(old["source"]) != "".join(new["source"])


@pytest.mark.parametrize("seed", range(3))
def test_no_edit_is_lost_and_no_output_doubled_or_misplaced(two_servers, seed, monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(two_servers[0].state))
    world = World(two_servers, seed)
    steps = world.chance.choices(list(STEPS), list(STEPS.values()), k=30)
    try:
        for step in ["run_and_sleep", "finish_cells", *steps, "finish_cells"]:
            print(step)
            getattr(world, step)()
            world.check()
    finally:
        for page in world.pages:
            page.disconnect()
        for server in two_servers:
            for session in server.http.get("api/sessions").json():
                server.http.delete(f"api/sessions/{session['id']}")
    assert world.server_writes
