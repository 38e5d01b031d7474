"""Joins the viewer's files into one script and one style sheet for each host.

A widget's module is loaded from a blob, where relative imports fail, and under JupyterHub a
module's own requests lack the header that authenticates them. The modules share one scope once
joined, so they import without renaming and their top-level names are unique.
"""

import re
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parent.parent / "static"
_IMPORT = re.compile(r'^import \{[\w\s,]+\} from "\./([\w-]+\.js)";\n', re.MULTILINE)


@cache
def script(entry: str) -> str:
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in modules:
            source = read(name)
            for imported in _IMPORT.findall(source):
                add(imported)
            modules[name] = _IMPORT.sub("", source)

    add(entry)
    return "\n".join(modules.values())


@cache
def style(*extra: str) -> str:
    return "\n".join(read(name) for name in ("theme.css", "viewer.css", "lines.css", *extra))


def read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
