"""The routes for what a kernel's log has no lines for: plots, and cells that have not run."""

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..._store.outputs.building import Json
from ..._store.outputs.values import Execution
from ..._store.runs.titles import first_line
from .base import Handler, Refusal, find_record

_MAX_EXECUTIONS = 500


class CellsHandler(Handler):
    """Lists a kernel's executions in a span of time, with their images, and its queued cells."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        since, until = self.seconds("since", 0), self.seconds("until", float("inf"))

        def cells() -> Json:
            record = find_record(log_id)
            kept = self.state.kernel_sessions.index_of(record)
            in_span = [
                each
                for each in kept.executions
                if each.started <= until and (each.ended or until) >= since
            ]
            return {
                "executions": [self._describe(each) for each in in_span[-_MAX_EXECUTIONS:]],
                "queued": self.state.reports.queued_first_lines(record, kept.executions),
                "trouble": kept.trouble,
            }

        await self.answer(cells, self.state.notebook_thread)

    def _describe(self, execution: Execution) -> Json:
        return {
            "number": execution.number,
            "state": execution.state,
            "started": execution.started,
            "title": first_line(execution.source or ""),
            "images": [each["time"] for each in self.state.images.events_of(execution)],
            "gone": execution.gone or self.state.images.damage_of(execution),
        }


class ImageHandler(Handler):
    """Gives one image from the kept outputs, as a data URL."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        number, time = self.number("execution", 0), self.seconds("time", 0)

        def image() -> Json:
            executions = self.state.kernel_sessions.index_of(find_record(log_id)).executions
            for execution in executions:
                if execution.number != number:
                    continue
                if url := self.state.images.data_url(execution, time):
                    return {"url": url}
            raise Refusal(404, "This image is no longer kept.")

        await self.answer(image, self.state.notebook_thread)
