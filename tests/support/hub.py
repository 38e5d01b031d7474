"""A real JupyterHub and its proxy on loopback. Its users are only folders, not the system's."""

import os
import secrets
import subprocess
import sys

import httpx

from . import wait_until
from .browser import assert_loopback_only
from .jupyter import configure, free_port, kill_processes_using, server_env

_BASE_URL = "/jupyter/"
_CONFIG = """
c.JupyterHub.bind_url = "http://127.0.0.1:{port}{base_url}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{hub_port}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy_port}"
c.JupyterHub.authenticator_class = "dummy"
c.DummyAuthenticator.password = {password!r}
c.Authenticator.allowed_users = {names!r}
c.JupyterHub.services = [{{"name": "tests", "api_token": {token!r}}}]
c.JupyterHub.load_roles = [{{"name": "tests", "services": ["tests"], "scopes": ["tokens"]}}]
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {folder!r} + "/{{username}}"
c.Spawner.ip = "127.0.0.1"
c.Spawner.notebook_dir = "~/root"
c.Spawner.http_timeout = c.Spawner.start_timeout = 120
c.Spawner.env_keep = ["PATH", "MPLCONFIGDIR"]
c.Spawner.environment = {{"IPY_CONSOLELOG_HOME": lambda spawner: spawner.home_dir + "/state"}}
"""


class Hub:
    def __init__(self, folder, *names):
        assert_loopback_only("make test-hub")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}{_BASE_URL}"
        self.password, token = secrets.token_hex(16), secrets.token_hex(16)
        self.users = [User(self, folder / name) for name in names]
        self._folder = folder
        (folder / "jupyterhub_config.py").write_text(
            _CONFIG.format(
                port=self.port,
                base_url=_BASE_URL,
                hub_port=free_port(),
                proxy_port=free_port(),
                password=self.password,
                names=set(names),
                token=token,
                folder=os.fspath(folder),
            )
        )
        self.output = folder / "hub.log"
        with self.output.open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterhub"],
                cwd=folder,
                env=server_env(folder, home=folder, state=folder),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._api = httpx.Client(
            base_url=f"{self.url}hub/api/",
            headers={"Authorization": f"token {token}"},
            timeout=60,
            trust_env=False,
        )

    def __enter__(self):
        try:
            wait_until(self._is_up, 120, "the Hub to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._api.close()
        self._process.kill()
        self._process.wait()
        for state in (self._folder, *(user.state for user in self.users)):
            kill_processes_using(state)

    def new_token(self, name):
        return self._api.post(f"users/{name}/tokens").raise_for_status().json()["token"]

    def _is_up(self):
        assert self._process.poll() is None, self.output.read_text()
        try:
            return self._api.get("").is_success
        except httpx.TransportError:
            return False


class User:
    """To `Lab`, this is a `Server`."""

    token = ""  # None goes in an address: a page has only its cookies.

    def __init__(self, hub, home):
        self.name, self.port = home.name, hub.port
        self.root, self.state = home / "root", home / "state"
        self.base_url = f"{_BASE_URL}user/{self.name}/"
        self.url = f"{hub.url}user/{self.name}/"
        self._hub = hub
        self.root.mkdir(parents=True)
        configure(home)

    def log_in(self, context, route="consolelog"):
        """By asking for a page of their server, which the Hub starts if need be."""
        page = context.new_page()
        page.goto(f"{self._hub.url}user-redirect/{route}")
        page.get_by_label("Username").fill(self.name)
        page.get_by_label("Password").fill(self._hub.password)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: url.startswith(f"{self.url}{route}"))
        return page
