"""Fills Python values into a magic's line. IPython's own way mangles JSON and quotes nothing."""

import re
import shlex

from IPython.core.error import UsageError

from ..._os.conventions import SHELL_ESCAPE

_ESCAPED = r"\\.|" if SHELL_ESCAPE else ""
_FIELD = _ESCAPED + r"\$\{|\{(?P<expression>[^\W\d][^{}]*)\}|\$(?P<name>[^\W\d]\w*)"
_FIELD_OR_QUOTED = re.compile(_FIELD + r"""|'[^']*'|(?P<quoted>"(?:\\.|[^"\\])*")""")


def expand(line: str, namespace: dict[str, object]) -> str:
    """`{expression}` and `$name` that begin with a variable, anywhere but in single quotes."""

    def outside_quotes(match: re.Match[str]) -> str:
        if match["quoted"]:
            return re.sub(_FIELD, inside_quotes, match[0])
        words = _words_for(match, namespace)
        return match[0] if words is None else shlex.join(words)

    def inside_quotes(match: re.Match[str]) -> str:
        words = _words_for(match, namespace)
        return match[0] if words is None else f'"{shlex.quote(" ".join(words))}"'

    return _FIELD_OR_QUOTED.sub(outside_quotes, line)


def _words_for(field: re.Match[str], namespace: dict[str, object]) -> list[str] | None:
    """None if it is not ours to fill in, such as `$HOME`."""
    source = field["expression"] or field["name"] or ""
    if re.split(r"\W", source, maxsplit=1)[0] not in namespace:
        return None
    try:
        try:
            value = eval(source, namespace)
        except SyntaxError:  # It may have a format, as `{rate:.2f}` does.
            value = eval(f'f"""{{{source}}}"""', namespace)
    except Exception as error:
        raise UsageError(f"Cannot fill in {field[0]}: {error}.") from None
    return [str(each) for each in value] if isinstance(value, list | tuple) else [str(value)]
