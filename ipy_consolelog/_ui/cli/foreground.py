"""The `run` command. It takes over its whole process, so the magic does not offer it."""

import click

from .console import Console


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="-- COMMAND...")
@click.pass_obj
def run_(console: Console, /, command: tuple[str, ...]) -> int:
    """Run any command in the foreground, and record it.

    The command gets the terminal, keys and signals as usual, and its exit code is passed on. The
    log goes to the working folder. One quoted argument is run by the shell.
    """
    if not command or not command[0].strip():
        raise click.UsageError("There is no command to run. Write: run -- bash train.sh")
    try:
        return _run(console, command)
    except KeyboardInterrupt:  # Ctrl-C came before the user's command had started.
        from ..._os.foreground import end_as_interrupted

        end_as_interrupted()
        raise


def _run(console: Console, command: tuple[str, ...]) -> int:
    from ..._session.capture.command import CannotRun, run_recorded

    try:
        run_recorded(console.job_command(command))
    except CannotRun as error:
        console.say(f"Error: {error}")
        return error.exit_code
