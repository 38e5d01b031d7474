"""Each system's conventions: where a user's files go, and how shells and consoles behave."""

import os
import re
import sys
from collections.abc import Iterable

# Environment variables for a child, since Python on Windows would write to a pipe in the system's
# code page.
UTF8_OUTPUT = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}
# The character that escapes another in a command line. On Windows a backslash separates folders.
SHELL_ESCAPE = "" if sys.platform == "win32" else "\\"


def state_folder() -> str:
    """The system's folder for per-user application state. The path may begin with `~`."""
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Application Support"
    folder = os.environ.get("XDG_STATE_HOME", "")
    return folder if os.path.isabs(folder) else "~/.local/state"


def allow_terminal_codes() -> None:
    """Make Windows' older console obey colour codes, which it otherwise shows as text."""
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()


def join_command(words: Iterable[str]) -> str:
    """Quote and join a command's words, as they would be typed into this system's shell."""
    if sys.platform == "win32":
        return " ".join(map(_quote_for_windows, words))
    import shlex

    return shlex.join(words)


def split_command(line: str) -> list[str]:
    """Split a command line into words. Raises ValueError if a quote is left open."""
    if sys.platform == "win32":
        return _split_for_windows(line)
    import shlex

    return shlex.split(line)


def _quote_for_windows(word: str) -> str:
    """Quote one word for cmd.exe and PowerShell.

    `subprocess.list2cmdline` is not enough: it leaves `&`, `|` and the like unquoted.
    """
    if re.fullmatch(r"[\w+=:./\\~-]+", word):
        return word
    return '"' + re.sub(r'(\\*)("|\Z)', _double_backslashes, word) + '"'


def _double_backslashes(match: re.Match[str]) -> str:
    """Escape the backslashes before a quote or the word's end, where Windows would act on them."""
    return match[1] * 2 + ('\\"' if match[2] else "")


def _split_for_windows(line: str) -> list[str]:
    """Split as Windows' C runtime does: backslashes are literal unless a quote follows them."""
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


def abbreviate_home(message: str) -> str:
    """Write the home folder as `~` in a message that a notebook may save.

    Notebooks get shared, and the home folder's path contains the user's name.
    """
    home = os.path.expanduser("~").rstrip(os.sep)
    return re.sub(rf"(?<!\S){re.escape(home)}(?![\w.-])", "~", message) if home else message
