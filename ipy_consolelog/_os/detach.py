"""Starts processes of ours that outlive their starter, and that it never has to wait for."""

import os
import sys

# This is the `-c` program that runs a module's `main()`. It removes the working folder from
# `sys.path` and puts this package's folder last, so that neither can shadow another module.
_RUN_MAIN = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from {} import main; sys.exit(main())"
)


def python_command(module: str, *, stdlib_only: bool) -> list[str]:
    """The command that runs a module's `main()`. Arguments added to it arrive in `sys.argv[1:]`."""
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return [*python(stdlib_only=stdlib_only), "-c", _RUN_MAIN.format(module), packages]


def python(*, stdlib_only: bool) -> list[str]:
    """The command that starts this Python. With `stdlib_only`, it ignores installed packages."""
    if not stdlib_only:
        return [sys.executable]
    # Isolated mode would ignore PYTHONHOME, without which a relocated Python cannot start.
    return [sys.executable, "-sS" if "PYTHONHOME" in os.environ else "-IS"]
