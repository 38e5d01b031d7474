"""The `run` command. It takes over its whole process, so the magic does not offer it."""

import click

from .console import Console
from .foreground import is_command, run_in_foreground


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="-- COMMAND...")
@click.pass_obj
def run_(console: Console, /, command: tuple[str, ...]) -> int:
    """Run any command in the foreground, and record it.

    The command gets the terminal, keys and signals as usual, and its exit code is passed on. The
    log goes to the working folder. One quoted argument is run by the shell.
    """
    if not is_command(command):
        raise click.UsageError("There is no command to run. Write: run -- bash train.sh")
    return run_in_foreground(console, command)
