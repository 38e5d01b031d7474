"""Says of each registered kernel that cannot record itself whether, and how, it is recorded."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal, NamedTuple

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager

from ..._config.kernel_launch import KernelLaunch, PythonFailed, install_advice
from ..._config.kernel_switch import WhyUnrecorded, read_settings, why_off_before_config

_FOR_MORE = (
    "To record it under VS Code and papermill too, and to get its last words and stack at a crash"
)


class KernelCheck(NamedTuple):
    """What `doctor` says about one kernel, with any remedy."""

    level: Literal["ok", "note", "problem"]
    text: str


def check_kernels(*, has_server_extension: bool) -> list[KernelCheck]:
    """Check every registered kernel, in parallel because each check starts a Python."""
    specs = sorted(KernelSpecManager().get_all_specs().items())
    # The working folder is empty, so that no file of the user's is imported in place of a module.
    with tempfile.TemporaryDirectory() as empty, ThreadPoolExecutor() as pool:
        checks = [
            pool.submit(
                _check,
                name,
                KernelSpec(resource_dir=each["resource_dir"], **each["spec"]),
                empty,
                has_server_extension,
            )
            for name, each in specs
        ]
    return [result for check in checks if (result := check.result())]


def _check(name: str, spec: KernelSpec, cwd: str, has_server_extension: bool) -> KernelCheck | None:
    kernel = f"The kernel {name} ({spec.display_name})"
    launch = KernelLaunch.of_spec(spec, os.environ, cwd)
    is_ipython = spec.language.lower() == "python" or "ipykernel" in " ".join(launch.argv)
    why = read_settings(launch, is_ipython=is_ipython)
    # A reason that holds for every kernel has a line of its own.
    without_spec = replace(launch, environ=os.environ, spec_variables=frozenset())
    if isinstance(why, WhyUnrecorded) and why != why_off_before_config(without_spec):
        return KernelCheck("note", f"{kernel} is not recorded. {why}")
    advice = None
    if not is_ipython:
        fact = "is not IPython"
    elif not launch.python:
        program = launch.argv[0]
        text = f"{kernel} starts through {program}, so was not checked. If it lacks this package"
        if has_server_extension:
            return KernelCheck("ok", f"{text}, the Jupyter server records it.")
        return KernelCheck("note", f"{text}, {install_advice(None)} in its environment.")
    else:
        try:
            has = launch.probe()
        except PythonFailed as error:
            return KernelCheck("note", f"{kernel} was not checked, since {error}.")
        if has.has_package:
            return None
        fact = "lacks this package" if has.is_new_enough else "has a Python older than 3.10"
        advice = has.is_new_enough and install_advice(launch.python, has_pip=has.has_pip)
    if has_server_extension:
        more = f" {_FOR_MORE}, {advice}." if advice else ""
        return KernelCheck("ok", f"{kernel} {fact}, so the Jupyter server records it.{more}")
    return KernelCheck(
        "problem" if advice else "note",
        f"{kernel} {fact}, and no Jupyter server here has this package's extension to record it. "
        f"Install and enable that{f', or {advice}' if advice else ''}.",
    )
