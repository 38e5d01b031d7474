"""A real Jupyter server on loopback, with a home, a state folder and a root folder of its own."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from . import child_env, processes_using, wait_until

CHECKOUT = Path(__file__).parents[2]
BASE_URL = "/user/ada/"
OLDEST_PYTHON = CHECKOUT / ".venv-oldest/bin/python"
COLLABORATION_PYTHON = CHECKOUT / ".venv-collaboration/bin/python"
FIGURES_PYTHON = CHECKOUT / ".venv-figures/bin/python"  # It has plotly and ipympl.
JUPYTEXT_PYTHON = CHECKOUT / ".venv-jupytext/bin/python"

HOSTS = {
    "lab": {"base_url": BASE_URL},
    "notebook-7": {"base_url": BASE_URL},
    "oldest-lab": {"python": OLDEST_PYTHON},
}


def hosts(*names):
    """Parameters for these front ends, or for all. A repeat outside the newest Lab is opt-in."""
    return [
        pytest.param(each, marks=[] if each == "lab" else pytest.mark.long)
        for each in names or HOSTS
    ]


# jsonschema imports this if it can, for a format that Jupyter never checks, and that takes seconds.
SLOW_IMPORT = "rfc3987_syntax"

_AUTHORIZER = """
from jupyter_server.auth import Authorizer

class DenyOnRequest(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return handler.request.headers.get("X-Deny") != f"{action}:{resource}"

c.ServerApp.authorizer_class = DenyOnRequest
"""

_CONFIG = """
c.ServerApp.ip = "127.0.0.1"
c.ServerApp.allow_root = True
c.ServerApp.open_browser = False
c.LabApp.expose_app_in_browser = c.JupyterNotebookApp.expose_app_in_browser = True
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
# Each of these would start Node several times.
c.LanguageServerManager.autodetect = False
c.ServerApp.tornado_settings = {"page_config_data": {"buildAvailable": False}}

# Jupyter picks a kernel's ports before the kernel binds them, and a parallel test may take one
# meanwhile. That cannot happen on a loopback address that only this server's kernels use.
import os, sys
from jupyter_client.localinterfaces import local_ips

if sys.platform == "linux":
    c.KernelManager.ip = "127.{}.{}.{}".format(*(os.getpid() + (1 << 22)).to_bytes(3, "big"))
    local_ips().append(c.KernelManager.ip)
"""

_LAB_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Tests then decide when a file is written. Those of autosave turn it on.
    "docmanager-extension/plugin": {"autosave": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


def python_command(code, python=sys.executable):
    """As `python -c`, but without the slow import."""
    return [python, "-c", f"import sys; sys.modules[{SLOW_IMPORT!r}] = None; {code}"]


class Server:
    def __init__(
        self, folder, app="jupyterlab", *, python=sys.executable, base_url="/", on=True, config=""
    ):
        """`on` is whether our server extension is enabled. A folder can be used again."""
        assert Path(python).exists(), f"{python} is missing. `make setup` creates it."
        self.home, self.state, self.root = (folder / name for name in ("home", "state", "root"))
        self.root.mkdir(exist_ok=True)
        self.base_url = base_url
        self.token = secrets.token_hex(16)
        configure(self.home, _AUTHORIZER + config, extension_on=on)
        env = server_env(folder, self.home, self.state, python) | {"JUPYTER_TOKEN": self.token}
        self.output = folder / "server.log"
        options = [f"--ServerApp.base_url={base_url}", f"--ServerApp.port={free_port()}"]
        run = f"import runpy; runpy.run_module({app!r}, run_name='__main__', alter_sys=True)"
        with self.output.open("wb") as output:
            self.process = subprocess.Popen(
                [*python_command(run, python), *options],
                cwd=self.root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.http = httpx.Client(
            headers={"Authorization": f"token {self.token}"}, timeout=60, trust_env=False
        )

    def __enter__(self):
        try:
            wait_until(self._is_up, what="the server to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        self.process.wait()
        kill_processes_using(self.state, spared=self.process.pid)

    def reset(self):
        """End every kernel and job, and forget every log."""
        for session in self.http.get("api/sessions").json():
            self.http.delete(f"api/sessions/{session['id']}")
        kill_processes_using(self.state, spared=self.process.pid)
        for path in [*self.state.glob("records/*"), *self.root.glob("end-*")]:
            path.unlink()

    def _is_up(self):
        assert self.process.poll() is None, self.output.read_text()
        try:
            info = (self.home / f"runtime/jpserver-{self.process.pid}.json").read_text()
            self.port = json.loads(info)["port"]  # It moves on if its port was taken meanwhile.
            self.url = self.http.base_url = f"http://127.0.0.1:{self.port}{self.base_url}"
            return self.http.get("api/status").is_success
        except (OSError, ValueError, httpx.TransportError):
            return False


def server_env(folder, home, state, python=sys.executable):
    foreign = ("IPY_CONSOLELOG_", "RAY_DRIVER_", "XDG_", "JUPYTER_", "IPYTHON")
    env = {key: value for key, value in child_env().items() if not key.startswith(foreign)}
    return env | {
        "HOME": str(home),
        "PATH": f"{os.path.dirname(python)}{os.pathsep}{env['PATH']}",
        "IPY_CONSOLELOG_HOME": str(state),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "MPLCONFIGDIR": str(folder.parent / "fonts"),
    }


def configure(home, more="", *, extension_on=True):
    config = home / ".jupyter"
    config.mkdir(parents=True, exist_ok=True)
    (config / "jupyter_server_config.py").write_text(_CONFIG + more)
    if not extension_on:
        off = {"ServerApp": {"jpserver_extensions": {"ipy_consolelog": False}}}
        (config / "jupyter_server_config.json").write_text(json.dumps(off))
    for name in _LAB_SETTINGS:
        write_lab_settings(home, name)


def write_lab_settings(home, name, **changes):
    """Pages that are loaded afterwards have these settings."""
    path = home / f".jupyter/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(_LAB_SETTINGS[name] | changes))


def kill_processes_using(state, spared=None):
    def all_ended():
        left = [each for each in processes_using(state) if each.pid != spared]
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        return not left

    wait_until(all_ended)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
