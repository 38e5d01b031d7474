"""`jupyter consolelog`, `jupyter-consolelog` and `python -m ipy_consolelog`."""

import codecs
import contextlib
import io
import os
import sys
from typing import NoReturn

import click

from ... import __version__
from ..._os.conventions import UTF8_OUTPUT, allow_terminal_codes
from ..._session.capture.unrecorded import unrecorded_stdout
from .commands import MISTAKES, explain, make_group, run_command
from .console import Console
from .foreground import run_
from .job_commands import INTERRUPTED
from .setup_commands import disable, doctor, enable

_BROKEN_PIPE = 141  # 128 and SIGPIPE, as for any other program before `| head`.


def main() -> NoReturn:
    _prefer_utf8()
    allow_terminal_codes()
    # nbformat's jsonschema imports this if it can, which takes seconds, for a check that it never
    # makes of a notebook.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    with unrecorded_stdout() as out:
        console = Console(out)
        if os.path.basename(sys.argv[0]) == "__main__.py":
            console.program = "python -m ipy_consolelog"
        sys.exit(run(console, sys.argv[1:]))


def run(console: Console, arguments: list[str]) -> int:
    add_version = click.version_option(__version__, message="%(version)s")
    group = add_version(make_group(run_, enable, disable, doctor))
    try:
        code = run_command(group, arguments, console, console.program)
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _BROKEN_PIPE
    except MISTAKES as error:
        with contextlib.suppress(OSError):
            console.say(f"Error: {explain(error)}")
        if isinstance(error, OSError):
            _discard_output()
        return error.exit_code if isinstance(error, click.ClickException) else 1
    return code if isinstance(code, int) else 0


def _prefer_utf8() -> None:
    """Nobody has chosen an ASCII locale or Windows' code page, so pass text on as `cat` would."""
    for stream in (sys.stdout, sys.stderr):
        if (
            isinstance(stream, io.TextIOWrapper)
            and (codecs.lookup(stream.encoding).name == "ascii" or UTF8_OUTPUT)
            and not os.environ.get("PYTHONIOENCODING")
        ):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _discard_output() -> None:
    """Python flushes again at exit, and would complain of the same fault."""
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null, descriptor)
