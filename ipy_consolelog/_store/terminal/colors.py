"""Finds colour codes (SGR sequences), and works out the style that they set. No I/O.

A style is a string of the SGR parameters that would set it, in a fixed order: "1;31" is bold red.
The empty string is the terminal's default style.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

SGR = re.compile(r"\x1b\[([0-9;:]*)m")

_MAX_PARAMETERS_LENGTH = 200
_LEADING_ZEROS = re.compile(r"\b0+(?=\d)")
# One code in a list of parameters. A 256-colour or RGB code spans several parameters.
_CODE = re.compile(r"([345]8;5;\d*|[345]8;2(?:;\d*){0,3}|[\d:]*);")
_ATTRIBUTE = re.compile(
    r"""(?P<bold>1) | (?P<dim>2) | (?P<italic>3) | (?P<underline>4(?::[1-9])?)
      | (?P<inverse>7) | (?P<strike>9)
      | (?P<color>[39][0-7] | 38[;:].+) | (?P<background>(?:4|10)[0-7] | 48[;:].+)""",
    re.VERBOSE,
)
# The attributes that each of these codes switches off.
_CLEARS = {
    "22": ("bold", "dim"),
    "23": ("italic",),
    "24": ("underline",),
    "4:0": ("underline",),
    "27": ("inverse",),
    "29": ("strike",),
    "39": ("color",),
    "49": ("background",),
}


def strip_color(text: str) -> str:
    return SGR.sub("", text) if "\x1b" in text else text


def attributes(parameters: str) -> dict[str, str]:
    """The attributes that these parameters leave switched on, each with the code that set it."""
    active: dict[str, str] = {}
    for code in _CODE.findall(_LEADING_ZEROS.sub("", f"{parameters};")):
        if code in ("", "0"):
            active.clear()
        elif (match := _ATTRIBUTE.fullmatch(code)) and match.lastgroup:
            active[match.lastgroup] = code
        for name in _CLEARS.get(code, ()):
            active.pop(name, None)
    return {name: active[name] for name in _ATTRIBUTE.groupindex if name in active}


@lru_cache(maxsize=1024)
def apply_sgr(style: str, parameters: str) -> str:
    """The style after a colour code with these parameters."""
    return ";".join(attributes(f"{style};{parameters[:_MAX_PARAMETERS_LENGTH]}").values())


def styled_pieces(text: str) -> Iterator[tuple[str, str]]:
    """The text between colour codes, each piece with its style."""
    style, position = "", 0
    for code in SGR.finditer(text):
        yield text[position : code.start()], style
        style, position = apply_sgr(style, code[1]), code.end()
    yield text[position:], style
