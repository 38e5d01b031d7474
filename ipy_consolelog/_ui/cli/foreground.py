"""What `run` does once its arguments are known. This needs no click."""

from collections.abc import Sequence

from .console import Console


def is_command(words: Sequence[str]) -> bool:
    return bool(words and words[0].strip())


def run_in_foreground(console: Console, command: tuple[str, ...]) -> int:
    """Run and record the command. This returns only if the command cannot be started."""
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
