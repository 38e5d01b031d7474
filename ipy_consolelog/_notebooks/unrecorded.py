"""Says why a notebook has no recorded session, for `restore` and `--notebook`.

A server notes the reason as it starts a kernel. Without such a note, the reason is worked out from
the kernelspec that the notebook names, and from this process's environment.
"""

import contextlib
import json
import os
from pathlib import Path

from .._store.outputs import page_reports

_DEFAULT_KERNEL = "python3"
_ONLY_A_SERVER = "only a Jupyter server that has the package can record it."
_NEEDS_A_SERVER = (
    "so only a Jupyter server that has the package can record it, and VS Code's own kernels, "
    "papermill and nbconvert do not. Start JupyterLab afresh from this environment"
)
_NO_CAUSE_FOUND = (
    "Recording is on here, so it may have run before that was so, or with another state folder. "
    "Restart its kernel, and run it again."
)


def was_unrecorded(path: str, *, since: float) -> bool:
    """Whether a server has since started a kernel for this notebook, and not recorded it."""
    notebook = page_reports.load(os.path.realpath(path))
    return bool(notebook.why_unrecorded) and notebook.unrecorded_at > since


def why_no_session(path: str) -> str:
    """The cause and a remedy, as sentences."""
    # Every command imports this module, and few need these slow imports.
    from jupyter_client.kernelspec import KernelSpecManager

    from .._config.kernel_launch import KernelLaunch, PythonFailed, install_advice
    from .._config.kernel_switch import NOT_ENABLED, STARTED_TOO_EARLY, WhyUnrecorded, read_settings

    path = os.path.realpath(path)
    noted = page_reports.load(path).why_unrecorded
    if noted and noted != str(NOT_ENABLED):
        return f"Its latest kernel was not recorded. {noted}"
    name = _kernel_name(path)
    specs = KernelSpecManager()
    is_installed = name in specs.find_kernel_specs()
    spec = specs.get_kernel_spec(name if is_installed else _DEFAULT_KERNEL)
    launch = KernelLaunch.of_spec(spec, os.environ, os.path.dirname(path))
    is_python = spec.language.lower() == "python"
    if isinstance(why := read_settings(launch, is_ipython=is_python), WhyUnrecorded):
        return str(why)
    if noted:
        return f"Its latest kernel was not recorded. {STARTED_TOO_EARLY}"
    if not is_installed:
        return (
            f"Its kernel {name} is not installed here. If it lacks this package, {_ONLY_A_SERVER}"
        )
    if not is_python:
        return f"Its kernel {name} is not IPython, {_NEEDS_A_SERVER}."
    with contextlib.suppress(PythonFailed):
        if (has := launch.probe()).has_package:
            return _NO_CAUSE_FOUND
        advice = install_advice(launch.python, has_pip=has.has_pip)
        other_way = f", or {advice}" if has.is_new_enough else ""
        return f"Its kernel {name} lacks this package, {_NEEDS_A_SERVER}{other_way}."
    return f"Its kernel {name} could not be checked. If it lacks this package, {_ONLY_A_SERVER}"


def _kernel_name(path: str) -> str:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads(Path(path).read_bytes())["metadata"]["kernelspec"]["name"])
    return _DEFAULT_KERNEL
