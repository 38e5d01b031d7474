"""Narrows a list of records."""

from . import renames
from .outputs import notes
from .status import Record


def named(records: list[Record], text: str) -> list[Record]:
    """Those whose name, notebook or id holds this text, in any case."""
    wanted, notebook_of = text.casefold(), renames.finder()
    return [
        each
        for each in records
        if wanted in f"{each.name}\n{notebook_of(each) or ''}\n{each.id}".casefold()
    ]


def of_notebook(records: list[Record], real_path: str) -> list[Record]:
    """Its own kernels', and those of any other kernel on which a page has run its cells."""
    kernels, notebook_of = notes.load(real_path).kernels, renames.finder()
    return [each for each in records if each.kernel_id in kernels or notebook_of(each) == real_path]
