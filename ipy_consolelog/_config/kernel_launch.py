"""How another process, a kernel, is started, and what its Python has installed.

The Jupyter server asks this about the kernels that it starts, and `doctor` about each kernelspec.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from string import Template
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .._os import programs
from .._os.conventions import join_command

_RUN_SECONDS = 20
# A kernel does not load packages from its working folder, so neither may a script that asks it.
_WITHOUT_WORKING_FOLDER = "import sys; sys.path[:] = filter(None, sys.path)\n"
# This runs in any Python, however old.
_PROBE = """\
import json
is_new, found = sys.version_info >= (3, 10), []
if is_new:
    from importlib.util import find_spec
    found = [name for name in ("ipy_consolelog", "pip") if find_spec(name)]
answer = [is_new, "ipy_consolelog" in found, "pip" in found]
"""
# In a kernelspec, Jupyter replaces these names with its own Python, whatever the PATH says.
_OWN_PYTHON = ("python", "python3", f"python3.{sys.version_info.minor}")
# After one of these, the words of Python's command line are no longer flags of one word each.
_LAST_PYTHON_FLAGS = ("-m", "-c", "-X", "-W")


class PythonFailed(Exception):
    """A kernel's Python did not run, or did not answer."""


class PythonContents(NamedTuple):
    """What a kernel's Python has."""

    is_new_enough: bool  # Whether this package can be installed there.
    has_package: bool
    has_pip: bool


@dataclass(frozen=True)
class KernelLaunch:
    """The command, environment and folder with which a kernel is started."""

    argv: list[str]
    environ: Mapping[str, str] = field(repr=False)
    cwd: str
    spec_file: str  # The path of the kernelspec's kernel.json.
    spec_variables: frozenset[str]  # The names of the variables that the kernelspec sets.

    @classmethod
    def of_spec(cls, spec: Any, environ: Mapping[str, str], cwd: str) -> "KernelLaunch":
        """The launch of a `KernelSpec`, by a Jupyter that would give it `environ`."""
        program, *arguments = [os.path.expanduser(str(word)) for word in spec.argv] or [""]
        added = {
            name: Template(str(value)).safe_substitute(environ) for name, value in spec.env.items()
        }
        return cls(
            argv=[sys.executable if program in _OWN_PYTHON else program, *arguments],
            environ={**environ, **added},
            cwd=cwd,
            spec_file=os.path.join(spec.resource_dir, "kernel.json"),
            spec_variables=frozenset(added),
        )

    @property
    def python(self) -> str | None:
        """The Python that the command starts. None for any other program, such as a wrapper."""
        if not programs.is_python(self.argv[0]):
            return None
        return programs.find(self.argv[0], self.cwd, self.environ.get("PATH")) or self.argv[0]

    @property
    def is_own_ipykernel(self) -> bool:
        """Whether it is ipykernel in this very Python, which therefore has the package."""
        return self.argv[0] == sys.executable and any("ipykernel" in word for word in self.argv)

    def probe(self) -> PythonContents:
        """Raises PythonFailed. Only a Python is run: a wrapper might start a job on a cluster."""
        if self.python == sys.executable:
            return PythonContents(is_new_enough=True, has_package=True, has_pip=True)
        return PythonContents(*self.ask_python(_PROBE))

    def ask_python(self, script: str, *arguments: str) -> Any:
        """The JSON value that a script leaves in `answer`, when the kernel's Python runs it."""
        if not (python := self.python):
            raise PythonFailed(f"{self.argv[0]} is not a Python")
        flags = takewhile(
            lambda word: word.startswith("-") and word[:2] not in _LAST_PYTHON_FLAGS, self.argv[1:]
        )
        script = f'{_WITHOUT_WORKING_FOLDER}{script}print("\\n" + json.dumps(answer, default=str))'
        try:
            done = subprocess.run(
                [python, *flags, "-c", script, *arguments],
                cwd=self.cwd,
                env=self.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_RUN_SECONDS,
                check=True,
            )
            return json.loads(done.stdout.splitlines()[-1])
        except (OSError, ValueError, IndexError, subprocess.SubprocessError):
            raise PythonFailed(f"{python} did not run") from None


def install_advice(python: str | None, *, has_pip: bool = True) -> str:
    """The words, from "run" on, that tell how to install this package into a Python."""
    pip = [python, "-m", "pip", "install"] if python else ["pip", "install"]
    if has_pip or not python:
        commands = [pip]
    elif shutil.which("uv"):
        commands = [["uv", "pip", "install", "--python", python]]
    else:
        commands = [[python, "-m", "ensurepip"], pip]
    source = _installed_from()
    commands[-1] = [*commands[-1], source or "."]
    line = " && ".join(map(join_command, commands))
    return f"run `{line}`" + ("" if source else " in a clone of ipy-consolelog")


def _installed_from() -> str | None:
    """Return the path or URL that this copy was installed from, if it still exists.

    The package is not on a package index, so its name alone would not install it.
    """
    from importlib import metadata

    try:
        direct_url = metadata.distribution("ipy-consolelog").read_text("direct_url.json")
        origin = json.loads(direct_url or "")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url = urlsplit(origin["url"])
    if url.scheme == "file" and not os.path.exists(url2pathname(url.path)):
        return None
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return url2pathname(url.path) if url.scheme == "file" else str(origin["url"])
