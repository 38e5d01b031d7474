"""Makes git ignore our logs, through the repository's own `info/exclude`, which is never tracked.

The file is located by the layout that gitrepository-layout(5) documents, and is the one that
`git rev-parse --git-path info/exclude` names. Running git for that would be too late for a short
run that is followed at once by `git add -A`, and impossible in a container that has no git.
"""

import errno
import os
from fnmatch import fnmatchcase

# This glob matches a log's dated name, such as console_2025-01-31_09-30-00_123456.log. Its last
# part stands for the microseconds, and for the part number of a rotated log.
PATTERN = "console_####-##-##_##-##-##_#####*#.log".replace("#", "[0-9]")
_COMMENT = "# Logs of ipy_consolelog. If you remove or negate the next line, it is not added again."
# This file records that the line was added. It is in the repository, so that it applies to every
# user and host, and so that a new clone at the same path starts afresh.
_ADDED_FLAG_NAME = "ipy_consolelog-exclude-added"


def find_git_folder(folder: str) -> str | None:
    """The git folder of the nearest work tree. For a linked work tree, that of the main one."""
    folder = os.path.realpath(folder)
    while True:
        git_folder = os.path.join(folder, ".git")
        if target := _read_path(git_folder, prefix="gitdir: "):  # A submodule or linked work tree.
            git_folder = target
        if os.path.lexists(os.path.join(git_folder, "HEAD")):
            return _read_path(os.path.join(git_folder, "commondir")) or git_folder
        if folder == (folder := os.path.dirname(folder)):
            return None


def exclude_path(git_folder: str) -> str:
    return os.path.join(git_folder, "info", "exclude")


def exclude_logs(git_folder: str, log_name: str) -> None:
    """Add our line, unless it was added before or the user has a rule that keeps this log.

    Raises OSError if the line is needed and cannot be written.
    """
    path, added_flag = exclude_path(git_folder), os.path.join(git_folder, _ADDED_FLAG_NAME)
    if os.path.lexists(added_flag):
        return
    rules = _read_text(path)
    if PATTERN in rules or _is_negated(log_name, rules):
        return
    if os.path.islink(path):  # The link may lead to a tracked file, such as .gitignore.
        raise OSError(errno.ELOOP, "it is a symbolic link")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    lines = [_COMMENT, PATTERN, ""]
    if rules and not rules.endswith("\n"):
        lines.insert(0, "")
    addition = ("\r\n" if "\r\n" in rules else "\n").join(lines).encode()
    try:
        open(added_flag, "xb").close()  # Of many sessions that start at once, only one succeeds.
    except FileExistsError:
        return
    try:
        with open(path, "ab") as file:
            file.write(addition)
    except OSError:
        os.unlink(added_flag)  # The next session tries again.
        raise


def _is_negated(log_name: str, rules: str) -> bool:
    """Whether a rule such as `!*.log` keeps this log. Our line would override it, being later."""
    negations = (rule[1:].rstrip() for rule in rules.splitlines() if rule.startswith("!"))
    return any(fnmatchcase(log_name, each.rpartition("/")[2]) for each in negations)


def _read_path(path: str, prefix: str = "") -> str | None:
    """The folder that one of git's pointer files names, relative to that file."""
    text = _read_text(path).rstrip("\r\n")
    if not text or not text.startswith(prefix) or "\0" in text:
        return None
    return os.path.realpath(os.path.join(os.path.dirname(path), text.removeprefix(prefix)))


def _read_text(path: str) -> str:
    """The file's text. Empty for anything but a regular file that can be read."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="surrogateescape")
    except OSError:
        return ""
