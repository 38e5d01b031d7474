"""The command line: `jupyter consolelog`, `jupyter-consolelog` and `python -m ipy_consolelog`.

It runs in a process of its own, and the `%consolelog` magic runs the same commands inside IPython.
Start with `commands.py`, which lists them. Each is defined in a `*_command(s).py` module, and
prints through a `Console`. Those that take `--server` find their runs through a `RunSource`.
"""

import codecs
import contextlib
import io
import os
import sys
from typing import NoReturn

from ..._os.conventions import UTF8_OUTPUT, allow_terminal_codes
from ..._session.capture.unrecorded import unrecorded_stdout
from .console import INTERRUPTED, Console
from .foreground import is_command, run_in_foreground

# 128 plus SIGPIPE, which is how other programs exit when `| head` closes their pipe.
_BROKEN_PIPE = 141


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its code."""
    _prefer_utf8()
    allow_terminal_codes()
    # nbformat uses jsonschema, which imports this package if it is installed. That takes seconds,
    # and serves a check that is never made of a notebook, so the import is blocked.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    with unrecorded_stdout() as out:
        console = Console(out)
        if os.path.basename(sys.argv[0]) == "__main__.py":
            console.program = "python -m ipy_consolelog"
        sys.exit(run(console, sys.argv[1:]))


def run(console: Console, arguments: list[str]) -> int:
    """Run one command and return its exit code. A user's error is printed as one line."""
    try:
        # Nothing in `run -- COMMAND` needs parsing, so it does not wait for click's import.
        if arguments[:2] == ["run", "--"] and is_command(arguments[2:]):
            return run_in_foreground(console, tuple(arguments[2:]))
        from .commands import run_in_shell

        return run_in_shell(console, arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _BROKEN_PIPE
    except Exception as error:
        from .commands import USER_ERRORS, describe_error, exit_code_for

        if not isinstance(error, USER_ERRORS):
            raise
        with contextlib.suppress(OSError):
            console.say(f"Error: {describe_error(error)}")
        if isinstance(error, OSError):
            _discard_output()
        return exit_code_for(error)


def _prefer_utf8() -> None:
    """Write UTF-8 where Python would use ASCII or Windows' code page.

    Those are defaults that the user did not choose, so a log's text is passed on unchanged, as
    `cat` would do. An explicit PYTHONIOENCODING is obeyed.
    """
    for stream in (sys.stdout, sys.stderr):
        if (
            isinstance(stream, io.TextIOWrapper)
            and (codecs.lookup(stream.encoding).name == "ascii" or UTF8_OUTPUT)
            and not os.environ.get("PYTHONIOENCODING")
        ):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _discard_output() -> None:
    """Send stdout and stderr nowhere, or Python's flush at exit would report the error again."""
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null, descriptor)
