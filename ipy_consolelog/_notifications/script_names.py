"""Finds the name of the script that a command runs. No I/O.

A notification must not show an argument, and an argument can look just like a script. So a word is
taken for the script only if every word before it is understood. In doubt, the program is named.
"""

import itertools
import re
import shlex

_SHELL = r"(?:ba|da|z)?sh"
_PYTHON = r"(?:i?python|pypy)[\d.]*w?|py"
# The first argument of each of these is the script or notebook that it runs.
_INTERPRETER = rf"{_SHELL}|{_PYTHON}|Rscript|julia|node|perl|ruby|papermill|torchrun|deepspeed"
# These run the command that follows them, or that follows the subcommand given here.
_WRAPPERS = {
    **dict.fromkeys(("env", "nice", "nohup", "time", "srun", "mpirun", "mpiexec")),
    **dict.fromkeys(("uv", "poetry", "pixi", "conda"), "run"),
    "accelerate": "launch",
    "jupyter": "execute",
}
_SCRIPT = r"[^\s=-][^\s=]*\.(?:py|ipy|ipynb|sh|bash|[Rr]|jl|m?js|pl|rb)"
# These match one whole option with its value, which is one word or two.
_ANY_PROGRAMS_OPTION = r"--[\w-]+=\S*|--?[\w-]+ \d+"
_OWN_OPTIONS = {
    _PYTHON: r"-[BEIOSbqsuv]+|-[WX] ?\S+",
    _SHELL: r"-[elux]+",
    "torchrun": "--standalone",
    "conda": r"(?:-n|--name) \S+",
    "env": r"\w+=\S*",
}
_SHELL_LINE_OPTION = r"-[eilux]*c[eilux]*"
_SEPARATORS = (";", "&", "&&", "|", "||")


def script_of(command: list[str]) -> str:
    """The base name of the script that a command runs, or else that of its program."""
    program, *arguments = command
    program = last_part(program)
    name = program.removesuffix(".exe")
    if name in _WRAPPERS:
        if subcommand := _WRAPPERS[name]:
            arguments = arguments[1:] if arguments[:1] == [subcommand] else []
        wrapped = _after_options(name, arguments)
        return script_of(wrapped) if wrapped and _may_lead_to_a_script(wrapped[0]) else program
    if re.fullmatch(_INTERPRETER, name):
        match _after_options(name, arguments):
            case [script, *_] if _is_script(script):
                return last_part(script)
            case [option, line, *_] if re.fullmatch(_SHELL, name):
                is_line = re.fullmatch(_SHELL_LINE_OPTION, option)
                return (_script_in_line(line) if is_line else None) or program
    return program


def last_part(path: str) -> str:
    """A path's base name, on whichever system the path was written."""
    return re.split(r"[/\\]", path)[-1]


def _after_options(program: str, arguments: list[str]) -> list[str]:
    """The arguments from the first that is not an option whose length is certain."""
    own = (option for name, option in _OWN_OPTIONS.items() if re.fullmatch(name, program))
    pattern = "|".join((*own, _ANY_PROGRAMS_OPTION))
    while arguments and arguments[0] not in ("-c", "-m"):
        lengths = (each for each in (1, 2) if re.fullmatch(pattern, " ".join(arguments[:each])))
        if not (length := next(lengths, 0)):
            break
        arguments = arguments[length:]
    return arguments


def _script_in_line(line: str) -> str | None:
    """The script of a shell's line such as `cd src && GPU=1 python train.py`."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # A quote is not closed.
        return None
    for _, part in itertools.groupby(tokens, _SEPARATORS.__contains__):
        words = _after_options("env", list(part))
        if words and _may_lead_to_a_script(words[0]):
            return script_of(words)
    return None


def _may_lead_to_a_script(word: str) -> bool:
    name = last_part(word).removesuffix(".exe")
    is_launcher = name in _WRAPPERS or re.fullmatch(_INTERPRETER, name) is not None
    return _is_script(word) or (is_launcher and not word.startswith("-"))


def _is_script(word: str) -> bool:
    is_option_or_variable = word.startswith("-") or "=" in word
    return not is_option_or_variable and re.fullmatch(_SCRIPT, last_part(word)) is not None
