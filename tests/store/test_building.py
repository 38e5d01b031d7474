"""Random messages give the same outputs through our tap, recorder and files as through nbclient."""

import copy
import itertools
import shutil
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.jupyter import SLOW_IMPORT
from support.notebooks import joined
from support.outputs import read_outputs

from ipy_consolelog._config.settings import ConsoleLog
from ipy_consolelog._journal.mask import Masker
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._notebooks.comparing import Comparison
from ipy_consolelog._session import events
from ipy_consolelog._session.capture.patches.kernel_tap import KernelTap
from ipy_consolelog._session.recorder.outputs.executions import Executions
from ipy_consolelog._store import paths
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._store.outputs.reading import content_of, read_cell_outputs, to_notebook
from ipy_consolelog._store.runs.records import Record

sys.modules.setdefault(SLOW_IMPORT, None)
nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

TEXTS = st.sampled_from(["a", "b\n", "c\nd", "\r10%", "é\n\n", "x" * 5000])
DISPLAYS = st.sampled_from(["one", "two"])
STEPS = st.one_of(
    st.tuples(st.just("stream"), st.sampled_from(["stdout", "stderr"]), TEXTS),
    st.tuples(st.sampled_from(["display_data", "execute_result"]), st.none() | DISPLAYS, TEXTS),
    st.tuples(st.just("display_data"), DISPLAYS, TEXTS),
    st.tuples(st.just("update_display_data"), DISPLAYS, TEXTS),
    st.tuples(st.just("clear_output"), st.booleans()),
    st.tuples(st.sampled_from(["error", "enter", "leave"])),
    st.tuples(st.just("flush"), st.sampled_from([1, 200, 10**6])),
)
SESSIONS = st.lists(st.lists(STEPS, min_size=6, max_size=20), min_size=1, max_size=3)


class Both:
    """Gives each message to nbclient, and to a recorder with no process or thread of its own."""

    def __init__(self):
        self.record = Record("abc")
        shutil.rmtree(paths.outputs_folder("abc"), ignore_errors=True)
        self.recorder = Executions(
            SimpleNamespace(record=self.record, options=LogOptions(), masker=Masker())
        )
        self.session = SimpleNamespace(send=lambda *_: None, recv=None)
        kernel = SimpleNamespace(session=self.session, language_info={})
        KernelTap(ExitStack(), kernel, self, ConsoleLog())
        self.client = nbclient.NotebookClient(nbformat.v4.new_notebook(), record_timing=False)
        self.client.reset_execution_trackers()
        ignore = SimpleNamespace(msg=lambda *_, **__: None, send=lambda _: None)
        self.client.kc = SimpleNamespace(session=ignore, shell_channel=ignore)
        self.cells = self.client.nb.cells
        self.serials = itertools.count()
        self.pages = {}
        self.saved = []

    def event(self, event):
        if isinstance(event, events.OutputEvent):
            self.recorder.apply(event, time.time())

    def text(self, *_):
        pass

    def send(self, kind, **content):
        header = {"msg_id": f"request-{len(self.cells)}"}
        parent = {"header": header, "content": {"code": "pass"}}
        self.session.send(None, kind, content, parent)
        if kind != "execute_reply":
            message = {"header": {"msg_type": kind}, "msg_type": kind, "parent_header": header}
            message["content"] = copy.deepcopy(content)
            self.client.process_message(message, self.cells[-1], len(self.cells) - 1)

    def run(self, steps):
        self.cells.append(nbformat.v4.new_code_cell())
        self.client.clear_before_next_output = False  # As its `execute_cell` does.
        count, areas = len(self.cells), []
        self.send("execute_input", execution_count=count)
        for kind, *values in [*steps, *[("leave",)] * len(steps)]:
            match kind, *values:
                case "stream", name, text:
                    self.send(kind, name=name, text=text)
                case _, display, text:
                    serial = next(self.serials)
                    content = {
                        "data": {"text/plain": f"{serial} {text}"},
                        "metadata": {"n": serial},
                    }
                    content |= {"execution_count": count} if kind == "execute_result" else {}
                    self.send(kind, **content, transient={"display_id": display})
                case "clear_output", wait:
                    self.send(kind, wait=wait)
                case ("error",):
                    self.send(kind, ename="E", evalue="v", traceback=["a", "b"])
                case ("enter",):
                    areas.append(self.open_area())
                    self.set_area(areas[-1], f"request-{count}")
                case ("leave",) if areas:
                    self.set_area(areas.pop(), "")
                case "flush", budget:
                    self.flush(budget)
        self.send("execute_reply", status="ok")

    def open_area(self):
        area = f"area-{next(self.serials)}"
        state = {"_model_module": "@jupyter-widgets/output", "_model_name": "OutputModel"}
        data = {"state": state | {"outputs": []}}
        self.send("comm_open", comm_id=area, target_name="jupyter.widget", data=data)
        return area

    def set_area(self, area, request):
        self.send("comm_msg", comm_id=area, data={"state": {"msg_id": request}})

    def flush(self, budget):
        """Write, read a piece of each execution, and note what a save would hold now."""
        self.recorder.write()
        self.saved += [(n, joined(cell.outputs)) for n, cell in enumerate(self.cells)]
        executions = open_index(self.record).executions
        pages = (self.pages.setdefault(each.number, Page()) for each in executions)
        return sum(page.read(each, budget) for page, each in zip(pages, executions, strict=True))


class Page:
    """Follows an execution in pieces."""

    def __init__(self):
        self.place = None
        self.shown = []

    def read(self, execution, budget):
        built, self.place, more = read_cell_outputs(execution, self.place, budget)
        if built.was_cleared:
            self.shown = []
        for display, output in self.shown:
            if display in built.updates:
                output |= content_of(execution, built.updates[display])
        self.shown += [(each.display, to_notebook(execution, each)) for each in built.outputs]
        return more


@settings(max_examples=120)
@given(SESSIONS)
@example([[("clear_output", True), ("clear_output", False), *[("error",)] * 2]])
def test_outputs_are_those_that_nbclient_keeps_whether_read_whole_or_in_pieces(session):
    both = Both()
    for steps in session:
        both.run(steps)
    while both.flush(300):
        pass
    executions = open_index(both.record).executions
    for cell, execution in zip(both.cells, executions, strict=True):
        kept = joined(cell.outputs)
        assert read_outputs(execution) == kept
        assert joined(output for _, output in both.pages[execution.number].shown) == kept
        assert Comparison(execution, cell.outputs, cell.execution_count).is_whole
    for index, outputs in both.saved:  # Whenever it was saved, the rest can be put back.
        assert Comparison(executions[index], outputs, None).is_part
