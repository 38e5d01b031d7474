"""The private route by which `wait --server` asks for a save, and a page takes its turn to save."""

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..._store.outputs import save_requests
from .autosave import Autosaver
from .base import Refusal
from .command_answers import notebook_on_disk
from .notebook_routes import AUTOSAVER_KEY, NotebookHandler
from .page_saves import note_save_attempt


class SaveRequestHandler(NotebookHandler):
    """Takes one `step` for the notebook at `path`, on `kernel`: "ask", "begin" or "end"."""

    @authenticated
    @authorized("write")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        match self.get_json_body():
            case {"path": str(given), "kernel": str(kernel), "step": str(step)}:
                path = await self.off_loop(lambda: notebook_on_disk(self, given))
            case _:
                raise Refusal(400, "Give a JSON object with `path`, `kernel` and `step`.")
        autosaver: Autosaver = self.settings[AUTOSAVER_KEY]
        has_turn = step == "begin" and autosaver.page_saves.begin_turn(path)
        if step == "ask":
            await self.off_loop(lambda: save_requests.add(path, kernel))
        elif step == "end":
            autosaver.page_saves.end_turn(path)
            await self.off_loop(
                lambda: self._note_attempt(path, kernel), self.state.notebook_thread
            )
        self.finish({"has_turn": has_turn})

    def _note_attempt(self, path: str, kernel: str) -> None:
        if kernel in self.state.reports.state_of(path).file.by_kernel:
            self.state.reports.change(path, lambda state: note_save_attempt(state, kernel))
