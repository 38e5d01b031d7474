"""How `restore` and `export` read and write files, and what they refuse."""

import errno
import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from support import WINDOWS
from support.cli import cli_here
from support.handmade import HandMadeLog
from support.notebooks import HandMadeSession, cells_of, code, shown, stream, write_notebook

from ipy_consolelog._notebooks.command import Command

SOURCE = "print('é 日本')\n1"


@pytest.fixture
def notebook():
    session = HandMadeSession(name=os.path.realpath("nb.ipynb"))
    session.run(SOURCE, "é\n日本\n", {"text/plain": "a\nb", "image/png": "eA==\n"}, cell="a")
    return write_notebook(code(SOURCE, "a"))


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def refusal(*arguments):
    """The one line that it says, having changed no file."""
    before = files()
    done = cli_here(*arguments)
    assert (done.returncode > 0, done.stdout, files()) == (True, "", before)
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("minor", [4, 5])
def test_it_writes_as_jupyter_does_and_changes_only_outputs_and_counts(notebook, minor):
    cells = [nbformat.v4.new_markdown_cell("# é"), nbformat.v4.new_code_cell(SOURCE, id="a")]
    cells[1].metadata.tags = ["slow"]
    original = nbformat.v4.new_notebook(cells=cells, metadata={"z": 1.0, "a": {}})
    original.nbformat_minor = minor
    for cell in original.cells if minor == 4 else ():
        del cell["id"]
    nbformat.write(original, notebook)
    before = notebook.read_bytes()
    assert cli_here("restore", "nb.ipynb").stdout == "nb.restored.ipynb\n"
    original.cells[1].execution_count = 1
    original.cells[1].outputs = [
        nbformat.v4.new_output("stream", text="é\n日本\n"),
        nbformat.v4.new_output("display_data", {"text/plain": "a\nb", "image/png": "eA==\n"}),
    ]
    assert Path("nb.restored.ipynb").read_text("utf-8") == nbformat.writes(original) + "\n"
    assert notebook.read_bytes() == before
    assert list(Path.home().rglob("*signatures*")) == []


def test_only_a_changed_cell_loses_its_trust(notebook):
    trusted = {"metadata": {"trusted": True}}
    write_notebook(code(SOURCE, "a") | trusted, code("other", "b") | trusted)
    cli_here("restore", "nb.ipynb", "--in-place")
    assert [each["metadata"] for each in cells_of(notebook)] == [{}, {"trusted": True}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_notebook_as_users_save_it_reads_like_a_clean_one(notebook, encoding, newline):
    saved = Path("my földer", "run 1.ipynb")
    saved.parent.mkdir()
    text = json.dumps(json.loads(notebook.read_bytes()), indent=2)
    saved.write_text(text, encoding, newline=newline)
    done = cli_here("restore", str(saved))
    assert done.stdout == f"{saved.with_suffix('.restored.ipynb')}\n"
    assert shown(done.stdout.strip()) == ["é\n日本\na\nb"]
    start = f'{{{newline}  "cells"' if "8" in encoding else "{"
    assert Path(done.stdout.strip()).read_bytes().startswith(start.encode())


@pytest.mark.parametrize(("minor", "ids"), [(5, [None, None]), (4, ["a", "b"]), (5, ["a", "a"])])
def test_ids_that_jupyter_would_put_up_with_are_left_as_they_are(notebook, minor, ids):
    content = json.loads(write_notebook(code(SOURCE, ids[0]), code("x", ids[1])).read_bytes())
    notebook.write_text(json.dumps(content | {"nbformat_minor": minor}))
    cli_here("restore", "nb.ipynb", "--in-place")
    assert shown(notebook) == ["é\n日本\na\nb", ""]
    assert [each.get("id") for each in cells_of(notebook)] == ids


@pytest.mark.parametrize("how", [["--in-place"], ["-o", "nb.ipynb"], ["-o", "link.ipynb"]])
def test_writing_follows_a_link_and_keeps_the_mode(notebook, how):
    notebook.chmod(0o640)
    os.symlink("nb.ipynb", "link.ipynb")
    assert cli_here("restore", "link.ipynb", *how).returncode == 0
    assert (os.path.islink("link.ipynb"), notebook.stat().st_mode & 0o777) == (True, 0o640)
    assert shown(notebook) != [""]


def test_a_private_notebooks_copy_is_private_and_once_changed_is_never_overwritten(notebook):
    notebook.chmod(0o400)
    cli_here("restore", "nb.ipynb")
    assert os.stat("nb.restored.ipynb").st_mode & 0o777 == 0o600
    cli_here("export", "abc")
    for copy in ("nb.restored.ipynb", "session-abc.ipynb"):
        Path(copy).write_bytes(Path(copy).read_bytes() + b" ")
    assert "nb.restored.ipynb exists. Delete it" in refusal("restore", "nb.ipynb")
    assert "session-abc.ipynb exists. Delete it" in refusal("export", "abc")


@pytest.mark.parametrize("target", ["nb.ipynb", "other.ipynb"])
def test_a_file_that_changes_meanwhile_is_not_overwritten(notebook, monkeypatch, target):
    shutil.copy(notebook, "other.ipynb")
    monkeypatch.setattr(Command, "wait_for_own_session", lambda _: Path(target).write_text("newer"))
    done = cli_here("restore", "nb.ipynb", "-o", target)
    assert (done.returncode, Path(target).read_text()) == (1, "newer")
    assert "has changed since it was read" in done.stderr


def test_a_full_disk_loses_nothing(notebook, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert "Cannot write nb.ipynb (No space left" in refusal("restore", "nb.ipynb", "--in-place")


@pytest.mark.skipif(WINDOWS or os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_notebook_is_not_replaced(notebook):
    notebook.chmod(0o444)
    assert "Permission denied" in refusal("restore", "nb.ipynb", "--in-place")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not JSON"),
        (b'{"cells": [\n<<<<<<< HEAD', "line 2 column 1"),
        (b'{"a": "\xe9"}', "is not JSON"),
        (b"[1]", "not a notebook"),
        (b'{"nbformat": 4}', "not a notebook"),
        (b'{"nbformat": 3, "worksheets": []}', "nbconvert --to notebook"),
        (b'{"nbformat": 4, "nbformat_minor": 5, "cells": []}', "'metadata' is a required"),
        (b'{"nbformat": 4, "nbformat_minor": 2, "metadata": {}, "cells": [7]}', "(cell 1: "),
        (
            b'{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": '
            b'[{"cell_type": "code", "metadata": {}, "source": 7, "execution_count": 1}]}',
            "(cell 1: its source is not text",
        ),
        pytest.param(b"[" * 100_000, "nested more than 300 levels", id="endless"),
    ],
)
def test_what_is_not_a_notebook_gets_one_line(notebook, content, cause):
    notebook.write_bytes(content)
    assert cause in refusal("restore", "nb.ipynb", "--in-place")


@pytest.mark.parametrize(
    "fault", [{"cell_type": None}, {"outputs": [{"output_type": None}]}, {"outputs": [7]}]
)
def test_a_cell_that_nbformat_cannot_even_describe_gets_one_line(notebook, fault):
    write_notebook(code(SOURCE) | fault)
    assert "is not a valid notebook" in refusal("restore", "nb.ipynb")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("restore missing.ipynb", "Cannot read missing.ipynb (No such file"),
        ("restore .", ". is a folder"),
        ("restore nb.ipynb -o .", "it is a folder"),
        ("restore nb.ipynb -o new/", "not a file's name"),
        ("restore nb.ipynb -o pipe", "it is not a file"),
        ("restore nb.ipynb -o no/x.ipynb", "Cannot write no/x.ipynb (No such file"),
        ("restore nb.ipynb -o nb.html", "`jupyter nbconvert --to html`"),
        ("export abc -o report.PDF", "`jupyter nbconvert --to pdf`"),
        ("restore nb.py", "Restore its paired notebook, nb.ipynb."),
        ("restore alone.md", "`jupytext --to ipynb alone.md`, and restore alone.ipynb"),
        ("restore nb.ipynb -o x --in-place", "not both"),
        ("restore nb.ipynb --from nobody", "There is no job or session 'nobody'"),
        ("restore nb.ipynb --from job", "Only a kernel's are"),
        ("restore nb.ipynb --from private", "ran none of the cells"),
        ("export script", "Only a kernel's are"),
        ("export private", "record_input was off"),
        ("export abc -o nb.ipynb/x", "Cannot write nb.ipynb/x (Not a directory"),
        ("export abc -o essay.ipynb", "has cells that this would lose"),
    ],
)
def test_a_mistake_gets_one_line(notebook, command, cause):
    HandMadeLog("job", type="job", runner="local")
    HandMadeLog("script", runner="script")
    HandMadeSession("private", record_input=False).run("other")
    write_notebook(SOURCE, "never run", path="essay.ipynb")
    os.mkfifo("pipe")
    for text in ("nb.py", "alone.md"):
        Path(text).write_text("# %%\nprint(1)\n")
    assert cause in refusal(*command.split())


@pytest.mark.parametrize(
    "command", ["restore nb.ipynb", "restore nb.ipynb --from abc", "export abc"]
)
def test_a_torn_newer_or_missing_store_gets_one_line(notebook, state_home, command):
    index = state_home / "outputs" / "abc" / "index.jsonl"
    whole = index.read_bytes()
    index.write_bytes(whole.replace(b'"format":1', b'"format":2'))
    assert "Upgrade ipy-consolelog" in refusal(*command.split())
    index.write_bytes(b"torn\n")
    assert "are damaged" in refusal(*command.split())
    index.unlink()
    assert "No outputs are kept for abc" in refusal(*command.split())
    index.write_bytes(whole + b'{"type":"st\n')
    done = cli_here(*command.split())
    assert (done.stderr.count("are damaged"), shown(done.stdout.strip())) == (1, ["é\n日本\na\nb"])


def test_a_later_session_that_kept_nothing_is_mentioned(notebook):
    HandMadeLog("later", runner="kernel", name=os.path.realpath(notebook), last_output=1.0)
    assert "No outputs are kept for later" in cli_here("restore", "nb.ipynb").stderr


def test_other_commands_do_not_load_nbformat():
    program = (
        "import sys; from ipy_consolelog._ui.cli.commands import make_group; "
        "make_group(in_shell=True); sys.exit('nbformat' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_output_that_is_nested_too_deeply_gets_one_line_that_names_the_limit(notebook):
    output = {"output_type": "display_data", "data": {"application/json": "HERE"}, "metadata": {}}
    text = write_notebook(code(SOURCE, "a", [output])).read_text("utf-8")
    notebook.write_text(text.replace('"HERE"', "[" * 600 + "]" * 600), "utf-8")
    assert "nested more than 300 levels" in refusal("restore", "nb.ipynb")


@pytest.mark.parametrize(
    "quirk",
    [
        lambda nb: nb["metadata"].update(kernelspec={"name": "python3"}),
        lambda nb: [cell.pop("execution_count", None) for cell in nb["cells"]],
        lambda nb: [cell.pop("outputs", None) for cell in nb["cells"]],
        lambda nb: nb["cells"][1].update(outputs=[], execution_count=None),
        lambda nb: nb["cells"][2]["outputs"][0].update(metadata={}),
        lambda nb: nb["cells"][0].update(outputs=[stream("é\n") | {"metadata": {"tags": []}}]),
        lambda nb: nb["cells"][2]["outputs"].append({"output_type": "display_data", "data": {}}),
        lambda nb: nb["cells"][2]["metadata"].update(tags=["a", "a"], collapsed="no"),
        lambda nb: nb["cells"][1].update(cell_type="sql", extra=1),
        lambda nb: nb.pop("nbformat_minor"),
    ],
)
def test_a_notebook_that_jupyter_opens_is_restored_and_the_rest_left_as_it_is(notebook, quirk):
    text = {"cell_type": "markdown", "metadata": {}, "source": "# Title"}
    write_notebook(code(SOURCE, "a"), text, code("other", "b", ["own\n"], 9))
    content = json.loads(notebook.read_bytes())
    quirk(content)
    notebook.write_text(json.dumps(content))
    assert cli_here("restore", "nb.ipynb", "--in-place").returncode == 0
    restored = json.loads(notebook.read_bytes())
    assert len(restored["cells"].pop(0)["outputs"]) == 2
    assert restored == content | {"cells": content["cells"][1:]}


def acl_with_a_named_user():
    """The owner and user 1234 may write, and the owning group may not even read."""
    entries = [(0x01, 6, -1), (0x02, 6, 1234), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)


def access(path):
    info = os.stat(path)
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return info.st_mode, info.st_uid, info.st_gid, attributes


@pytest.mark.skipif(sys.platform != "linux", reason="Python reads attributes only on Linux")
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_file_keeps_its_acl_attributes_and_hard_links(notebook, is_linked):
    os.setxattr(notebook, "system.posix_acl_access", acl_with_a_named_user())
    os.setxattr(notebook, "user.origin", b"lab")
    if is_linked:
        os.link(notebook, "twin.ipynb")
    before, inode, names = access(notebook), notebook.stat().st_ino, set(files())
    cli_here("restore", "nb.ipynb", "--in-place")
    assert (access(notebook), set(files())) == (before, names)
    assert (notebook.stat().st_ino == inode) == is_linked
    assert shown("twin.ipynb" if is_linked else notebook) == ["é\n日本\na\nb"]


@pytest.mark.skipif(sys.platform != "linux", reason="Python reads attributes only on Linux")
def test_neither_a_folders_acl_nor_a_files_own_admits_anybody_new(notebook):
    before = access(notebook)
    os.setxattr(".", "system.posix_acl_default", acl_with_a_named_user())
    cli_here("restore", "nb.ipynb", "--in-place")
    assert access(notebook) == before

    os.removexattr(".", "system.posix_acl_default")
    os.setxattr(
        write_notebook(code(SOURCE, "a")), "system.posix_acl_access", acl_with_a_named_user()
    )
    cli_here("restore", "nb.ipynb")
    assert os.stat("nb.restored.ipynb").st_mode & 0o077 == 0


@pytest.mark.parametrize("failures", [1, 2])
def test_a_failed_rewrite_of_a_linked_file_is_undone_or_names_its_backup(
    notebook, monkeypatch, failures
):
    os.link(notebook, "twin.ipynb")
    before, left = notebook.read_bytes(), [failures]

    def fail_on_the_notebook(fd):
        if os.fstat(fd).st_nlink == 2 and left[0]:
            left[0] -= 1
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_on_the_notebook)
    said = cli_here("restore", "nb.ipynb", "--in-place").stderr
    backups = list(Path().glob("*.backup"))
    assert ("No space left" in said, notebook.read_bytes()) == (True, before)
    assert [(each.name in said, each.read_bytes()) for each in backups] == [(True, before)] * (
        failures - 1
    )
