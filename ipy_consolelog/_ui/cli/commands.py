"""The set of commands that the command line and the magic share, and how one of them is run."""

from importlib import import_module

import click

from ... import __version__
from ..._store.errors import ConsoleLogError
from .console import INTERRUPTED, Console, one_line

# These errors are ones that a user can correct, so each is shown as one line with no traceback.
USER_ERRORS = (click.ClickException, ConsoleLogError, OSError, UnicodeEncodeError)

# For each command: the module beside this one that defines it, and its name there.
_SHARED_COMMANDS = {
    "submit": ("job_commands", "submit"),
    "logs": ("log_commands", "logs"),
    "list": ("finding_commands", "list_"),
    "search": ("finding_commands", "search_"),
    "status": ("log_commands", "status_"),
    "wait": ("wait_command", "wait"),
    "notify": ("notify_command", "notify"),
    "stop": ("job_commands", "stop"),
    "clean": ("finding_commands", "clean"),
    "restore": ("notebook_commands", "restore"),
    "export": ("notebook_commands", "export"),
}
_SHELL_COMMANDS = {
    "run": ("run_command", "run_"),
    "enable": ("setup_commands", "enable"),
    "disable": ("setup_commands", "disable"),
    "doctor": ("setup_commands", "doctor"),
}


def make_group(
    *, in_shell: bool = False, first_word: str = "", epilog: str | None = None
) -> click.Group:
    """Return the shared commands and, `in_shell`, those that the magic does not offer.

    If the `first_word` that the user typed is a command, the group has only that one. Importing the
    others would take longer than most commands do.
    """
    commands = _SHARED_COMMANDS | (_SHELL_COMMANDS if in_shell else {})
    needed = [commands[first_word]] if first_word in commands else commands.values()
    return click.Group(
        commands=[
            getattr(import_module(f".{module}", __package__), name) for module, name in needed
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


def run_in_shell(console: Console, arguments: list[str]) -> int:
    """Run a command that was typed in a shell, and return its exit code."""
    add_version = click.version_option(__version__, message="%(version)s")
    group = add_version(make_group(in_shell=True, first_word=arguments[0] if arguments else ""))
    try:
        code = run_command(group, arguments, console, console.program)
    except click.Abort:
        return INTERRUPTED
    return code if isinstance(code, int) else 0


def exit_code_for(error: Exception) -> int:
    """Return the exit code for one of the `USER_ERRORS`."""
    return error.exit_code if isinstance(error, click.ClickException) else 1


def describe_error(error: Exception) -> str:
    """Return the one line that tells the user about one of the `USER_ERRORS`."""
    if isinstance(error, click.UsageError) and error.ctx:
        hint = ""
        if isinstance(error, click.NoSuchOption) and error.ctx.command.name == "submit":
            from .backend_options import UNKNOWN_OPTION_HINT

            hint = f" {UNKNOWN_OPTION_HINT}"
        return one_line(f"{error.format_message()}{hint} (See `{error.ctx.command_path} --help`.)")
    if isinstance(error, click.ClickException):
        return one_line(error.format_message())
    if isinstance(error, UnicodeEncodeError):
        return one_line(f"This locale cannot encode {error.object!a}. Set PYTHONUTF8=1.")
    return one_line(str(error))
