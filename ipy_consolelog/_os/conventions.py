"""Where each system keeps a user's state, and the ways of its shells and consoles."""

import os
import re
import sys
from collections.abc import Iterable

# Python on Windows would write to a pipe in the system's code page.
UTF8_OUTPUT = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}
SHELL_ESCAPE = "" if sys.platform == "win32" else "\\"  # On Windows a backslash parts folders.


def state_folder() -> str:
    """It may begin with `~`."""
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Application Support"
    folder = os.environ.get("XDG_STATE_HOME", "")
    return folder if os.path.isabs(folder) else "~/.local/state"


def allow_terminal_codes() -> None:
    """Windows' older console shows them as text, unless it is asked not to."""
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()


def join_command(words: Iterable[str]) -> str:
    """As it would be typed into this system's shell."""
    if sys.platform == "win32":
        return " ".join(map(_quote_for_windows, words))
    import shlex

    return shlex.join(words)


def split_command(line: str) -> list[str]:
    """The reverse. Raises ValueError if a quote is left open."""
    if sys.platform == "win32":
        return _split_for_windows(line)
    import shlex

    return shlex.split(line)


def _quote_for_windows(word: str) -> str:
    """`subprocess.list2cmdline` would leave bare what cmd.exe and PowerShell act on."""
    if re.fullmatch(r"[\w+=:./\\~-]+", word):
        return word
    return '"' + re.sub(r'(\\*)("|\Z)', _double_backslashes, word) + '"'


def _double_backslashes(match: re.Match[str]) -> str:
    return match[1] * 2 + ('\\"' if match[2] else "")


def _split_for_windows(line: str) -> list[str]:
    """A backslash is itself, unless a run of them ends in a quote."""
    words, is_quoted = [], False
    word: str | None = None
    for slashes, quote, other in re.findall(r'(\\*)(")|(.)', f"{line} ", re.DOTALL):
        if quote:
            pairs, is_escaped = divmod(len(slashes), 2)
            word = (word or "") + "\\" * pairs + quote * is_escaped
            is_quoted ^= not is_escaped
        elif is_quoted or not other.isspace():
            word = (word or "") + other
        elif word is not None:
            words.append(word)
            word = None
    if is_quoted:
        raise ValueError("No closing quotation")
    return words
