"""Answers a command that was given `--server`, by running the command line's own code here.

The routes `logs` and `logs/ID` give these answers in place of their usual ones when the private
parameter `_form` names one. `cli/remote/runs.py` is the only client.
"""

import io
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict

from ..._store.errors import ConsoleLogError
from ..._store.logs.time_lookup import TimeSpan
from ..._store.queries import listing, selecting
from ..._store.queries.listing import Filters
from ..cli import ids
from ..cli.console import Console
from ..cli.local_runs import LocalRuns
from ..view.serializing import Json
from .base import Handler, find_log, find_record, full_path

FORM = "_form"


class _ClientsConsole(Console):
    """The surroundings of a command on another machine. It collects what is to be said there."""

    def __init__(self, handler: Handler) -> None:
        super().__init__(io.StringIO())
        self.program = handler.text("_program") or self.program
        self.server_option = handler.text("_option") or ""
        self.messages: list[str] = []
        self._width = handler.number("_width", 0) or None
        self._utc_offset = handler.text("_utc_offset")

    def say(self, message: str) -> None:
        self.messages.append(message)

    def width(self) -> int | None:
        return self._width

    def mention_time_zone(self) -> None:
        if self._utc_offset != str(time.localtime().tm_gmtoff):
            self.say(f"Times are in the server's zone, UTC{time.strftime('%z')}.")

    def answer(self, work: Callable[[], object]) -> Json:
        """An error is part of the answer, so that the messages before it are shown too."""
        try:
            result, error = work(), None
        except ConsoleLogError as raised:
            result, error = None, str(raised)
        return {"_result": result, "_messages": self.messages, "_error": error}


def about_all_runs(handler: Handler) -> Json:
    """Answer for the route `logs`."""
    console = _ClientsConsole(handler)
    form = handler.choice(FORM, "text", "json", "id", "whole id")
    if form in ("id", "whole id"):
        return console.answer(lambda: _find_id(handler, console, whole=form == "whole id"))
    filters = Filters(
        failed=handler.flag("failed"),
        running=handler.flag("running"),
        since=None if handler.text("since") is None else handler.seconds("since", 0.0),
        name=handler.text("name"),
    )
    limit = None if handler.text("limit") is None else handler.number("limit", 0)

    def list_runs() -> str:
        text = LocalRuns(console).listing(filters, limit, as_json=form == "json")
        if text and form == "text":
            console.mention_time_zone()
        return text

    return console.answer(list_runs)


def about_one_run(handler: Handler, log_id: str) -> Json:
    """Answer for the route `logs/ID`."""
    console, record = _ClientsConsole(handler), find_record(log_id)
    form, runs = (
        handler.choice(FORM, "text", "json", "outcome", "work", "selection"),
        LocalRuns(console),
    )
    if form == "selection":
        return console.answer(lambda: _select_lines(handler, log_id))
    if form == "work":
        notebook = handler.text("notebook")
        path = None if notebook is None else notebook_on_disk(handler, notebook)
        return console.answer(lambda: asdict(runs.kernel_work(record.id, path)))
    if form == "outcome":
        return console.answer(lambda: asdict(runs.outcome(record.id)))
    if form == "text":
        console.mention_time_zone()
    return console.answer(lambda: runs.status(record.id, as_json=form == "json"))


def _select_lines(handler: Handler, log_id: str) -> Json:
    """The client knows the span of time, whose infinite bounds JSON cannot hold."""
    cell = None if handler.text("cell") is None else handler.number("cell", 0)
    span = TimeSpan(handler.seconds("since", -math.inf), handler.seconds("until", math.inf))
    selection = selecting.select(find_log(log_id), cell, span, may_wait=handler.flag("wait"))
    return asdict(selection) | {"span": None, "has_span": selection.span != selecting.ALL_TIME}


def _find_id(handler: Handler, console: Console, *, whole: bool) -> str:
    """A name is never taken for a path here, since no request may name a file to read."""
    name, notebook = handler.text("id"), handler.text("notebook")
    if notebook is not None:
        return ids.latest_of(console, notebook_on_disk(handler, notebook))
    if name is None:
        return LocalRuns(console).newest_id()
    return ids.load_by_id_or_alias(console, name if whole else ids.complete(console, name)).id


def notebook_on_disk(handler: Handler, path: str) -> str:
    """The path may be relative to the server's root, or absolute as `list` shows it."""
    assert handler.serverapp
    # A link under the root may lead to a notebook whose real path is outside it.
    if os.path.isabs(path) and any(
        listing.newest_first(Filters(notebook=path, with_batch_runs=True))
    ):
        return os.path.realpath(path)
    root = full_path(handler.serverapp, "")
    return full_path(handler.serverapp, path.removeprefix(root.rstrip("/") + "/"))
