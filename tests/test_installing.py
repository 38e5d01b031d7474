"""The package as users get it, and the commands that set it up."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env
from support.cli import cli
from support.hosts import ON, run_script
from support.kernel import Kernel
from support.logs import log_files, texts
from support.terminal import Terminal

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, env=child_env(), **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_records_with_no_load_ext(source, tmp_path):
    project, environment = tmp_path / "project", tmp_path / "environment"
    for name in ("ipy_consolelog", "jupyter-config"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = str(environment / "bin" / "python")
    # pip and the dependencies are borrowed from here, so that the test needs no network.
    packages = next(environment.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=project)
        (target,) = (project / "dist").glob("*.whl")
    else:
        for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
            run(
                "git", "-c", "user.name=test", "-c", "user.email=test@localhost", *step, cwd=project
            )
        target = f"git+file://{project}"
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *offline, target)
    shutil.rmtree(project)

    where = "print(__import__('ipy_consolelog').__file__)"
    with Kernel(python=python, **ON) as kernel:
        kernel.run(where)
    with Terminal(python, "-m", "IPython", **ON) as terminal:
        terminal.wait_for_prompt(1)
        terminal.send(f"{where}\r")
        terminal.wait_for_prompt(2)
    assert texts() == [str(packages / "ipy_consolelog" / "__init__.py")] * 2
    assert (environment / "share/jupyter/labextensions/ipy-consolelog/package.json").exists()
    assert (environment / "etc/jupyter/jupyter_server_config.d/ipy_consolelog.json").exists()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.suffix == ".py"}


def test_enable_and_disable_leave_the_users_config_as_it_was():
    profile = Path.home() / ".ipython" / "profile_default"
    (profile / "startup").mkdir(parents=True)
    (profile / "ipython_config.py").write_text("c.InteractiveShellApp.extensions = ['autoreload']")
    (profile / "startup" / "10-mine.py").write_text("mine = 'kept'")
    before = files_in(profile)

    assert [cli("enable").returncode for _ in range(2)] == [0, 0]
    with Kernel() as kernel:
        kernel.run("print(mine, 'autoreload' in str(get_ipython().extension_manager.loaded))")
    run_script("print('a script too')")
    assert texts() == ["kept True", "a script too"]
    assert "overrides that" in cli("disable", **ON).stderr

    assert files_in(profile) == before
    with Kernel() as kernel:
        kernel.run("print('unrecorded')")
    assert len(log_files()) == 2


@pytest.mark.slow
def test_doctor_finds_problems_and_gives_remedies():
    healthy = cli("doctor", **ON)
    assert healthy.returncode == 0, healthy.stdout
    assert "IPython loads the extension and is recorded" in healthy.stdout
    assert not os.listdir()

    config = Path.home() / ".ipython" / "profile_default" / "ipython_config.py"
    config.write_text("import sys; sys.stdout = open(1, 'w'); print('my own stdout')")
    sick = cli("doctor", IPY_CONSOLELOG_DIRECTORY="/proc/nowhere", IPY_CONSOLELOG_MAX_PARTS="x")
    assert sick.returncode == 1
    for expected in ("MAX_PARTS cannot be 'x'", "Set IPY_CONSOLELOG_DIRECTORY", "my own stdout"):
        assert expected in sick.stdout
