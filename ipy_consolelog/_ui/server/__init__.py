"""The Jupyter Server extension. All of this runs in the server's process.

It serves the HTTP API, our page and the Lab plugin's code, from the table of routes below. It also
restores notebooks: `notebook_routes` answers an open page, and `autosave` writes the file of a
notebook that has no page. `kernel_listeners` has the kernels that lack the package recorded.
"""

import os

from jupyter_server.extension.application import ExtensionApp
from jupyter_server.utils import url_path_join
from tornado.ioloop import IOLoop
from traitlets import Bool

from ..._config.switch import RUN_VARIABLE
from ..view.saved import PAGE_VARIABLE
from . import (
    api,
    bell_routes,
    cells,
    job_table_route,
    notebook_routes,
    page,
    pre_save_hook,
    protection,
    runs,
    save_route,
    streams,
)
from .autosave import Autosaver
from .base import ServerState
from .contents_gate import ContentsGate
from .kernel_listeners import LISTENERS_KEY, KernelListeners
from .renaming import RenameListener

_LOG = r"api/v1/logs/([^/]+)"
_ROUTES = {
    "": page.PageHandler,
    "lab-plugin": page.LabPluginHandler,
    "api/v1/version": api.VersionHandler,
    "api/v1/logs": api.LogListHandler,
    "api/v1/_runs": runs.RunsHandler,
    "api/v1/_jobs": job_table_route.JobTableHandler,
    "api/v1/_kernels/([^/]+)": protection.ProtectionHandler,
    _LOG: api.StatusHandler,
    f"{_LOG}/_notebook": runs.NotebookLinkHandler,
    f"{_LOG}/_cell": api.CellTextHandler,
    f"{_LOG}/_bell": bell_routes.BellHandler,
    f"{_LOG}/lines": api.LinesHandler,
    f"{_LOG}/search": api.SearchHandler,
    f"{_LOG}/count": api.CountHandler,
    f"{_LOG}/cells": cells.CellsHandler,
    f"{_LOG}/image": cells.ImageHandler,
    f"{_LOG}/stop": api.StopHandler,
    f"{_LOG}/download": streams.DownloadHandler,
    f"{_LOG}/follow": streams.FollowHandler,
    "api/v1/_save": save_route.SaveRequestHandler,
    "api/v1/notebook/notes": notebook_routes.ReportsHandler,
    "api/v1/notebook/review": notebook_routes.ReviewHandler,
    "api/v1/notebook/_widgets": notebook_routes.WidgetsHandler,
}


class ConsoleLogApp(ExtensionApp):
    """The server extension, and its settings."""

    name = "ipy_consolelog"

    auto_restore = Bool(
        True, config=True, help="Put missed outputs back unasked. Otherwise only offer to."
    )
    save_notebooks = Bool(
        True, config=True, help="Write missed outputs into a notebook's file while no page is open."
    )

    _autosaver: Autosaver | None = None

    def initialize_settings(self) -> None:
        server = self.serverapp
        assert server
        root = url_path_join(server.base_url, "consolelog")
        state = ServerState(auto_restore=self.auto_restore)
        gate, may_save = ContentsGate(), self.save_notebooks and self.auto_restore
        autosaver = self._autosaver = Autosaver(server, state, gate, is_on=may_save)
        self.settings[ServerState.KEY] = state
        self.settings[notebook_routes.AUTOSAVER_KEY] = autosaver

        def hook_into_contents_manager() -> None:
            gate.wrap(server.contents_manager)
            pre_save_hook.refresh_views_on_save(server, state.readers, autosaver)

        # jupytext replaces the contents manager, and it is loaded after this extension.
        IOLoop.current().add_callback(hook_into_contents_manager)
        RenameListener(server, state, autosaver).start()
        listeners = self.settings[LISTENERS_KEY] = KernelListeners(server, state)
        listeners.start()
        routes = [
            (f"{root}/{route}" if route else f"{root}/?", each) for route, each in _ROUTES.items()
        ]
        server.web_app.add_handlers(".*$", routes)
        # Kernels inherit this, and have no other way to learn the server's base URL.
        os.environ[PAGE_VARIABLE] = root
        # If this server is a job, what its users start must not disappear into that job's log.
        os.environ.pop(RUN_VARIABLE, None)

    async def stop_extension(self) -> None:
        if self._autosaver:
            await self._autosaver.stop()
