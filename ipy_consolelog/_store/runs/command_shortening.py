"""Shortens a command to its script and the arguments that tell it from similar runs. No I/O.

Beside other runs of train.py that differ only in their learning rate,
`python train.py --data /mnt/imagenet --epochs 90 --lr 0.1` becomes `train.py … --lr 0.1`.
Each cut is marked with an ellipsis, so that the result cannot be taken for another command.

Here an argument is one word, or an option together with its value, such as `--lr 0.1`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

ELLIPSIS = "…"

_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")
_OPTION = re.compile(r"--?[^\W\d]")  # A negative number is no option.
_SCRIPT = re.compile(r"[^-=][^=]*\.(?:py|ipynb|sh|bash|sbatch|slurm|r|jl|js|pl|rb)['\"]?", re.I)
_PYTHON = re.compile(r"(?:\S*[/\\])?python[\d.]*(?:\.exe)?(?: -[a-zA-Z])*")
# An ellipsis is not needed right after another, or as a word of its own beside another.
_REDUNDANT_ELLIPSIS = re.compile(r"(?<=…)…|(?<=…) …(?!\S)|(?<!\S)… (?=…)")
_SEPARATOR = "[/_=, ]"
_PIECE = re.compile(f".*?{_SEPARATOR}+|.+", re.DOTALL)  # A long value is shortened piece by piece.
_MAX_VALUE_LENGTH = 20


class CommandShortener:
    """Shortens any of a given set of commands, so that it can still be told from the others."""

    def __init__(self, commands: Iterable[str]) -> None:
        parsed = [_parse_command(command) for command in commands]
        by_script: defaultdict[str, list[list[str]]] = defaultdict(list)
        for arguments, script_index in parsed:
            by_script[os.path.basename(arguments[script_index])].append(arguments)
        by_option: defaultdict[str, list[list[str]]] = defaultdict(list)
        for argument in {each for arguments, _ in parsed for each in arguments}:
            option, value = _split_argument(argument)
            by_option[option].append(_PIECE.findall(value))
        self._commands_of_script = {key: _Alternatives(each) for key, each in by_script.items()}
        self._values_of_option = {key: _Alternatives(each) for key, each in by_option.items()}

    def shorten(self, command: str, max_length: int) -> str:
        """The result may still be too long, if the distinguishing arguments alone are."""
        arguments, script_index = _parse_command(command)
        script = os.path.basename(arguments[script_index])
        kept, optional = self._commands_of_script[script].distinguishing_items(arguments)
        if script_index == 0:  # There may be no script, and then code that follows -c is kept.
            kept += (index for index, each in enumerate(arguments[:3]) if each.startswith("-c "))
        options = [_split_argument(each)[0] for each in arguments]
        values = [self._shorten_value(*_split_argument(each)) for each in arguments]
        if script_index not in kept and script != arguments[script_index]:
            values[script_index] = f"{ELLIPSIS}/{script}"
        # By index: the text that is shown for each argument that is kept.
        shown = {index: options[index] + values[index] for index in (script_index, *kept)}

        def spare_length(changes: dict[int, str]) -> int:
            return max_length - len(_join_with_marks(shown | changes, arguments, script_index))

        # A word says enough without its option's name, but a number does not.
        for drops_numbers_too in (False, True):
            for index in shown if spare_length({}) < 0 else ():
                if options[index] and (drops_numbers_too or not _is_number(values[index])):
                    shown[index] = ELLIPSIS + values[index]
        # Any space that is left goes to other arguments: first to those that vary, and first to
        # those after the script. After that, it goes to the values that were shortened.
        others = (index for index in range(len(arguments)) if index not in optional)
        for group in (optional, others):
            for index in sorted(group, key=lambda index: index < script_index):
                if index not in shown:
                    if spare_length({index: options[index] + values[index]}) < 0:
                        break
                    shown[index] = options[index] + values[index]
        for index, text in shown.items():
            if spare_length({index: arguments[index]}) >= 0:
                shown[index] = arguments[index]
            elif arguments[index].startswith(text.removesuffix(ELLIPSIS)):
                length = len(text) - 1 + max(0, spare_length({}))
                shown[index] = arguments[index][:length] + ELLIPSIS if ELLIPSIS in text else text
        return _join_with_marks(shown, arguments, script_index)

    def _shorten_value(self, option: str, value: str) -> str:
        """Reduce a long value to the pieces that tell it from the option's other values."""
        if len(value) <= _MAX_VALUE_LENGTH:
            return value
        pieces = _PIECE.findall(value)
        kept, _ = self._values_of_option[option].distinguishing_items(pieces)
        # With nothing to tell apart, people recognise code by its start, and a path by its end.
        if not kept and option == "-c ":
            return value[:_MAX_VALUE_LENGTH] + ELLIPSIS
        kept = kept or [len(pieces) - 1]
        text = "".join(each if index in kept else ELLIPSIS for index, each in enumerate(pieces))
        return re.sub(f"{_SEPARATOR}*{ELLIPSIS}+", ELLIPSIS, text)


class _Alternatives:
    """Lists of items that must be told apart: the arguments of commands, or the pieces of values.

    A set of these lists is an integer with one bit for each list.
    """

    def __init__(self, lists: list[list[str]]) -> None:
        self._all_lists = (1 << len(lists)) - 1
        self._lists_with_item: defaultdict[str, int] = defaultdict(int)
        for number, items in enumerate(lists):
            for item in items:
                self._lists_with_item[item] |= 1 << number

    def distinguishing_items(self, items: list[str]) -> tuple[list[int], list[int]]:
        """The indexes of a few items that together single out this list, and of all that vary.

        The second result has the rarest items first. For a list with no alternative, it has all.
        """
        lists_with = [self._lists_with_item[each] for each in items]
        indexes = range(len(items))
        still_alike, needed = self._all_lists, []
        while items:
            # Take the item that rules out the most of the lists that are still alike.
            best = min(indexes, key=lambda index: (still_alike & lists_with[index]).bit_count())
            if still_alike & lists_with[best] == still_alike:
                break
            needed.append(best)
            still_alike &= lists_with[best]
        is_only_list = self._all_lists == 1
        varying = [each for each in indexes if is_only_list or lists_with[each] != self._all_lists]
        return needed, sorted(varying, key=lambda index: lists_with[index].bit_count())


def script_of(command: str) -> str:
    """The base name of a command's script or module, or else of its program."""
    arguments, script_index = _parse_command(command)
    return os.path.basename(arguments[script_index])


def _join_with_marks(shown: dict[int, str], arguments: list[str], script_index: int) -> str:
    """Join the arguments that are shown, with one ellipsis wherever some are left out.

    A plain `python` before a script needs no ellipsis, since it goes without saying.
    """
    is_plain_python = min(shown) == script_index and _PYTHON.fullmatch(
        " ".join(arguments[:script_index])
    )
    words, expected = [], script_index if is_plain_python else 0
    for index in sorted(shown):
        words += [shown[index]] if index == expected else [ELLIPSIS, shown[index]]
        expected = index + 1
    if expected < len(arguments):
        words.append(ELLIPSIS)
    return _REDUNDANT_ELLIPSIS.sub("", " ".join(words))


def _parse_command(command: str) -> tuple[list[str], int]:
    """A command's arguments, and the index of its script or module, or else of its program."""
    arguments: list[str] = []
    script_index, wants_value = None, False
    for word in _WORD.findall(command):
        follows_dash_m = arguments[-1:] == ["-m"]
        is_script = script_index is None and bool(_SCRIPT.fullmatch(word) or follows_dash_m)
        if is_script:
            script_index = len(arguments)
        if wants_value and not is_script and not _OPTION.match(word):
            arguments[-1] += f" {word}"
            wants_value = False
        else:
            arguments.append(word)
            wants_value = bool(_OPTION.match(word)) and "=" not in word
    return arguments or [""], script_index or 0


def _split_argument(argument: str) -> tuple[str, str]:
    """An argument's option, which may be empty and includes its "=" or space, and its value."""
    match = re.match(r"-[^ =]*[ =]|[\w.+]+=", argument)
    return (match[0], argument[match.end() :]) if match else ("", argument)


def _is_number(value: str) -> bool:
    return re.fullmatch(r"[-+.\de]+", value) is not None
