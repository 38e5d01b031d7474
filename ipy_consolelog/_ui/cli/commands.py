"""The one grammar that the CLI and the magic share."""

import click

from ..._store.errors import ConsoleLogError
from .console import Console, one_line
from .finding_commands import clean, list_, search_
from .job_commands import stop, submit
from .log_commands import logs, status_
from .notebook_commands import export, restore

# What a user can mend, and so gets as one line with no traceback.
MISTAKES = (click.ClickException, ConsoleLogError, OSError, UnicodeEncodeError)


def make_group(*extra: click.Command, epilog: str | None = None) -> click.Group:
    return click.Group(
        commands=[submit, logs, list_, search_, status_, stop, clean, restore, export, *extra],
        help="Run jobs, find and read logs, and put missed outputs back into notebooks.",
        epilog=epilog,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_command(group: click.Group, arguments: list[str], console: Console, name: str) -> object:
    """Not `group.main`, which would exit, swap the streams on a broken pipe, and expand globs."""
    try:
        with group.make_context(name, arguments or ["--help"], obj=console) as context:
            return group.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code


def explain(error: Exception) -> str:
    if isinstance(error, click.UsageError) and error.ctx:
        may_be_slurms = isinstance(error, click.NoSuchOption) and error.ctx.command is submit
        hint = " One of sbatch's goes in --slurm-option KEY=VALUE." * may_be_slurms
        return one_line(f"{error.format_message()}{hint} (See `{error.ctx.command_path} --help`.)")
    if isinstance(error, click.ClickException):
        return one_line(error.format_message())
    if isinstance(error, UnicodeEncodeError):
        return one_line(f"This locale cannot spell {error.object!a}. Set PYTHONUTF8=1.")
    return one_line(str(error))
