"""`enable` and `doctor`, where a registered kernel runs in another environment."""

import json
import re
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from support import child_env
from support.cli import cli

from ipy_consolelog._ui.cli.kernels import unrecorded_kernels


def register(name, *argv, language="python", **env):
    folder = Path.home() / ".local/share/jupyter/kernels" / name
    folder.mkdir(parents=True)
    spec = {"argv": argv, "display_name": name.title(), "language": language, "env": env}
    (folder / "kernel.json").write_text(json.dumps(spec))


def environment(name):
    venv.create(name, symlinks=True)
    return str(Path(name, "bin", "python").absolute())


@pytest.mark.slow
def test_a_kernel_that_lacks_the_package_is_named_with_a_command_that_mends_it():
    python = environment("my env")
    # pip and the build backend are borrowed, so that the test needs no network.
    packages = next(Path("my env").glob("lib/python*/site-packages"))
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if "consolelog" not in each.name:
            (packages / each.name).symlink_to(each)
    register("torch", python, "-m", "ipykernel_launcher", "-f", "{connection_file}")

    enabled, examined = cli("enable"), cli("doctor")
    (said,) = (line for line in enabled.stderr.splitlines() if "The kernel torch (Torch)" in line)
    assert (enabled.returncode, examined.returncode) == (0, 1)
    assert f"problem {said}" in examined.stdout

    offline = child_env(PIP_NO_INDEX="1", PIP_NO_DEPS="1", PIP_NO_BUILD_ISOLATION="0")
    offline |= {"UV_OFFLINE": "1", "UV_NO_BUILD_ISOLATION": "1"}
    subprocess.run(re.search("`(.*)`", said)[1], shell=True, env=offline, check=True)
    assert unrecorded_kernels() == []


def test_only_pythons_are_run_and_only_doubtful_kernels_are_named():
    bare = environment("bare")
    Path("borrowed").mkdir()
    Path("borrowed/ipy_consolelog.py").touch()
    register("borrowing", bare, PYTHONPATH="${HOME}:" + str(Path("borrowed").absolute()))
    register("here", sys.executable, "-m", "ipykernel_launcher")
    register("gone", "/gone/bin/python", "-m", "ipykernel_launcher")
    register("r", "R", language="R")
    register("wrapped", "touch", str(Path("started").absolute()))
    gone, wrapped = unrecorded_kernels()
    assert "gone (Gone) was not checked, since /gone/bin/python did not run" in gone.text
    assert "wrapped (Wrapped) starts through touch" in wrapped.text
    assert (gone.is_certain, wrapped.is_certain, Path("started").exists()) == (False,) * 3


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
    (found,) = unrecorded_kernels()
    assert found.text.endswith(f"`{python} -m ensurepip && {python} -m pip install {ending}")
