"""Where each system keeps a user's state, and how its shells quote."""

import os
import sys

SHELL_ESCAPE = "" if sys.platform == "win32" else "\\"  # On Windows a backslash parts folders.


def state_folder() -> str:
    """It may begin with `~`."""
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Application Support"
    folder = os.environ.get("XDG_STATE_HOME", "")
    return folder if os.path.isabs(folder) else "~/.local/state"
