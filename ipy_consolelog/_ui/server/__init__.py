"""The Jupyter Server extension: the HTTP API, the page, and the code of the Lab plugin."""

import os

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from traitlets import Bool
from traitlets.config import Configurable

from ..view.saved import PAGE_VARIABLE
from . import api, cells, notebook_routes, page, runs, saving, streams
from .base import ServerState
from .renaming import RenameListener

_LOG = r"api/v1/logs/([^/]+)"
_ROUTES = {
    "": page.Page,
    "lab-plugin": page.LabPlugin,
    "api/v1/version": api.Version,
    "api/v1/logs": api.List,
    "api/v1/_runs": runs.Runs,
    _LOG: api.Status,
    f"{_LOG}/_notebook": runs.Notebook,
    f"{_LOG}/lines": api.Lines,
    f"{_LOG}/search": api.Search,
    f"{_LOG}/count": api.Count,
    f"{_LOG}/cells": cells.Cells,
    f"{_LOG}/image": cells.Image,
    f"{_LOG}/stop": api.Stop,
    f"{_LOG}/download": streams.Download,
    f"{_LOG}/follow": streams.Follow,
    "api/v1/notebook/notes": notebook_routes.PageEventsHandler,
    "api/v1/notebook/review": notebook_routes.PlanHandler,
}


class ConsoleLogApp(Configurable):
    """The server extension's settings."""

    auto_restore = Bool(
        True, config=True, help="Put missed outputs back unasked. Otherwise only offer to."
    )


def _load_jupyter_server_extension(server: ServerApp) -> None:
    root = url_path_join(server.base_url, "consolelog")
    state = ServerState(auto_restore=ConsoleLogApp(parent=server).auto_restore)
    server.web_app.settings[ServerState.KEY] = state
    saving.refresh_views_on_save(server, state.readers)
    RenameListener(server, state).start()
    routes = [
        (f"{root}/{route}" if route else f"{root}/?", each) for route, each in _ROUTES.items()
    ]
    server.web_app.add_handlers(".*$", routes)
    # Kernels inherit this, and have no other way to learn the server's base URL.
    os.environ[PAGE_VARIABLE] = root
