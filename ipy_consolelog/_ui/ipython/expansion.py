"""Fills Python values into the magic's line.

IPython's own expansion is switched off for our magic, because it mangles the braces of JSON and
does not quote the values that it fills in.
"""

import re
import shlex

from IPython.core.error import UsageError

from ..._os.conventions import SHELL_ESCAPE

_ESCAPED = r"\\.|" if SHELL_ESCAPE else ""
# An escaped character and a shell's `${` are matched too, so that they are passed over unchanged.
_FIELD = _ESCAPED + r"\$\{|\{(?P<expression>[^\W\d][^{}]*)\}|\$(?P<name>[^\W\d]\w*)"
_FIELD_OR_QUOTED = re.compile(_FIELD + r"""|'[^']*'|(?P<quoted>"(?:\\.|[^"\\])*")""")


def expand(line: str, namespace: dict[str, object]) -> str:
    """Replace each `{expression}` and `$name` with its value, quoted for a shell.

    A field is replaced only if it begins with one of the user's variables, and never inside single
    quotes. A list or tuple gives one word for each item.
    """

    def outside_quotes(match: re.Match[str]) -> str:
        if match["quoted"]:
            return re.sub(_FIELD, inside_quotes, match[0])
        words = _words_for(match, namespace)
        return match[0] if words is None else shlex.join(words)

    def inside_quotes(match: re.Match[str]) -> str:
        words = _words_for(match, namespace)
        # The double quotes are closed before the value and opened again after it.
        return match[0] if words is None else f'"{shlex.quote(" ".join(words))}"'

    return _FIELD_OR_QUOTED.sub(outside_quotes, line)


def _words_for(field: re.Match[str], namespace: dict[str, object]) -> list[str] | None:
    """Evaluate a field. Return None if it names no Python variable, as with `$HOME`."""
    source = field["expression"] or field["name"] or ""
    variable = re.split(r"\W", source, maxsplit=1)[0]
    if variable not in namespace:
        return None
    try:
        try:
            value = eval(source, namespace)
        except SyntaxError:  # The field may end in a format, as `{rate:.2f}` does.
            value = eval(f'f"""{{{source}}}"""', namespace)
    except Exception as error:
        raise UsageError(f"Cannot fill in {field[0]}: {error}.") from None
    return [str(each) for each in value] if isinstance(value, list | tuple) else [str(value)]
