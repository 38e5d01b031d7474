"""Starts processes of ours that outlive their starter, and that it never has to wait for."""

import os
import sys

# The working folder is left out, and the package's goes last: neither may shadow a module.
_BOOT = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from {} import main; sys.exit(main())"
)


def python_command(module: str, *, stdlib_only: bool) -> list[str]:
    """Runs a module's `main()`. Arguments added to the command arrive in `sys.argv[1:]`."""
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return [*python(stdlib_only=stdlib_only), "-c", _BOOT.format(module), packages]


def python(*, stdlib_only: bool) -> list[str]:
    if not stdlib_only:
        return [sys.executable]
    # Isolated mode would ignore PYTHONHOME, without which a relocated Python cannot start.
    return [sys.executable, "-sS" if "PYTHONHOME" in os.environ else "-IS"]
