"""The runs of a Jupyter server, for the commands that are given `--server`."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from ...._os.conventions import join_command
from ...._store.errors import ConsoleLogError
from ...._store.logs.entries import Stretch
from ...._store.logs.time_lookup import TimeSpan
from ...._store.queries.listing import Filters
from ...._store.queries.selecting import ALL_TIME, Selection
from .. import ids
from ..console import Console
from ..run_source import KernelWork, RunOutcome, RunSource
from ..urls import parse_url
from .connection import ServerConnection
from .log import ServerLog

_T = TypeVar("_T")
_MAX_SECONDS = 1e11  # The server takes no later time.


class ServerRuns(RunSource):
    """Has the server call the methods of its own `LocalRuns`, and gives their results."""

    poll_seconds = 0.5
    slowest_poll_seconds = 2.0

    def __init__(self, console: Console, url: str) -> None:
        self._console = console
        self._connection = ServerConnection(parse_url(url))

    def connect(self) -> None:
        self._connection.connect()
        self._console.server_option = join_command(["--server", self._connection.url])

    def close(self) -> None:
        self._connection.close()

    def retrying(self, say: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
        return self._connection.retrying(say)

    def listing(self, filters: Filters, limit: int | None, *, as_json: bool) -> str:
        query = {
            "failed": str(filters.failed).lower(),
            "running": str(filters.running).lower(),
            "since": None if filters.since is None else f"{max(0.0, filters.since):.6f}",
            "name": filters.name,
            "limit": None if limit is None else min(limit, 10**9 - 1),
        }
        return str(self._ask("logs", "json" if as_json else "text", query))

    def resolve(self, name: str | None, notebook: str | None = None) -> str:
        ids.check_arguments(self._console, name, notebook)
        return str(self._ask("logs", "id", {"id": name, "notebook": notebook}))

    def newest_id(self) -> str:
        return str(self._ask("logs", "id", {}))

    def status(self, log_id: str, *, as_json: bool) -> str:
        return str(self._ask(f"logs/{log_id}", "json" if as_json else "text", {}))

    def outcome(self, log_id: str) -> RunOutcome:
        return self._parse(RunOutcome, self._ask(f"logs/{log_id}", "outcome", {}))

    def ask_to_stop(self, job_id: str) -> RunOutcome:
        ids.check_arguments(self._console, job_id, None)
        before = self.outcome(self._ask("logs", "whole id", {"id": job_id}))
        if before.type == "job":
            self._connection.post(f"logs/{before.id}/stop")
        return before

    def kernel_work(self, log_id: str, notebook: str | None) -> KernelWork:
        return self._parse(KernelWork, self._ask(f"logs/{log_id}", "work", {"notebook": notebook}))

    def ask_for_save(self, work: KernelWork) -> None:
        if work.notebook and work.kernel_id:
            body = {"path": work.notebook, "kernel": work.kernel_id, "step": "ask"}
            self._connection.post("_save", body)

    def open_log(self, log_id: str) -> ServerLog:
        return ServerLog(self._connection, log_id)

    def select(self, log_id: str, cell: int | None, span: TimeSpan, *, may_wait: bool) -> Selection:
        """As `selecting.select`. The server finds the lines, so only those have to be fetched."""
        query = {"cell": cell, "wait": str(may_wait).lower()} | {
            name: f"{min(max(0.0, seconds), _MAX_SECONDS):.6f}"
            for name, seconds in span._asdict().items()
            if math.isfinite(seconds)
        }
        found = self._ask(f"logs/{log_id}", "selection", query)
        found["closed"] = tuple(Stretch(*each) for each in found["closed"])
        return self._parse(Selection, found | {"span": span if found["has_span"] else ALL_TIME})

    def _ask(self, route: str, form: str, query: dict[str, Any]) -> Any:
        console = self._console
        surroundings = {
            "_form": form,
            "_width": console.width(),
            "_program": console.program,
            "_option": console.server_option,
            "_utc_offset": time.localtime().tm_gmtoff,
        }
        answer = self._connection.get(route, surroundings | query)
        if "_result" not in answer:
            raise self._other_release()
        for message in answer["_messages"]:
            console.say(message)
        if answer["_error"]:
            raise ConsoleLogError(answer["_error"])
        return answer["_result"]

    def _parse(self, kind: type[_T], values: dict[str, Any]) -> _T:
        try:
            return kind(**{each.name: values[each.name] for each in fields(kind)})  # type: ignore[arg-type]
        except KeyError:
            raise self._other_release() from None

    def _other_release(self) -> ConsoleLogError:
        return ConsoleLogError(
            f"{self._connection.url} runs a release of ipy-consolelog that this command cannot "
            "use. Install the same one there as here, and restart the server."
        )
