"""What to call a run or a cell, in lists and messages. No I/O."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..._os.conventions import join_command
from ..paths import JOB_SOURCE
from .aliases import alias_of
from .command_shortening import ELLIPSIS, CommandShortener, script_of
from .records import Record


def title(record: Record, notebook: str | None = None) -> str:
    """A run's notebook or command, preceded by any name that the user gave it."""
    return ": ".join(filter(None, _name_and_subject(record, notebook)))


def _name_and_subject(record: Record, notebook: str | None) -> tuple[str, str]:
    """The name that the user gave a run, and what it ran. Either may be empty."""
    is_unnamed_job = record.type == "job" and not record.is_named  # Its `name` is its command.
    is_interactive = record.runner in ("kernel", "terminal")
    if notebook or not record.command or is_unnamed_job or is_interactive:
        return "", notebook or record.name
    program, *arguments = record.command
    command = join_command([os.path.basename(program), *arguments])
    if not record.is_named:
        return "", command
    # A job that was made from a cell runs a generated file, whose path would tell the user nothing.
    is_a_cell = record.command[-1] == os.path.join(os.path.dirname(record.path), JOB_SOURCE)
    return record.name, "" if is_a_cell else command


def rank_tag(record: Record) -> str:
    """A tag that tells apart runs that were launched together, such as "#3fa rank 1".

    The ranks of one launch share the first word. A job that has an alias gets that as its tag,
    which tells the tasks of an array apart.
    """
    if alias := alias_of(record):
        return alias
    if record.rank is None:
        return ""
    launch = zlib.crc32((record.launch or "").encode(errors="replace")) % 0x1000
    return f"#{launch:03x} rank {record.rank}" if record.launch else f"rank {record.rank}"


def script_name(record: Record) -> str:
    """What a run shares with the other runs of its script, whatever their arguments."""
    name, subject = _name_and_subject(record, None)
    return name or script_of(subject)


def distinguishing_folders(records: Iterable[Record]) -> dict[str, str]:
    """By id, the end of a run's folder, if the same script has run in other folders too.

    /data/alpha/src and /data/beta/src give "alpha/src" and "beta/src". A kernel gets none, since
    its title is a path.
    """
    runs = [(each.id, each.cwd, each) for each in records if each.cwd and each.runner != "kernel"]
    if len({folder for _, folder, _ in runs}) < 2:
        return {}
    by_script: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for log_id, folder, record in runs:
        by_script[script_name(record)][log_id] = folder
    result: dict[str, str] = {}
    for folders in by_script.values():
        if len(ends := _distinct_ends(set(folders.values()))) > 1:
            result |= {log_id: ends[folder] for log_id, folder in folders.items()}
    return result


def _distinct_ends(folders: set[str]) -> dict[str, str]:
    """For each folder, the fewest of its last components that no other folder ends with."""
    ends = {}
    for folder in folders:
        parts = folder.split(os.sep)
        ends[folder] = [os.sep.join(parts[start:]) for start in reversed(range(len(parts)))]
    uses = Counter(end for each in ends.values() for end in each)
    return {
        folder: next((end for end in each if end and uses[end] == 1), folder)
        for folder, each in ends.items()
    }


def first_line(source: str, max_length: int = 200) -> str:
    """The first line of a cell that is not blank. An ellipsis marks a line that was cut."""
    return shorten_end(source.strip().partition("\n")[0].rstrip(), max_length)


def shorten_end(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + ELLIPSIS


def name_cell(count: int | None, source: str | None) -> str:
    """A cell as its notebook shows it, such as `In [2] "model.fit(data)"`."""
    line = first_line(source or "", 40)
    return f"In [{count or ' '}]" + (f' "{line}"' if line else "")


def name_outcome(state: str, error: str) -> str:
    """How a cell ended, to follow its name. `state` is that of its last marker."""
    if state == "error":
        return f"failed with {error}" if error else "failed"
    return {"ok": "succeeded", "interrupted": "was interrupted"}.get(state, state)


def as_ranges(numbers: list[int]) -> list[str]:
    """Join consecutive numbers into ranges: [1, 2, 3, 7] gives ["1-3", "7"]."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and number == spans[-1][-1] + 1:
            spans[-1].append(number)
        else:
            spans.append([number])
    return [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]


class TitleShortener:
    """Shortens the title of any of the given runs, so that it can still be told from the others."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._commands = CommandShortener({_name_and_subject(each, None)[1] for each in records})

    def shorten(self, record: Record, notebook: str | None, max_length: int) -> str:
        """The result may still be too long, if the run's name or its differences alone are."""
        name, subject = _name_and_subject(record, notebook)
        if name:
            max_length -= len(f"{name}: ")
        if subject and len(subject) > max_length:
            if notebook or record.runner == "kernel":
                subject = _without_outer_folders(subject, max_length)
            else:
                subject = self._commands.shorten(subject, max_length)
        return ": ".join(filter(None, (name, subject)))


def _without_outer_folders(path: str, max_length: int) -> str:
    while len(path) > max_length and path.count(os.sep) > 2:
        path = ELLIPSIS + os.sep + path.split(os.sep, 2)[2]
    return path
