"""The text of a saved output, as far as it is the same for one log and for a table of jobs."""

import time

from .serializing import Json


def dated(state: str, occasion: str, moment: float) -> str:
    """Add to a state that may still change the time at which it was true."""
    clock = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment))
    return f"{state} when {occasion}, {clock}"


def printable(text: str) -> str:
    """Replace line breaks and other control characters with spaces."""
    return "".join(char if char.isprintable() else " " for char in text)


def saved_text_of(output: Json) -> str:
    # A notebook's file stores the text as a list of lines.
    return "".join(output["data"].get("text/plain", ""))
