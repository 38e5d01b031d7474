"""The manual is true: its examples run as written, and its links and paths lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env
from support.manual import PAGES, ROOT, blocks, commands, type_in, write_project
from support.notebooks import HandMadeSession, code, write_notebook

import ipy_consolelog as cl

# The widget's example needs a kernel, and Jupyter's configuration a server. Other tests run those.
PROGRAMS = [each for each in blocks("python") if each[0] not in ("viewer.md", "restoring.md")]
SOURCE_FOLDERS = (".ci/", "benchmarks/", "ipy_consolelog/", "jupyter-config/", "tests/", "tools/")


@pytest.mark.parametrize(("page", "program"), PROGRAMS, ids=[page for page, _ in PROGRAMS])
def test_each_program_runs(page, program):
    cl.submit("echo failing; false").wait()
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, env=child_env())
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_each_command_runs():
    write_project()
    notebook = write_notebook(code("print(1)", "cell"), path="train.ipynb").absolute()
    session = HandMadeSession("ves4tm2b", name=str(notebook), kernel_id="kernel").run(
        "print(1)", "1\n", cell="cell"
    )
    session.log.write("cell n=1 state=running", "log")
    session.log.write("cell n=1 state=ok", "log")
    session.log.finish()
    for job_id in ("k3f9a2xw", "p2vf6sja"):
        cl.submit("python train.py", submission_id=job_id).wait()
    elsewhere = {"torchrun --nproc-per-node 4": "python", "make ": "echo error "}

    printed = {}
    for line in commands("local"):
        printed[line] = type_in(line, elsewhere)
        for written in ("train.restored.ipynb", "session-ves4tm2b.ipynb"):  # Neither is replaced.
            Path(written).unlink(missing_ok=True)
    assert printed["jupyter consolelog restore train.ipynb"] == "train.restored.ipynb\n"
    assert "p2vf6sja" in printed['jupyter consolelog search "loss nan"']


def test_every_setting_is_listed():
    table = PAGES[ROOT / "docs/recording.md"].partition("## Settings")[2].partition("\n### ")[0]
    listed = re.findall(r"^\| `(\w+)`", table, re.MULTILINE)
    assert sorted(listed) == sorted(cl.ConsoleLog.class_trait_names(config=True))


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)


def source_paths_in(text):
    """Each relative path that starts in a source folder, or that ends like a source file."""
    for path in re.findall(r"(?<![\w./$~-])[\w.-]+/[\w./-]*", text):
        path = path.rstrip(".")
        if path.startswith(("_", *SOURCE_FOLDERS)) or path.endswith((".py", ".js", ".css")):
            yield path


def test_every_source_path_exists():
    """A path is relative to the repository or to the package."""
    named = {(page.name, path) for page, text in PAGES.items() for path in source_paths_in(text)}
    assert ("architecture.md", "_notebooks/planner.py") in named
    assert ("CONTRIBUTING.md", "tools/loopback-only") in named
    missing = {
        (page, path)
        for page, path in named
        if not any((base / path).exists() for base in (ROOT, ROOT / "ipy_consolelog"))
    }
    assert missing == set()
