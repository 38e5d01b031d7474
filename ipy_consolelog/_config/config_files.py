"""Finds IPython's configuration files, without running them or importing anything slow."""

import contextlib
import os
from collections.abc import Mapping

_SYSTEM_FOLDERS = ("/etc/ipython", "/usr/local/etc/ipython")


def ipython_folder(environ: Mapping[str, str]) -> str:
    """The folder that has the user's profiles. It may begin with `~`."""
    return environ.get("IPYTHONDIR") or "~/.ipython"


def of_profile(profile_folder: str, python: str | None) -> list[str]:
    """The files that a kernel would load with this profile and this Python, the weakest first."""
    folders = [*_SYSTEM_FOLDERS, profile_folder]
    if python:
        folders.insert(-1, os.path.join(os.path.dirname(os.path.dirname(python)), "etc", "ipython"))
    paths = [
        os.path.join(folder, name + suffix)
        for name in ("ipython_config", "ipython_kernel_config")
        for folder in folders
        for suffix in (".py", ".json")
    ]
    return list(filter(os.path.isfile, paths))


def mentions(path: str, word: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return word.encode() in file.read()
    return False
