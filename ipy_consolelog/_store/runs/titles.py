"""What to call a run, and how to shorten that so that it still tells the run apart. No I/O."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from ..._os.conventions import join_command
from ..paths import JOB_SOURCE
from .records import Record

_GAP = "…"
_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")
_OPTION = re.compile(r"--?[^\W\d]")
_SCRIPT = re.compile(r"[^-=][^=]*\.(?:py|ipynb|sh|bash|sbatch|slurm|r|jl|js|pl|rb)['\"]?", re.I)
_SEPARATOR = "[/_=, ]"
_PIECE = re.compile(f".*?{_SEPARATOR}+|.+", re.DOTALL)
_LONGEST_VALUE = 20


def title(record: Record, notebook: str | None = None) -> str:
    """Its notebook's path, or its command, after any name that it was given."""
    return ": ".join(filter(None, _name_and_subject(record, notebook)))


def _name_and_subject(record: Record, notebook: str | None) -> tuple[str, str]:
    is_typed = record.type == "job" and not record.is_named  # Its name is its command, as typed.
    if notebook or not record.command or is_typed or record.runner in ("kernel", "terminal"):
        return "", notebook or record.name
    program, *arguments = record.command
    command = join_command([os.path.basename(program), *arguments])
    if not record.is_named:
        return "", command
    is_a_cell = record.command[-1] == os.path.join(os.path.dirname(record.path), JOB_SOURCE)
    return record.name, "" if is_a_cell else command


def rank_tag(record: Record) -> str:
    """Such as "#3fa rank 1". The ranks of one launch share the first word.

    A Slurm job's is its id there, which likewise tells the tasks of one array apart.
    """
    if slurm_id := record.backend.get("slurm_id"):
        return f"slurm:{slurm_id}"
    if record.rank is None:
        return ""
    launch = zlib.crc32((record.launch or "").encode(errors="replace")) % 0x1000
    return f"#{launch:03x} rank {record.rank}" if record.launch else f"rank {record.rank}"


def first_line(source: str, max_length: int = 200) -> str:
    """The first line of a cell that is not blank. An ellipsis marks a line that was cut."""
    line = source.strip().partition("\n")[0].rstrip()
    return line if len(line) <= max_length else line[: max_length - 1] + "…"


def name_cell(count: int | None, source: str | None) -> str:
    """A cell as its notebook shows it, such as `In [2] "model.fit(data)"`."""
    line = first_line(source or "", 40)
    return f"In [{count or ' '}]" + (f' "{line}"' if line else "")


def as_ranges(numbers: list[int]) -> list[str]:
    """Such as "1-3" and "7"."""
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return [f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans]


class Shortener:
    """Shortens a run's title to its script, and what tells it from these runs of that script."""

    def __init__(self, records: Iterable[Record]) -> None:
        parsed = list(map(_parse, {_name_and_subject(each, None)[1] for each in records}))
        runs: defaultdict[str, list[list[str]]] = defaultdict(list)
        for arguments, place in parsed:
            runs[os.path.basename(arguments[place])].append(arguments)
        values: defaultdict[str, list[list[str]]] = defaultdict(list)
        for option, value in map(_split, {each for arguments, _ in parsed for each in arguments}):
            values[option].append(_PIECE.findall(value))
        self._runs = {script: _Rivals(each) for script, each in runs.items()}
        self._values = {option: _Rivals(each) for option, each in values.items()}

    def shorten(self, record: Record, notebook: str | None, room: int) -> str:
        """It may still be too long, if a given name or the differences alone are."""
        name, subject = _name_and_subject(record, notebook)
        room -= len(f"{name}: ") if name else 0
        if subject and len(subject) > room:
            is_path = notebook or record.runner == "kernel"
            subject = (_without_outer_folders if is_path else self._shorten_command)(subject, room)
        return ": ".join(filter(None, (name, subject)))

    def _shorten_command(self, command: str, room: int) -> str:
        arguments, place = _parse(command)
        script = os.path.basename(arguments[place])
        needed, others = self._runs[script].telling(arguments)
        # Code that is given with -c stands for the script.
        needed += (at for at, each in enumerate(arguments[:3]) if not place and each[:3] == "-c ")
        values = [self._abridged(*_split(each)) for each in arguments]
        if place not in needed:
            values[place] = script
        options = [_split(each)[0] for each in arguments]

        def spelt(kept: list[int]) -> str:
            words = [options[at] + values[at] for at in sorted({place, *kept})]
            # What comes before a script is mostly its interpreter, which is not missed.
            return " ".join(words + [_GAP] * any(at not in kept for at in later))

        later = range(place + 1, len(arguments))
        if len(spelt(needed)) > room:  # A word says enough without its option. A number does not.
            options = [o if _is_number(v) else "" for o, v in zip(options, values, strict=True)]
        if len(spelt(needed)) > room:
            options = [""] * len(options)
        for at in sorted(others, key=lambda at: at < place):
            if len(spelt([*needed, at])) > room:
                break
            needed.append(at)
        return spelt(needed)

    def _abridged(self, option: str, value: str) -> str:
        if len(value) <= _LONGEST_VALUE:
            return value
        pieces = _PIECE.findall(value)
        kept = self._values[option].telling(pieces)[0]
        if not kept and option == "-c ":  # Code is known by its start, and a path by its end.
            return value[:_LONGEST_VALUE] + _GAP
        kept = kept or [len(pieces) - 1]
        text = "".join(each if at in kept else _GAP for at, each in enumerate(pieces))
        return re.sub(f"{_SEPARATOR}*{_GAP}+", _GAP, text)


class _Rivals:
    """Lists of parts that are to be told apart."""

    def __init__(self, rivals: list[list[str]]) -> None:
        self._all = (1 << len(rivals)) - 1
        self._holders: defaultdict[str, int] = defaultdict(int)  # A bit for each that has the part.
        for number, parts in enumerate(rivals):
            for part in parts:
                self._holders[part] |= 1 << number

    def telling(self, parts: list[str]) -> tuple[list[int], list[int]]:
        """The places of a few parts that no rival has all of, and of the rest that vary."""
        holders = [self._holders[each] for each in parts]
        alike, needed = self._all, []
        while holders:
            best = min(range(len(parts)), key=lambda at: (alike & holders[at]).bit_count())
            if alike & holders[best] == alike:
                break
            needed.append(best)
            alike &= holders[best]
        rest = [at for at, each in enumerate(holders) if each != self._all or self._all == 1]
        return needed, sorted(rest, key=lambda at: holders[at].bit_count())


def _without_outer_folders(path: str, room: int) -> str:
    while len(path) > room and path.count(os.sep) > 2:
        path = _GAP + os.sep + path.split(os.sep, 2)[2]
    return path


def _parse(text: str) -> tuple[list[str], int]:
    """Its arguments, an option with its value as one, and which of them names what was run."""
    arguments: list[str] = []
    place, wants_value = None, False
    for word in _WORD.findall(text):
        is_script = place is None and bool(_SCRIPT.fullmatch(word) or arguments[-1:] == ["-m"])
        if is_script:
            place = len(arguments)
        if wants_value and not is_script and not _OPTION.match(word):
            arguments[-1] += f" {word}"
            wants_value = False
        else:
            arguments.append(word)
            wants_value = bool(_OPTION.match(word)) and "=" not in word
    return arguments or [""], place or 0


def _split(argument: str) -> tuple[str, str]:
    """Its option, if it has one, and its value."""
    match = re.match(r"-[^ =]*[ =]|[\w.+]+=", argument)
    return (match[0], argument[match.end() :]) if match else ("", argument)


def _is_number(value: str) -> bool:
    return re.fullmatch(r"[-+.\de]+", value) is not None
