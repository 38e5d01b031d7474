"""Only a backend's folder, the registry and the options that users type may name a backend.

Comments and docstrings are not checked, since they may give a backend as an example.
"""

import ast
import re
from pathlib import Path

import pytest

import ipy_consolelog
from ipy_consolelog._jobs import backends

PACKAGE = Path(ipy_consolelog.__file__).parent
CLUSTER_NAMES = [backend.name for backend in backends.CLUSTERS]

MAY_NAME_ANY_BACKEND = {
    "_jobs/backends.py",  # The registry.
    "_jobs/api.py",  # The keywords of `submit`.
    "_ui/cli/backend_options.py",  # The command-line options.
}
# Users and launchers set variables such as SLURM_PROCID, whether or not they submit through us.
ENVIRONMENT_VARIABLE = re.compile(r"[A-Z]+(_[A-Z]+)+|_[A-Z_]+_(VARIABLES?|SWITCH)")
EXCEPTIONS = {
    ("_store/runs/info.py", "_slurm_id"),  # A released key of the JSON, which is never dropped.
    (
        "_store/runs/command_shortening.py",
        "|slurm|",
    ),  # One of the file extensions that scripts have.
}


def python_words(source):
    """The names and strings in Python code, without its docstrings."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node in docstrings:
            continue
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and not is_environment_variable(node, value):
                yield value


def is_environment_variable(node, text):
    """Whether the text is a variable's name in a string, or a constant that stands for one."""
    is_string = isinstance(node, ast.Constant)
    return ENVIRONMENT_VARIABLE.fullmatch(text) and (is_string or text.startswith("_"))


def javascript_lines(source):
    return re.sub(r"(?s:/\*.*?\*/)|(?<![:\"'])//.*", "", source).splitlines()


def mentions(backend, path, source):
    """The pieces of a file's code that have the backend's name as a word, or part of a name."""
    found = []
    for piece in python_words(source) if path.endswith(".py") else javascript_lines(source):
        for excepted_path, text in EXCEPTIONS:
            if path == excepted_path:
                piece = piece.replace(text, "")
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", piece)
        if backend in map(str.lower, words):
            found.append(piece)
    return found


@pytest.mark.parametrize("backend", CLUSTER_NAMES)
def test_a_backend_is_named_only_in_its_folder_the_registry_and_the_options(backend):
    offenders = {}
    for file in (*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.js")):
        path = file.relative_to(PACKAGE).as_posix()
        if path in MAY_NAME_ANY_BACKEND or path.startswith(f"_jobs/{backend}/"):
            continue
        if found := mentions(backend, path, file.read_text("utf-8")):
            offenders[path] = found
    assert offenders == {}


@pytest.mark.parametrize(
    ("path", "source", "is_reported"),
    [
        ("a.py", "is_remote = record.runner == 'ray'", True),
        ("a.py", "from .._jobs.ray import listing", True),
        ("a.py", "def ray_folder(): pass", True),
        ("a.py", "JOB_RAY = 1", True),
        ("a.py", "message = f'Ask Ray about {job}.'", True),
        ("a.js", "const id = log.rayId;", True),
        ("a.py", "'''Such as Ray.'''  # Or Ray.", False),
        ("a.py", "_RAY_VARIABLE = 'RAY_ADDRESS'", False),
        ("a.py", "array = bytearray()", False),
        ("a.js", "const list = new Array(); // Such as Ray.", False),
    ],
)
def test_the_check_tells_code_from_comments_and_variables(path, source, is_reported):
    assert bool(mentions("ray", path, source)) == is_reported


def test_every_backend_folder_is_in_the_registry():
    folders = {path.parent.name for path in (PACKAGE / "_jobs").glob("*/backend.py")}
    entries = (backends.LOCAL, *backends.CLUSTERS)
    assert folders == {entry.name for entry in entries}
    for entry in entries:
        assert type(entry.client).__module__ == f"ipy_consolelog._jobs.{entry.name}.client"
