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
_PROBE = """\
import importlib.util, sys
found = [name for name in ("ipy_consolelog", "pip") if importlib.util.find_spec(name)]
print("\\nhas", *found, *["new-python"] * (sys.version_info >= (3, 10)))
"""
# Jupyter replaces these with its own Python, whatever the PATH says.
_OWN_PYTHON = ("python", "python3", f"python3.{sys.version_info.minor}")


class Unrecorded(NamedTuple):
    is_certain: bool
    text: str


def unrecorded_kernels() -> list[Unrecorded]:
    from jupyter_client.kernelspec import KernelSpecManager

    specs = sorted(KernelSpecManager().get_all_specs().items())
    with ThreadPoolExecutor() as pool:
        found = [pool.submit(_check, name, each["spec"]) for name, each in specs]
    return [result for each in found if (result := each.result())]


def _check(name: str, spec: dict[str, Any]) -> Unrecorded | None:
    python, *_ = argv = [str(word) for word in spec["argv"]] or [""]
    kernel = f"The kernel {name} ({spec['display_name']})"
    if python in (*_OWN_PYTHON, sys.executable):
        return None
    if "python" not in spec["language"].lower() and "ipykernel" not in " ".join(argv):
        return None
    doubt = f"Its Python needs this package too. {_installing(['pip', 'install'])}"
    # Running anything else might start a container, or a job on a cluster.
    if not is_python(python):
        return Unrecorded(False, f"{kernel} starts through {python}, so was not checked. {doubt}")
    try:
        has = _probe(python, spec["env"])
    except (OSError, ValueError, subprocess.SubprocessError):
        return Unrecorded(False, f"{kernel} was not checked, since {python} did not run. {doubt}")
    if "ipy_consolelog" in has:
        return None
    if "new-python" not in has:
        return Unrecorded(False, f"{kernel} cannot be recorded: that needs Python 3.10 or later.")
    remedy = _installing(*_installer(python, has_pip="pip" in has))
    return Unrecorded(True, f"{kernel} lacks this package, so it will not be recorded. {remedy}")


def _probe(python: str, variables: dict[str, Any]) -> list[str]:
    added = {
        key: Template(str(value)).safe_substitute(os.environ) for key, value in variables.items()
    }
    with tempfile.TemporaryDirectory() as empty:  # In a clone, any Python would find the package.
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


def _installer(python: str, *, has_pip: bool) -> list[list[str]]:
    """Commands, of which the last installs whatever is added to it."""
    pip = [python, "-m", "pip", "install"]
    if has_pip:
        return [pip]
    if shutil.which("uv"):
        return [["uv", "pip", "install", "--python", python]]
    return [[python, "-m", "ensurepip"], pip]


def _installing(*commands: list[str]) -> str:
    source = _own_source()
    *first, last = commands
    line = " && ".join(map(join_command, [*first, [*last, source or "."]]))
    return f"Run `{line}`" + ("." if source else " in a clone of ipy-consolelog.")


def _own_source() -> str | None:
    """What this copy was installed from, if that is still there. The package is on no index."""
    try:
        noted = metadata.distribution("ipy-consolelog").read_text("direct_url.json")
        origin = json.loads(noted or "")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url = urlsplit(origin["url"])
    if url.scheme == "file" and not os.path.exists(url2pathname(url.path)):
        return None
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return url2pathname(url.path) if url.scheme == "file" else str(origin["url"])
