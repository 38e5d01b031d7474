"""Joins the files under static/ into one script and one style sheet for each host.

The browser cannot load our modules one by one. A widget's module is loaded from a blob, where
relative imports fail, and under JupyterHub a module's own requests lack the header that
authenticates them. Joined modules share one scope, so they must import without renaming, and
their top-level names must be unique.
"""

import posixpath
import re
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parent.parent / "static"
_IMPORT = re.compile(r'^import \{[\w\s,]+\} from "(\.[\w./-]+\.js)";\n', re.MULTILINE)
_VIEWER_STYLES = (
    *("shared/theme.css", "viewer/viewer.css", "viewer/lines.css"),
    *("runs/run-row.css", "runs/job-table.css"),
)


@cache
def script(host: str) -> str:
    """Return the script static/hosts/`host`, preceded by every module that it imports."""
    modules: dict[str, str] = {}

    def add(path: str) -> None:
        if path not in modules:
            source = read(path)
            for imported in _IMPORT.findall(source):
                add(posixpath.normpath(posixpath.join(posixpath.dirname(path), imported)))
            modules[path] = _IMPORT.sub("", source)

    add(f"hosts/{host}")
    return "\n".join(modules.values())


@cache
def style(*extra_paths: str) -> str:
    """Return the viewer's style sheets, followed by those that one host adds."""
    return "\n".join(read(path) for path in (*_VIEWER_STYLES, *extra_paths))


def read(path: str) -> str:
    """Return one file, given its path under static/."""
    return (_STATIC / path).read_text(encoding="utf-8")
