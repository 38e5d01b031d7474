"""The set of commands that the command line and the magic share, and how one of them is run."""

import click

from ..._store.errors import ConsoleLogError
from .backend_options import UNKNOWN_OPTION_HINT
from .console import Console, one_line
from .finding_commands import clean, list_, search_
from .job_commands import stop, submit
from .log_commands import logs, status_
from .notebook_commands import export, restore
from .notify_command import notify
from .wait_command import wait

# These errors are ones that a user can correct, so each is shown as one line with no traceback.
USER_ERRORS = (click.ClickException, ConsoleLogError, OSError, UnicodeEncodeError)


def make_group(*extra: click.Command, epilog: str | None = None) -> click.Group:
    """Return the shared commands, with any `extra` ones that only the caller offers."""
    return click.Group(
        commands=[
            submit,
            logs,
            list_,
            search_,
            status_,
            wait,
            notify,
            stop,
            clean,
            restore,
            export,
            *extra,
        ],
        help="Run jobs, find and read logs, and put missed outputs back into notebooks.",
        epilog=epilog,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_command(group: click.Group, arguments: list[str], console: Console, name: str) -> object:
    """Run a command, and return its exit code or, in a notebook, the job or log to display.

    click's own `group.main` is not used, because it exits the process, replaces the standard
    streams after a broken pipe, and expands globs.
    """
    try:
        with group.make_context(name, arguments or ["--help"], obj=console) as context:
            return group.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code


def describe_error(error: Exception) -> str:
    """Return the one line that tells the user about one of the `USER_ERRORS`."""
    if isinstance(error, click.UsageError) and error.ctx:
        hint = ""
        if isinstance(error, click.NoSuchOption) and error.ctx.command is submit:
            hint = f" {UNKNOWN_OPTION_HINT}"
        return one_line(f"{error.format_message()}{hint} (See `{error.ctx.command_path} --help`.)")
    if isinstance(error, click.ClickException):
        return one_line(error.format_message())
    if isinstance(error, UnicodeEncodeError):
        return one_line(f"This locale cannot encode {error.object!a}. Set PYTHONUTF8=1.")
    return one_line(str(error))
