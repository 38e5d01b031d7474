"""The Jupyter Server extension: the HTTP API, the page, and the code of the Lab plugin."""

import os

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from ..ipython.display import PAGE_VARIABLE
from . import api, page, streams
from .base import ServerState

_LOG = r"api/v1/logs/([^/]+)"
_ROUTES = {
    "": page.Page,
    "lab-plugin": page.LabPlugin,
    "api/v1/version": api.Version,
    "api/v1/logs": api.List,
    _LOG: api.Status,
    f"{_LOG}/lines": api.Lines,
    f"{_LOG}/search": api.Search,
    f"{_LOG}/count": api.Count,
    f"{_LOG}/stop": api.Stop,
    f"{_LOG}/download": streams.Download,
    f"{_LOG}/follow": streams.Follow,
}


def _load_jupyter_server_extension(server: ServerApp) -> None:
    root = url_path_join(server.base_url, "consolelog")
    server.web_app.settings[ServerState.KEY] = ServerState()
    routes = [
        (f"{root}/{route}" if route else f"{root}/?", each) for route, each in _ROUTES.items()
    ]
    server.web_app.add_handlers(".*$", routes)
    # Kernels inherit this, and have no other way to learn the server's base URL.
    os.environ[PAGE_VARIABLE] = root
