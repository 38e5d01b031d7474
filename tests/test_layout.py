"""The rules of the layout that import-linter cannot check."""

import json
import re
import subprocess
import sys
from pathlib import Path

import ipy_consolelog

PACKAGE = Path(ipy_consolelog.__file__).parent


def files_matching(pattern):
    matching = (path for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text()))
    return {path.relative_to(PACKAGE) for path in matching}


def test_only_one_package_asks_which_system_it_runs_on():
    asking = files_matching(r"sys\.platform|os\.name\b|/proc\b|hasattr\((os|select|socket)\b")
    assert {path.parts[0] for path in asking} == {"_os"}


def test_no_module_of_ours_is_reached_through_sys_modules():
    assert files_matching(r"sys\.modules.{1,6}ipy_consolelog") == set()


def test_node_does_not_take_jupyterlabs_scripts_in_our_venv_for_modules():
    """It goes by the nearest package.json above them, and `make demo` would print its errors."""
    assert "type" not in json.loads((Path(__file__).parents[1] / "package.json").read_text())


def test_a_sessions_recorder_starts_without_slow_modules():
    code = f"""
import sys
sys.path.append({str(PACKAGE.parent)!r})
import ipy_consolelog._session.recorder.main, ipy_consolelog._session.recorder.terminal_relay
print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-IS", "-c", code], text=True).split()
    assert not {"asyncio", "logging", "pathlib", "subprocess", "typing"} & set(modules)
