"""Kernels that lack the package, registered with a test's server."""

import json
import sysconfig
import venv
from pathlib import Path
from typing import NamedTuple

from .jupyter import CHECKOUT

BARE_PYTHON = str(CHECKOUT / ".venv-bare/bin/python")  # It has ipykernel and nothing else.
BASH_PYTHON = str(CHECKOUT / ".venv-bash/bin/python")
IPYKERNEL = ("-m", "ipykernel_launcher", "-f", "{connection_file}")


class Language(NamedTuple):
    """The source of a few statements in one kernel's language, as templates."""

    say: str
    gate: str  # This tells the test that it has been reached, and waits until it is released.
    fail: str

    def gated(self, name):
        began, ended = self.say.format(f"{name} began"), self.say.format(f"{name} ended")
        return f"{began}\n{self.gate.format(name)}\n{ended}"


LANGUAGES = {
    "bare": Language(
        say='print("{}", flush=True)',
        gate="import os, time\nopen('end-reached-{0}', 'w').close()\n"
        "while not os.path.exists('end-{0}'): time.sleep(0.02)",
        fail="1 / 0",
    ),
    "bash": Language(
        say='echo "{}"',
        gate="touch end-reached-{0}; until [ -e end-{0} ]; do sleep 0.02; done",
        fail="false",
    ),
}


def register(home, name, *argv, language="python", **env):
    folder = Path(home, ".local/share/jupyter/kernels", name)
    folder.mkdir(parents=True, exist_ok=True)
    spec = {"argv": argv, "display_name": name.title(), "language": language, "env": env}
    (folder / "kernel.json").write_text(json.dumps(spec))
    return name


def register_bare_and_bash(server):
    for python in (BARE_PYTHON, BASH_PYTHON):
        assert Path(python).exists(), f"{python} is missing. `make setup` creates it."
    register(server.home, "bare", BARE_PYTHON, *IPYKERNEL)
    bash = (BASH_PYTHON, "-m", "bash_kernel", "-f", "{connection_file}")
    register(server.home, "bash", *bash, language="bash", PS1="$")


def switch_on(server):
    """As `jupyter consolelog enable` does."""
    server.state.mkdir(exist_ok=True)
    (server.state / "enabled").touch()


def environment_without_us(folder):
    """Returns a Python that borrows every package of the tests but ours, so needs no network."""
    venv.create(folder, symlinks=True)
    packages = next(Path(folder).glob("lib/python*/site-packages"))
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if "consolelog" not in each.name:
            (packages / each.name).symlink_to(each)
    return str(Path(folder, "bin", "python").absolute())
