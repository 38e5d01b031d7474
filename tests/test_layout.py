"""The rules of the layout that import-linter cannot check."""

import ast
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import ipy_consolelog

PACKAGE = Path(ipy_consolelog.__file__).parent


def files_matching(pattern):
    matching = (path for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text()))
    return {path.relative_to(PACKAGE) for path in matching}


def test_only_one_package_asks_which_system_it_runs_on():
    asking = files_matching(r"sys\.platform|os\.name\b|/proc\b|hasattr\((os|select|socket)\b")
    assert {path.parts[0] for path in asking} == {"_os"}


def definitions():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Module | ast.ClassDef):
                yield path.relative_to(PACKAGE), node


def test_every_module_and_class_says_what_it_is():
    """This covers private classes, which ruff passes over."""
    silent = [(path, node) for path, node in definitions() if not ast.get_docstring(node)]
    assert [f"{path} {getattr(node, 'name', '')}" for path, node in silent] == []


def test_no_class_name_is_defined_twice():
    names = Counter(node.name.lstrip("_") for _, node in definitions() if hasattr(node, "name"))
    assert [name for name, count in names.items() if count > 1] == []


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


def test_the_lists_of_tests_name_tests_that_exist():
    tests = Path(__file__).parent
    listed = re.findall(
        r"^(?:tests/)?([\w/]+\.py)(?:::(\w+))?",
        "".join(path.read_text() for path in tests.glob("*.txt")),
        re.MULTILINE,
    )
    assert listed
    missing = [
        name for file, name in listed if not re.search(rf"\b{name}\b", (tests / file).read_text())
    ]
    assert missing == []
