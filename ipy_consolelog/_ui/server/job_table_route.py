"""The route from which a table of jobs gets all its rows. It is private, and may change."""

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..view.job_table import MAX_LIVE_ROWS, TableReader, references_in
from ..view.serializing import Json
from .base import Handler, Refusal


class JobTableHandler(Handler):
    """Gives the rows of the jobs that the body names. Hundreds of ids would not fit in a URL."""

    @authenticated
    @authorized("read")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        references = references_in(self.get_json_body())
        if references is None:
            raise Refusal(400, "Give a JSON object whose `jobs` is a list of strings.")
        limit = None if self.flag("all") else MAX_LIVE_ROWS

        def table() -> Json:
            snapshot = TableReader(references).read_and_revive()
            return snapshot.as_json(limit) | {"now": snapshot.taken_at}

        await self.answer(table)
