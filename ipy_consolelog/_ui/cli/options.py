"""Options that several commands share, and the parsers of their values."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..._store.errors import ConsoleLogError
from ..._store.queries.times import parse_age, parse_since

Command = TypeVar("Command", bound=Callable[..., object])


def age(text: str) -> float:
    if (seconds := parse_age(text)) is None:
        raise click.BadParameter(f"{text!r} is not an age. Use a number and s, m, h, d or w: 30d.")
    return seconds


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise click.BadParameter(f"{text!r} is not a count. Write -n 20.")
    return int(text)


def _since(text: str) -> float:
    try:
        return parse_since(text)
    except ConsoleLogError as error:
        raise click.BadParameter(str(error)) from None


def time_text(text: str) -> str:
    """Check a time, but leave it as text, since its day may depend on the log."""
    _since(text)
    return text


def _name(text: str) -> str:
    if not text.strip():  # An unset shell variable must not make `clean` take everything.
        raise click.BadParameter("it is empty. Write --name train.py.")
    return text


def _here(_context: object, _option: object, is_given: bool) -> str | None:
    try:
        return os.getcwd() if is_given else None
    except OSError:
        raise click.BadParameter("this folder has been deleted. Use --name train.py.") from None


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combine several option decorators into one."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

notebook = click.option("--notebook", metavar="PATH", help="That notebook's latest log.")

# Each of these options has the name of a field of `listing.Filters`.
folder_and_name_filters = together(
    click.option(
        "--here", "folder", is_flag=True, callback=_here, help="Only from this folder or below."
    ),
    click.option(
        "--name", metavar="TEXT", type=_name, help="Only with this in their name or command."
    ),
)

filters = together(
    click.option(
        "--failed",
        is_flag=True,
        help="Only those that failed, died or were lost, or whose last cell failed.",
    ),
    folder_and_name_filters,
    click.option("--running", is_flag=True, help="Only those that have not ended."),
    click.option(
        "--since",
        metavar="AGE|DATE",
        type=_since,
        help="Only those that ran since then, such as 2h, yesterday or 2026-03-02.",
    ),
)
