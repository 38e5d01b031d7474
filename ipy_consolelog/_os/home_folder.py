"""Keeps the path of the home folder, which holds the user's name, out of text that is shared."""

import os
import re


def abbreviate_home(message: str) -> str:
    """Write the home folder as `~` in a message that a notebook may save.

    Notebooks get shared, and the home folder's path contains the user's name.
    """
    home = os.path.expanduser("~").rstrip(os.sep)
    return re.sub(rf"(?<!\S){re.escape(home)}(?![\w.-])", "~", message) if home else message
