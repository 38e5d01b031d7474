"""Notebook files, and sessions whose kept outputs are written by the real recorder's code."""

import copy
import itertools
import json
import time
from pathlib import Path
from types import SimpleNamespace

from ipy_consolelog._journal.mask import Masker
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._session import events
from ipy_consolelog._session.recorder.outputs.executions import Executions
from ipy_consolelog._store.outputs import layout
from ipy_consolelog._store.runs import records
from support.handmade import HandMadeLog


def joined(outputs):
    """A copy in which neighbouring text of one stream is one output."""
    result = []
    for output in json.loads(json.dumps(list(outputs))):
        if "text" in output and result and result[-1].get("name") == output["name"]:
            result[-1]["text"] += output["text"]
        else:
            result.append(output)
    return result


def stream(text, name="stdout"):
    return {"name": name, "output_type": "stream", "text": text}


def code(source, cell_id=None, outputs=(), count=None):
    """A text among `outputs` is stdout's."""
    outputs = [stream(each) if isinstance(each, str) else each for each in outputs]
    cell = {"cell_type": "code", "execution_count": count, "id": cell_id, "metadata": {}}
    cell |= {"outputs": outputs, "source": source.splitlines(keepends=True)}
    return {key: value for key, value in cell.items() if key != "id" or value}


def write_notebook(*cells, path="nb.ipynb"):
    """A text is a code cell. The notebook is in nbformat 4.4 if its cells have no ids."""
    cells = [code(each) if isinstance(each, str) else copy.deepcopy(each) for each in cells]
    minor = 5 if any("id" in each for each in cells) else 4
    content = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": minor}
    Path(path).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return Path(path)


def cells_of(path):
    return json.loads(Path(path).read_bytes())["cells"]


def shown(path):
    """Of each code cell, its streams' text, its errors' names and its bundles' plain text."""

    def text(output):
        return "".join(output.get("text") or output.get("ename") or output["data"]["text/plain"])

    return ["".join(map(text, cell["outputs"])) for cell in cells_of(path) if "outputs" in cell]


class HandMadeSession:
    """A kernel's session, with no kernel."""

    def __init__(self, log_id="abc", *, secrets=(), record_input=True, **record_fields):
        self.log = HandMadeLog(log_id, **{"runner": "kernel", "name": "kernel", **record_fields})
        journal = SimpleNamespace(
            record=self.log.record, options=LogOptions(), masker=Masker(secrets)
        )
        self._recorder = Executions(journal)
        self.record_input = record_input
        self._counts = itertools.count(1)
        self.request = None

    def run(self, source, *outputs, cell=None, state="ok"):
        """An output is stdout's text, or a bundle's data. With no `state`, it goes on running."""
        count = next(self._counts)
        self.request = f"{self.log.record.id}-{count}"
        self.send(
            events.Started,
            cell=cell,
            hash=layout.hash_source(source),
            source=source if self.record_input else None,
            count=None if state == "skipped" else count,
            kernel="{}",
        )
        self.show(*outputs)
        if state == "died":
            self.end(state, "It died of SIGKILL.")
        elif state:
            self.send(events.Replied, state=state)
        return self

    def end(self, state, message):
        self._recorder.end(state, message, {})
        self._recorder.write()
        self.log.finish(records.Status.FAILED)

    def show(self, *outputs, **fields):
        for each in outputs:
            if isinstance(each, str):
                self.send(events.Streamed, name="stdout", text=each)
            else:
                content = json.dumps({"data": each})
                self.send(events.Shown, type="display_data", content=content, **fields)

    def send(self, event, **fields):
        self._recorder.apply(event(**{"request": self.request, **fields}), time.time())
        self._recorder.write()
