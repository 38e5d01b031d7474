"""The routes that answer with one JSON object. docs/http-api.md describes them."""

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ... import __version__
from ..._jobs.api import find_job
from ..._store.line_format import FORMAT
from ..._store.logs.entries import LOG_START
from ..._store.queries import listing
from ..view import line_pages
from ..view.plain_lines import cell_text
from ..view.serializing import Json, record_json
from . import command_answers
from .base import Handler, Refusal, find_log, find_record, full_path

_LISTED_BY_DEFAULT = 200


class VersionHandler(Handler):
    """Gives the versions of the API, the package and the log format."""

    @authenticated
    @authorized
    async def get(self) -> None:
        self.finish({"api": 1, "version": __version__, "log_format": FORMAT})


class LogListHandler(Handler):
    """Lists the statuses of runs: unfinished ones first, then the newest."""

    @authenticated
    @authorized
    async def get(self) -> None:
        if self.text(command_answers.FORM):
            await self.answer(lambda: command_answers.about_all_runs(self))
            return
        wanted_type = self.choice("type", "", "session", "job")
        kernel_id = self.text("kernel_id")
        name, notebook = self.text("name"), self.text("notebook")
        limit = self.number("limit", _LISTED_BY_DEFAULT)

        def logs() -> Json:
            app = self.serverapp
            path = full_path(app, notebook) if notebook is not None and app else None
            filters = listing.Filters(name=name, notebook=path)
            records = [
                record
                for record in listing.newest_first(filters, cache=self.state.finished_records)
                if wanted_type in ("", record.type) and kernel_id in (None, record.kernel_id)
            ]
            # Unfinished runs go first, so that the limit never cuts off an old run that goes on.
            records.sort(key=lambda record: record.finished)
            return {"logs": [record_json(each) for each in records[:limit]], "total": len(records)}

        await self.answer(logs)


class StatusHandler(Handler):
    """Gives one run's status."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        if self.text(command_answers.FORM):
            await self.answer(lambda: command_answers.about_one_run(self, log_id))
        else:
            await self.answer(lambda: record_json(find_record(log_id)))


class LinesHandler(Handler):
    """Gives a page of lines from one log."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        query = self.page_query(skip=self.flag("skip"), merge=self.flag("_merge"))
        await self.answer(lambda: line_pages.read(find_log(log_id), query))


class SearchHandler(Handler):
    """Gives a page of one log's lines that match a text, or of its markers."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        query = self.page_query(q=self.text("q"), markers=self.flag("markers"))
        if query.q is None and not query.markers:
            raise Refusal(400, "Give the text to search for as `q`, or `markers=true`.")
        await self.answer(lambda: line_pages.read(find_log(log_id), query), self.state.searchers)


class CountHandler(Handler):
    """Counts the matches in a stretch of one log."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        query = self.page_query(q=self.text("q") or "")
        await self.answer(lambda: line_pages.count(find_log(log_id), query), self.state.searchers)


class CellTextHandler(Handler):
    """Gives all the lines of one cell as text, for our viewer to copy."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        number, cursor = self.number("number", 0), self.text("cursor") or LOG_START
        await self.answer(
            lambda: {"text": cell_text(find_log(log_id), number, cursor)}, self.state.searchers
        )


class StopHandler(Handler):
    """Asks a job to stop, and gives its status."""

    _track_activity = True  # Unlike polling, a stop shows that a user is using the server.

    @authenticated
    @authorized("execute")  # type: ignore[untyped-decorator]
    async def post(self, log_id: str) -> None:
        def stop() -> Json:
            if find_record(log_id).type != "job":
                raise Refusal(409, f"{log_id} is a session. Only jobs can be stopped.")
            find_job(log_id).stop()
            return record_json(find_record(log_id))

        await self.answer(stop, self.state.stoppers)
