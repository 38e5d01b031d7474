"""`run` and a kernel's first cell wait for imports, so slow modules must stay off their paths."""

import re
import subprocess
import sys

from support import child_env
from support.kernel import Kernel
from support.logs import texts, wait_for_line
from support.terminal import Terminal

SLOW_FOR_A_RECORDER = {"asyncio", "dataclasses", "logging", "pathlib", "socket", "typing"}
# This stands in for the recorder's Python, and lists what that imports in the file `imports`.
_LISTING_PYTHON = '#!/bin/sh\nexec {python} -X importtime "$@" 2>> {folder}/imports\n'


def modules_in(import_times):
    return set(re.findall(r"^import time:.*\| +([\w.]+)$", import_times, re.MULTILINE))


def list_recorders_imports(folder):
    """Returns code after which a session's recorder lists its imports."""
    python = folder / "listing-python"
    python.write_text(_LISTING_PYTHON.format(python=sys.executable, folder=folder))
    python.chmod(0o755)
    return f"import sys; sys.executable = {str(python)!r}"


def imports_of_command(*arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{code}; from ipy_consolelog._ui.cli import main; main()"]
    done = subprocess.run([*command, *arguments], env=child_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_run_and_its_recorder_import_nothing_slow(tmp_path):
    code = f"{list_recorders_imports(tmp_path)}; from ipy_consolelog._ui.cli import main; main()"
    python = (sys.executable, "-X", "importtime", "-c", code)
    with Terminal(*python, "run", "--", "echo", "hello", emulate=False) as terminal:
        assert terminal.finish() == 0
    assert "hello" in texts()
    own = modules_in(terminal.output.decode().replace("\r", ""))
    assert "ipy_consolelog._os.foreground" in own
    assert not own & {"click", "dataclasses", "logging", "traitlets"}
    recorders = modules_in((tmp_path / "imports").read_text())
    assert "ipy_consolelog._session.recorder.main" in recorders
    assert not recorders & SLOW_FOR_A_RECORDER


def test_a_kernels_recorder_imports_nothing_slow_for_the_first_cell(tmp_path):
    with Kernel(f"--InteractiveShellApp.exec_lines={list_recorders_imports(tmp_path)}") as kernel:
        kernel.run("import ipy_consolelog as cl; cl.start()")
        kernel.run("print('first')")
        wait_for_line("first")
    recorders = modules_in((tmp_path / "imports").read_text())
    assert "ipy_consolelog._session.recorder.outputs.keeper" in recorders
    assert not recorders & SLOW_FOR_A_RECORDER


def test_submit_imports_neither_traitlets_nor_other_commands():
    modules = imports_of_command("submit", "--", sys.executable, "-c", "pass")
    commands = [each for each in modules if re.search(r"\.cli\.\w+_commands?$", each)]
    assert commands == ["ipy_consolelog._ui.cli.job_commands"]
    assert "traitlets" not in modules
