"""A pre-save hook that gives each live view in a notebook its log's latest state and lines."""

from concurrent.futures import Executor, wait

from jupyter_server.serverapp import ServerApp

from ..._store.outputs.layout import live_view_in
from ..view.saved import refreshed_mimebundles
from ..view.serializing import Json
from .autosave import Autosaver

# Jupyter calls the hook on its event loop, and a hung mount must not hold up a save.
_PATIENCE_SECONDS = 2.0


def refresh_views_on_save(server: ServerApp, readers: Executor, autosaver: Autosaver) -> None:
    def refresh_views(model: Json, path: str, **_: object) -> None:
        if model.get("type") != "notebook":
            return
        cells = model.get("content", {}).get("cells", ())
        views = [each for cell in cells for each in cell.get("outputs", ()) if live_view_in(each)]
        if not views:
            return
        found: list[tuple[Json, dict[str, str]]] = []
        wait([readers.submit(found.extend, refreshed_mimebundles(views))], _PATIENCE_SECONDS)
        autosaver.note_saved_views(path, [output for output, _ in found.copy()])
        for output, forms in found.copy():
            output["data"].update(forms)

    server.contents_manager.register_pre_save_hook(refresh_views)
