"""The command that starts a recorder."""

from __future__ import annotations

import os
import sys

from .._store import paths

# The package's folder goes last, so that nothing in it can shadow the standard library.
_BOOT = "import sys; sys.path.append(sys.argv.pop(1)); from {} import main; sys.exit(main())"


def recorder_command(module: str, *, stdlib_only: bool) -> list[str]:
    """Runs `main()` of a module in this folder. Arguments added to it arrive in `sys.argv[1:]`."""
    paths.state_home()  # Makes a relative one absolute, since recorders run in the root folder.
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    flags = ["-P"]
    if stdlib_only:
        # Isolated mode would ignore PYTHONHOME, without which a relocated Python cannot start.
        flags = ["-sSP" if "PYTHONHOME" in os.environ else "-IS"]
    return [sys.executable, *flags, "-c", _BOOT.format(f"{__package__}.{module}"), packages]
