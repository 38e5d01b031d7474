"""How a kernel finds its notebook on its client's command line."""

import json
import os
from pathlib import Path

import pytest

from ipy_consolelog._journal.journal import Journal
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._session.capture.batch_kernels import (
    _earlier_notebooks,
    _next_notebook,
    notebooks_in,
)
from ipy_consolelog._store.runs.records import Record


@pytest.mark.parametrize(
    ("command", "notebooks"),
    [
        ("python /bin/papermill in.ipynb out.ipynb", ["in.ipynb"]),
        ("python -m papermill -p base b.ipynb -k python3 in.ipynb out.ipynb", ["in.ipynb"]),
        ("python /bin/papermill - out.ipynb", ["-"]),
        ("python /bin/jupyter-execute --output=o.ipynb a.ipynb b.ipynb", ["a.ipynb", "b.ipynb"]),
        ("python -m nbconvert --execute --output o.ipynb a.ipynb", ["a.ipynb"]),
        ("python mine.py a.ipynb", []),
    ],
)
def test_a_clients_command_line_names_its_notebooks(command, notebooks):
    assert notebooks_in(command.split()) == notebooks


@pytest.mark.parametrize(
    ("notebooks", "earlier", "current"),
    [
        ("a b a", "a b", "a"),
        ("empty a", "", "a"),
        ("a empty r b", "a", "b"),
        ("damaged a", "", None),
        ("a b", "other", None),
    ],
)
def test_of_several_notebooks_a_kernel_gets_the_next_that_runs_python(notebooks, earlier, current):
    for name in ("a", "b", "empty", "r"):
        cell = {"cell_type": "code", "source": [] if name == "empty" else ["1"]}
        kernelspec = {"language": "R" if name == "r" else "python"}
        Path(name).write_text(json.dumps({"metadata": {"kernelspec": kernelspec}, "cells": [cell]}))
    Path("damaged").write_text("[]")
    assert _next_notebook(notebooks.split(), earlier.split()) == current


def test_an_earlier_kernel_counts_only_if_it_has_run_a_cell():
    # The record of a kernel that has run nothing is deleted only a moment after it has ended.
    ran = {"started": 1.0, "ended": 2.0, "cells": 1, "failed_cells": 0, "requests": []}
    for name, batch in (("a", ran | {"outcome": "ok", "error_type": None}), ("b", None)):
        path = os.path.abspath(f"{name}.log")
        record = Record(name, name=name, path=path, process=name, client="client", batch=batch)
        Journal(record, LogOptions()).close()
    assert _earlier_notebooks("client", since=0) == ["a"]
