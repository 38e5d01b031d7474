"""The routes by which our page finds runs and their notebooks. They are private, and may change."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Collection, Generator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from jupyter_server.auth.decorator import authorized
from jupyter_server.utils import url_escape, url_path_join
from tornado.web import authenticated

from ..._jobs import orphans
from ..._store.errors import ConsoleLogError
from ..._store.logs.matching import Matcher
from ..._store.queries import listing, search, times
from ..._store.runs import index, titles
from ..._store.runs.records import Record
from ..._store.terminal.colors import strip_color
from ..view.serializing import Json, excerpt, record_json, row_json
from .base import Handler, Refusal, find_record

_MAX_RUNS = 500
_LABEL_CHARS = 72  # A row's title has two lines for about this many.
_MATCHES_PER_RUN = 4  # The page shows three, and says if there are more.
_CHARS_BEFORE_MATCH = 20
_SEARCH_SECONDS = 0.2  # One request searches for about this long.


class RunsHandler(Handler):
    """Gives the next few runs that pass the filters and, with `q`, have printed that text.

    Each request does a little of a search, and gives in `next` the place to continue from. The
    search ends when the page (static/runs/found-runs.js) stops asking.
    """

    @authenticated
    @authorized
    async def get(self) -> None:
        text, after = self.text("q"), self.text("after")
        limit = max(1, min(self.number("limit", _MAX_RUNS), _MAX_RUNS))
        try:
            filters, matcher = self._filters(), Matcher(text) if text else None
        except ConsoleLogError as error:
            raise Refusal(400, str(error)) from None
        cache = self.state.finished_records

        if text and matcher:
            steps = search.in_all_logs(
                filters, matcher, after, max_per_log=_MATCHES_PER_RUN, cache=cache
            )
            await self.answer(lambda: _search_runs(steps, text, limit), self.state.searchers)
        else:
            await self.answer(lambda: _list_runs(filters, after, cache, limit))

    def _filters(self) -> listing.Filters:
        since, folder = self.text("since"), self.text("folder")
        return listing.Filters(
            failed=self.flag("failed"),
            running=self.flag("running"),
            since=times.parse_since(since) if since else None,
            folder=folder and os.path.join(_root_folder(self), os.path.expanduser(folder)),
            # "." means the server's root, and not every path with a dot in it.
            folder_text=folder if folder and folder.strip("./") else None,
            name=self.text("name"),
        )


def _list_runs(
    filters: listing.Filters, after: str | None, cache: listing.FinishedRecordCache, limit: int
) -> Json:
    """Return the next `limit` runs, and separately all the running ones, however old."""
    orphans.revive(orphans.find())
    entries = list(index.scan())  # Scanning is most of the work, so both lists share one scan.
    found = list(islice(listing.newest_first(filters, after, cache, entries), limit + 1))
    unfinished = listing.newest_first(replace(filters, running=True, failed=False), entries=entries)
    # The user's filters are applied last, since `failed` passes a running kernel whose last cell
    # failed.
    running = list(islice(filter(listing.make_filter(filters), unfinished), _MAX_RUNS))
    neighbours = found + running + listing.nearby_runs(found, entries)
    return {
        "runs": _rows(found[:limit], neighbours),
        "running": _rows(running, neighbours),
        "next": listing.place_of(found[limit - 1]) if len(found) > limit else None,
    }


def _search_runs(steps: Generator[search.Step], text: str, limit: int) -> Json:
    """Search until the time is up or `limit` runs have matched, and return those runs."""
    seen: dict[str, Record] = {}
    matches: defaultdict[str, list[Json]] = defaultdict(list)
    unread: list[str] = []
    searched, place, deadline = 0, None, None
    with contextlib.closing(steps):
        for step in steps:
            # The time counts from the first step. Otherwise a slow listing could use up the time
            # of every request, and the search would never advance.
            deadline = deadline or time.monotonic() + _SEARCH_SECONDS
            seen[step.record.id] = step.record
            if step.match:
                context = excerpt(
                    strip_color(step.match.text), text, chars_before=_CHARS_BEFORE_MATCH
                )
                cell = None
                if step.cell is not None:
                    cell = titles.name_cell(step.cell, step.cell_first_line)
                match = {"text": context or "", "cursor": step.match.cursor, "cell": cell}
                matches[step.record.id].append(match)
            if step.trouble:
                unread.append(f"{step.record.id}: {step.trouble}")
            elif not step.cursor:  # A step without a cursor is the last of its log.
                searched += 1
            if time.monotonic() > deadline or (len(matches) >= limit and not step.cursor):
                place = step.place
                break
    rows = _rows([seen[log_id] for log_id in matches], seen.values())
    runs = [row | {"matches": matches[row["id"]]} for row in rows]
    return {"runs": runs, "unread": unread, "searched": searched, "next": place}


def _rows(records: list[Record], neighbours: Collection[Record]) -> list[Json]:
    """Return the runs as JSON, each with a label that tells it apart from the `neighbours`."""
    shortener = titles.TitleShortener(neighbours if records else ())
    folders = titles.distinguishing_folders(neighbours if records else ())
    return [
        row_json(record, shortener.shorten(record, None, _LABEL_CHARS), folders.get(record.id, ""))
        for record in records
    ]


class NotebookLinkHandler(Handler):
    """Gives the path and URL of the notebook that a session ran, or that submitted a job."""

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        def location() -> Json:
            status, root = record_json(find_record(log_id)), Path(_root_folder(self)).resolve()
            notebook = Path(status["notebook"] or status["_submitted_from"] or "")
            route = self._route_of_files()
            if not (route and root in notebook.parents and notebook.is_file()):
                return {"path": "", "url": ""}
            path = notebook.relative_to(root).as_posix()
            return {"path": path, "url": url_path_join(self.base_url, route, url_escape(path))}

        await self.answer(location)

    def _route_of_files(self) -> str | None:
        """Return the route under which this server opens files, such as /lab/tree.

        JupyterHub starts a plain server with the editors as extensions, so those are tried too.
        """
        if not (server := self.serverapp):
            return None
        loaded = server.extension_manager.extension_apps
        apps = [server.starter_app, *loaded.get("jupyterlab", ()), *loaded.get("notebook", ())]
        return next((str(app.file_url_prefix) for app in apps if app), None)


def _root_folder(handler: Handler) -> str:
    return handler.serverapp.root_dir if handler.serverapp else os.curdir
