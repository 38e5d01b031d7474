"""The routes of the bell, which asks to be told when a run's work ends. They are private."""

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from .. import notifications
from .base import Handler, find_record


class BellHandler(Handler):
    """Gives the bell's state. A POST first makes the request, or with `on=false` withdraws it."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        await self.answer(lambda: notifications.bell_state(find_record(log_id)))

    @authenticated
    @authorized
    async def post(self, log_id: str) -> None:
        is_on = self.choice("on", "true", "false") == "true"

        def change() -> object:
            record = find_record(log_id)
            notifications.set_bell(record, is_on=is_on)
            return notifications.bell_state(record)

        await self.answer(change)
