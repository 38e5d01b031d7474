"""Turns what was typed in a session into a Python script in the `# %%` format. No I/O.

A cell that is plain Python stays as it was typed. IPython's own syntax becomes the calls that
IPython makes of it, as in nbconvert's scripts. Whatever cannot or should not run is commented out.
"""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from functools import cache

from IPython.core import magics
from IPython.core.alias import default_aliases
from IPython.core.inputtransformer2 import TransformerManager
from IPython.terminal.magics import TerminalMagics

from .._journal.mask import MASK
from .._store.runs.titles import as_ranges, name_outcome
from .remarks import Remarks
from .typed_cells import TypedCell

# Editors start a new cell at each of these comments.
_CELL_MARK = re.compile(r"\s*#\s*(%%|<codecell>|In ?\[[\d ]*\])")
_POSSIBLE_AUTOMAGIC = re.compile(r"\s*(\w+)(?:[ \t]+(?![=,\s])[^\n]*)?\s*")
_EARLIER_RESULT = re.compile(r"_{1,3}|_i?\d+|In|Out")
_NAMES_FROM_IPYTHON = {"get_ipython", "display"}
_MORE_ALIASES = {"clear", "less", "man", "more"}  # Each shell defines these for itself.
_MAGICS_THAT_RUN_CODE = ("time", "capture", "prun")  # They run it in the user's namespace.
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
_GAP = "# %% Part of the log is missing here, and any cells that it had."
_MOVED_IMPORT = b'"This import from __future__ is now at the top."'
_WHY_UNFINISHED = {"died": "was running when the session died", "unknown": "was not seen to finish"}


class Script:
    """A script that is being built. Add the cells in order, and then take its `text`."""

    def __init__(self) -> None:
        self.remarks = Remarks()
        self._blocks: list[str] = []
        self._future_imports: list[str] = []
        self._defined_names: set[str] = set()  # In any scope.
        self._variables: set[str] = set()  # Global ones, which hide a magic of the same name.
        self._needs_ipython = False
        self._awaits = False

    def add_gap(self) -> None:
        self._blocks.append(_GAP)

    def add(self, cell: TypedCell) -> None:
        source = re.sub(r"\r\n?", "\n", cell.source or "").rstrip("\n")
        remarks = list(_remarks_on_source(cell))
        why_not = _why_not_to_run(cell)
        python = self._as_python(source)
        if python:  # Even a cell that failed may have set its variables.
            self._note_variables(python[1])
        if python and not why_not:
            code, tree = python
            remarks += self._note_names(tree)
            body = _without_cell_marks(self._without_future_imports(code, tree))
        else:
            why_not = why_not or "is not valid Python"
            if cell.source is not None:
                why_not += ", so it is commented out"
            remarks.insert(0, f"{why_not}.")
            body = _commented(source) if source else ""
        for remark in remarks:
            self.remarks.add(remark, cell.number, cell.source)
        notes = (_commented(f"NOTE: {remark}") for remark in remarks)
        heading = f"# %% In [{cell.number or ' '}]"
        self._blocks.append("\n".join(filter(None, [heading, *notes, body])))

    def how_to_run(self) -> str:
        """Empty if `python` can run the script."""
        if self._awaits:
            return "It has a top-level await, so run it with ipython, under a name ending in .ipy."
        if self._needs_ipython:
            return (
                "It uses magics or other features of IPython, so run it with ipython, not python."
            )
        return ""

    def text(self, heading: list[str]) -> str:
        """`heading` has the sentences for the top of the file."""
        comments = map(_commented, filter(None, [*heading, self.how_to_run()]))
        top = "\n".join([*comments, *dict.fromkeys(self._future_imports)])
        return "\n\n".join([top, *self._blocks]) + "\n"

    def _as_python(self, source: str) -> tuple[str, ast.Module] | None:
        if self._is_automagic(source):
            source = f"%{source.lstrip()}"
        if tree := _parse(source):
            return source, tree
        try:
            code = TransformerManager().transform_cell(source).rstrip("\n")
        except Exception:  # IPython takes any error of a transformer for a syntax error, too.
            return None
        return (code, tree) if (tree := _parse(code)) else None

    def _is_automagic(self, source: str) -> bool:
        """Whether this is a magic without its %, such as `ls`, which no variable hides."""
        match = _POSSIBLE_AUTOMAGIC.fullmatch(source)
        if not match or match[1] not in _line_magics():
            return False
        return match[1] not in self._variables or not _parse(source.lstrip())

    def _note_variables(self, tree: ast.Module) -> None:
        """Note the global variables that code sets or deletes, also inside a magic like %%time."""
        for node in _nodes_in_global_scope(tree):
            match node:
                case ast.Name(id=name, ctx=ast.Del()):
                    self._variables.discard(name)
                case ast.Name(id=name, ctx=ast.Store()) | ast.ClassDef(name=name):
                    self._variables.add(name)
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                    self._variables.add(name)
                    for inner in ast.walk(node):
                        self._variables.update(inner.names if isinstance(inner, ast.Global) else ())
                case ast.alias():
                    self._variables.add(node.asname or node.name.partition(".")[0])
                case ast.Call(
                    func=ast.Attribute(attr="run_line_magic" | "run_cell_magic"),
                    args=[ast.Constant(magic), *_, ast.Constant(str(code))],
                ) if magic in _MAGICS_THAT_RUN_CODE and (python := self._as_python(code)):
                    self._note_variables(python[1])

    def _note_names(self, tree: ast.Module) -> list[str]:
        """Note what a cell defines and needs, and return any remark on that."""
        used = set()
        for node in ast.walk(tree):
            match node:
                case ast.Name(id=name, ctx=ast.Load()):
                    used.add(name)
                case ast.alias():
                    self._defined_names.add(node.asname or node.name.partition(".")[0])
                case ast.Name(id=name) | ast.arg(arg=name):
                    self._defined_names.add(name)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._defined_names.add(node.name)
        undefined = used - self._defined_names
        self._needs_ipython |= "get_ipython" in used or bool(undefined & _NAMES_FROM_IPYTHON)
        self._awaits |= not _compiles(tree, 0)
        if names := sorted(filter(_EARLIER_RESULT.fullmatch, undefined)):
            return [f"uses {', '.join(names)}, which a script does not fill with earlier results."]
        return []

    def _without_future_imports(self, code: str, tree: ast.Module) -> str:
        """Move them to the top of the script, the only place where a file may have them."""
        lines = code.encode().split(b"\n")  # A node's columns count bytes.
        for node in reversed(tree.body):
            if isinstance(node, ast.ImportFrom) and node.module == "__future__":
                self._future_imports.append(ast.unparse(node))
                first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
                before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
                lines[first : last + 1] = [before + _MOVED_IMPORT + after]
        return b"\n".join(lines).decode()


def _nodes_in_global_scope(tree: ast.Module) -> Iterator[ast.AST]:
    """In the order of the source. A function or class is among them, but its body is not."""
    pending: list[ast.AST] = [tree]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += reversed(list(ast.iter_child_nodes(node)))


def _why_not_to_run(cell: TypedCell) -> str:
    if cell.source is None:
        return "its source was not recorded, or was lost"
    if cell.is_cut:
        return "the end of its source is missing"
    if cell.state in ("ok", "running"):
        return ""
    return _WHY_UNFINISHED.get(cell.state) or name_outcome(cell.state, cell.error)


def _remarks_on_source(cell: TypedCell) -> Iterator[str]:
    if cell.state == "running":
        yield "was still running."
    if lines := cell.masked_lines:
        where = f"line{'s' * (len(lines) > 1)} {', '.join(as_ranges(lines))}"
        unless = ", unless you typed that" if cell.is_exact is None else ""
        yield f"a secret is masked as {MASK} in {where}{unless}. Put it back before running."
    if cell.is_exact is None and re.search("[␛␈]", cell.source or ""):
        yield "␛ and ␈ stand for an escape and a backspace, unless you typed them."


def _parse(code: str) -> ast.Module | None:
    """None unless a cell may have this code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree if _compiles(tree, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) else None


def _compiles(tree: ast.Module, flags: int) -> bool:
    """IPython compiles each statement alone, so an import from __future__ may stand anywhere."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for node in tree.body:
                compile(ast.Module([node], []), "<cell>", "exec", flags, dont_inherit=True)
    except (SyntaxError, RecursionError):
        return False
    return True


def _commented(text: str) -> str:
    lines = (f"# {line}" if line else "#" for line in re.split("\r\n?|\n", text.replace("\0", "␀")))
    return "\n".join(f"# {line}" if _CELL_MARK.match(line) else line for line in lines)


def _without_cell_marks(code: str) -> str:
    """Disarm each comment that would start a new cell. The lines of a string stay as they are."""
    lines = code.split("\n")
    if any(map(_CELL_MARK.match, lines)):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            row = token.start[0] - 1
            is_whole_line = token.type == tokenize.COMMENT and token.string == lines[row].lstrip()
            if is_whole_line and _CELL_MARK.match(lines[row]):
                lines[row] = lines[row].replace("#", "# #", 1)
    return "\n".join(lines)


@cache
def _line_magics() -> set[str]:
    """The names of IPython's own line magics and aliases."""
    classes = [getattr(magics, name) for name in dir(magics) if name.endswith("Magics")]
    tables = (getattr(each, "magics", None) for each in [*classes, TerminalMagics])
    names = {name for table in tables if table for name in table["line"]}
    return names | {name for name, _ in default_aliases()} | _MORE_ALIASES
