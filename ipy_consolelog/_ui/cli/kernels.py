"""Finds the registered kernels that cannot be recorded, because their Python lacks this package."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from string import Template
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..._os.conventions import join_command
from ..._os.programs import is_python

_PROBE_SECONDS = 20
# Each kernel's Python runs this, and prints "has" followed by what it has.
_PROBE = """\
import importlib.util, sys
found = [name for name in ("ipy_consolelog", "pip") if importlib.util.find_spec(name)]
print("\\nhas", *found, *["new-python"] * (sys.version_info >= (3, 10)))
"""
# In a kernelspec, Jupyter replaces these names with its own Python, whatever the PATH says.
_OWN_PYTHON = ("python", "python3", f"python3.{sys.version_info.minor}")


class UnrecordedKernel(NamedTuple):
    """A registered kernel that will not be recorded, or that could not be checked."""

    is_certain: bool  # Whether the check showed that installing the package is what it needs.
    text: str  # What `doctor` says about it, with the remedy.


def unrecorded_kernels() -> list[UnrecordedKernel]:
    """Check every registered kernel, in parallel because each check starts a Python."""
    from jupyter_client.kernelspec import KernelSpecManager

    specs = sorted(KernelSpecManager().get_all_specs().items())
    with ThreadPoolExecutor() as pool:
        checks = [pool.submit(_check, name, each["spec"]) for name, each in specs]
    return [result for check in checks if (result := check.result())]


def _check(name: str, spec: dict[str, Any]) -> UnrecordedKernel | None:
    argv = [str(word) for word in spec["argv"]] or [""]
    python = argv[0]
    kernel = f"The kernel {name} ({spec['display_name']})"
    if python in (*_OWN_PYTHON, sys.executable):
        return None
    if "python" not in spec["language"].lower() and "ipykernel" not in " ".join(argv):
        return None
    advice = f"Its Python needs this package too. {_install_advice(['pip', 'install'])}"
    # Only a Python is probed. Any other program might start a container, or a job on a cluster.
    if not is_python(python):
        return UnrecordedKernel(
            False, f"{kernel} starts through {python}, so was not checked. {advice}"
        )
    try:
        has = _probe(python, spec["env"])
    except (OSError, ValueError, subprocess.SubprocessError):
        return UnrecordedKernel(
            False, f"{kernel} was not checked, since {python} did not run. {advice}"
        )
    if "ipy_consolelog" in has:
        return None
    if "new-python" not in has:
        return UnrecordedKernel(
            False, f"{kernel} cannot be recorded: that needs Python 3.10 or later."
        )
    remedy = _install_advice(*_install_commands(python, has_pip="pip" in has))
    return UnrecordedKernel(
        True, f"{kernel} lacks this package, so it will not be recorded. {remedy}"
    )


def _probe(python: str, variables: dict[str, Any]) -> list[str]:
    """Run `_PROBE` with a kernelspec's environment variables, and return the words it prints."""
    added = {
        key: Template(str(value)).safe_substitute(os.environ) for key, value in variables.items()
    }
    # The probe runs in an empty folder, because in a clone of this project any Python would find
    # the package.
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            [python, "-c", _PROBE],
            cwd=empty,
            env=os.environ | added,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=True,
        )
    return done.stdout.decode(errors="replace").rpartition("\nhas")[2].split()


def _install_commands(python: str, *, has_pip: bool) -> list[list[str]]:
    """Return the commands that install into this Python. The last still lacks the package."""
    pip = [python, "-m", "pip", "install"]
    if has_pip:
        return [pip]
    if shutil.which("uv"):
        return [["uv", "pip", "install", "--python", python]]
    return [[python, "-m", "ensurepip"], pip]


def _install_advice(*commands: list[str]) -> str:
    """Return a sentence that tells the user to run these commands, with this package added."""
    source = _installed_from()
    *preparations, install = commands
    line = " && ".join(map(join_command, [*preparations, [*install, source or "."]]))
    return f"Run `{line}`" + ("." if source else " in a clone of ipy-consolelog.")


def _installed_from() -> str | None:
    """Return the path or URL that this copy was installed from, if it still exists.

    The package is not on a package index, so its name alone would not install it.
    """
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
