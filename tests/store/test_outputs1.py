"""Outputs as format 1 first kept them. Never edit them: every later version must open them."""

import json
import shutil
from pathlib import Path

import pytest
from support.outputs import read_outputs, texts_of

from ipy_consolelog._notebooks.comparing import Comparison
from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._store.runs.records import Record, Status


@pytest.fixture
def executions(state_home):
    samples = Path(__file__).with_name("outputs1")
    shutil.copytree(samples, state_home / "outputs", copy_function=shutil.copy)  # Wine lacks copy2.
    kept = open_index(Record("k3f9a2", status=Status.FAILED))
    assert (kept.trouble, kept.kernel["language_info"]["name"]) == (None, "python")
    return kept.executions


def test_every_execution_and_output_is_there(executions):
    first, *rest = executions
    assert [each.get("text") or each["data"] for each in read_outputs(first)] == [
        "epoch 1\n",
        {"text/plain": "'new'"},
        {"text/html": "x" * 5000},
        {"text/plain": "42"},
    ]
    assert [(each.cell, each.count, each.state, texts_of(each)) for each in rest] == [
        ("b", 2, "ok", ["***\n"]),
        ("c", 3, "error", ["Exception reporting mode: Minimal\n", "ZeroDivisionError"]),
        ("d", None, "skipped", []),
        ("e", 4, "died", ["last words\n"]),
    ]
    assert "SIGKILL" in rest[-1].message


def test_its_checksums_still_know_a_cells_outputs(executions):
    old = {"output_type": "display_data", "data": {"text/plain": "'old'"}, "metadata": {}}
    cleared = {"output_type": "stream", "name": "stdout", "text": "gone\n"}
    assert Comparison(executions[0], read_outputs(executions[0]), 1).is_whole
    assert Comparison(executions[0], [old], None).is_part
    assert Comparison(executions[1], [cleared], None).is_part
    assert not Comparison(executions[1], [old], None).is_part


def test_a_notebooks_page_reports_open_whole(state_home):
    report = {"request": "r1", "hash": "h", "kernel": "k", "sent": 1.5, "since": 2.5}
    states = ["queued", "partly saved", "saved", "cleared", "dismissed"]
    cells = {state: report | {"state": state} for state in states}
    stored = {"format": 1, "path": "/home/ada/train.ipynb", "kernels": ["k"], "cells": cells}
    (state_home / "notebooks").mkdir(parents=True)
    (state_home / "notebooks" / "36fa8b7c90fc7c01d12f854f.json").write_text(json.dumps(stored))
    notebook = page_reports.load("/home/ada/train.ipynb")
    assert (notebook.kernels, {key: vars(each) for key, each in notebook.cells.items()}) == (
        ["k"],
        cells,
    )
