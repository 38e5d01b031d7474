"""Asks every reader whether a log is incomplete."""

import json
import logging
import logging.handlers

import ipy_consolelog as cl
from ipy_consolelog._store.queries import log as log_module
from ipy_consolelog._ui.view import line_pages

from .cli import cli_here


def why_incomplete(log_id):
    """The cause that all readers give, or None if none of them says that it is incomplete."""
    log = cl.open_log(log_id)
    why = log.info()["incomplete"]
    listed = {each["id"]: each for each in json.loads(cli_here("list", "--json").stdout)}
    assert listed[log_id]["incomplete"] == why
    assert json.loads(cli_here("status", log_id, "--json").stdout)["incomplete"] == why
    assert line_pages.read(log, line_pages.Query())["log"]["incomplete"] == why
    (row,) = (row for row in cli_here("list").stdout.splitlines() if row.startswith(log_id))
    said = [
        row,
        cli_here("status", log_id).stdout,
        cli_here("logs", log_id).stderr,
        cli_here("logs", "-n", "1", str(log.path)).stderr,
        cli_here("logs", "-f", log_id).stderr,
        _warnings_of(log.read),
        _warnings_of(log.tail),
        _warnings_of(lambda: list(log.follow())),
    ]
    for text in said:
        assert ("incomplete" in text and why in text) if why else "incomplete" not in text, text
    return why


def _warnings_of(action):
    log_module._warn_once.cache_clear()
    handler = logging.handlers.BufferingHandler(1000)
    logging.getLogger("ipy_consolelog").addHandler(handler)
    try:
        action()
    finally:
        logging.getLogger("ipy_consolelog").removeHandler(handler)
    return " ".join(each.getMessage() for each in handler.buffer)
