"""`enable` and `doctor`, where a registered kernel runs in another environment."""

import json
import re
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

import pytest
from support import child_env, other_kernels
from support.cli import cli, cli_here
from support.notebooks import write_notebook

from ipy_consolelog._ui.cli.kernels import check_kernels


def register(name, *argv, **options):
    other_kernels.register(Path.home(), name, *argv, **options)


def environment(name):
    venv.create(name, symlinks=True)
    return str(Path(name, "bin", "python").absolute())


@pytest.mark.slow
def test_a_kernel_that_lacks_the_package_is_named_with_a_command_that_installs_it():
    python = other_kernels.environment_without_us("my env")
    register("torch", python, "-m", "ipykernel_launcher", "-f", "{connection_file}")

    enabled, examined = cli("enable"), cli("doctor")
    (said,) = (line for line in enabled.stderr.splitlines() if "The kernel torch (Torch)" in line)
    assert (enabled.returncode, examined.returncode) == (0, 0)
    assert f"ok      {said}" in examined.stdout
    assert "lacks this package, so the Jupyter server records it." in said

    offline = child_env(PIP_NO_INDEX="1", PIP_NO_DEPS="1", PIP_NO_BUILD_ISOLATION="0")
    offline |= {"UV_OFFLINE": "1", "UV_NO_BUILD_ISOLATION": "1"}
    subprocess.run(re.search("`(.*)`", said)[1], shell=True, env=offline, check=True)
    assert check_kernels(has_server_extension=True) == []


def test_only_pythons_are_run_and_only_doubtful_kernels_are_named():
    bare = environment("bare")
    Path("borrowed").mkdir()
    Path("borrowed/ipy_consolelog.py").touch()
    register("borrowing", bare, PYTHONPATH="${HOME}:" + str(Path("borrowed").absolute()))
    register("here", sys.executable, "-m", "ipykernel_launcher")
    register("gone", "/gone/bin/python", "-m", "ipykernel_launcher")
    register("r", "R", language="R")
    register("wrapped", "touch", str(Path("started").absolute()))
    register("silent", bare, IPY_CONSOLELOG_TO_FILE="0")
    gone, r, silent, wrapped = check_kernels(has_server_extension=True)
    assert r == ("ok", "The kernel r (R) is not IPython, so the Jupyter server records it.")
    assert (
        "is not recorded. Recording is turned off by `IPY_CONSOLELOG_TO_FILE=0` in" in silent.text
    )
    assert "gone (Gone) was not checked, since /gone/bin/python did not run" in gone.text
    assert "wrapped (Wrapped) starts through touch" in wrapped.text
    assert (gone.level, wrapped.level, Path("started").exists()) == ("note", "ok", False)


@pytest.mark.parametrize(
    ("kernel", "switch", "said"),
    [
        ("bare", None, "Run `jupyter consolelog enable`"),
        ("bare", "0", "`IPY_CONSOLELOG_TO_FILE=0` in Jupyter's environment"),
        ("bare", "1", "Its kernel bare lacks this package, so only a Jupyter server"),
        ("r", "1", "Its kernel r is not IPython, so only a Jupyter server"),
        ("gone", "1", "Its kernel gone is not installed here"),
        ("python3", "1", "Recording is on here"),
    ],
)
def test_a_notebook_with_no_session_is_given_its_kernels_reason(kernel, switch, said, monkeypatch):
    register("bare", environment("bare"))
    register("r", "R", language="R")
    if switch:
        monkeypatch.setenv("IPY_CONSOLELOG_TO_FILE", switch)
    file = write_notebook("print(1)")
    metadata = {"metadata": {"kernelspec": {"name": kernel, "display_name": kernel}}}
    file.write_text(json.dumps(json.loads(file.read_text()) | metadata))
    for command in (["restore"], ["logs", "--notebook"]):
        done = cli_here(*command, str(file))
        assert (done.returncode, said in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("origin", "ending"),
    [
        (
            {"url": "https://x/r", "vcs_info": {"vcs": "git", "commit_id": "f0"}},
            "git+https://x/r@f0`.",
        ),
        ({"url": "https://x/a.whl", "archive_info": {}}, "https://x/a.whl`."),
        ({"url": "file:///gone", "dir_info": {}}, ".` in a clone of ipy-consolelog."),
    ],
)
def test_the_command_installs_from_where_this_copy_came(origin, ending, monkeypatch):
    Path("direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.Distribution.at("."))
    monkeypatch.setenv("PATH", "")
    python = environment("bare")
    register("bare", python)
    (found,) = check_kernels(has_server_extension=False)
    assert found.level == "problem"
    assert found.text.endswith(f"`{python} -m ensurepip && {python} -m pip install {ending}")
