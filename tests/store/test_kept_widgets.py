"""The stored form of widgets: its size, its limits, and what damage does to it.

The messages are JSON, as a server reads them from iopub, so nothing here has a kernel's objects.
"""

import json
import os
import time
from types import SimpleNamespace

import pytest
from support.cli import cli_here
from support.handmade import HandMadeLog
from support.notebooks import shown

from ipy_consolelog._config.settings import ConsoleLog
from ipy_consolelog._journal.mask import Masker
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._notebooks.comparing import Comparison
from ipy_consolelog._notebooks.model import Overlap, WidgetForm
from ipy_consolelog._session import events
from ipy_consolelog._session.capture.kernel_messages.message_logger import MessageLogger
from ipy_consolelog._session.recorder.outputs import widget_states
from ipy_consolelog._session.recorder.outputs.executions import Executions
from ipy_consolelog._session.recorder.outputs.plotly_figures import apply_edit
from ipy_consolelog._store.files import folder_size
from ipy_consolelog._store.outputs import eviction, layout
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._store.outputs.widget_reading import open_models


class WidgetSession:
    """Gives messages to the code that a kernel and its recorder run, in one running cell."""

    def __init__(self, **options):
        self.log = HandMadeLog(runner="kernel", name="kernel")
        self.settings = ConsoleLog()
        options = LogOptions(**options)
        self.recorder = Executions(
            SimpleNamespace(record=self.log.record, options=options, masker=Masker())
        )
        self._logger = MessageLogger(SimpleNamespace(language_info={}), self, self.settings)
        self.start("first")

    def event(self, event):
        if isinstance(event, events.OutputEvent):
            self.recorder.apply(event, time.time())

    def text(self, *_):
        pass

    def start(self, request):
        self._parent = {"header": {"msg_id": request}, "content": {"code": request}}
        self._parent["metadata"] = {"cellId": "cell"}
        self.send("execute_input", execution_count=1)

    def send(self, kind, **content):
        self._logger.on_send(kind, json.loads(json.dumps(content)), self._parent)

    def open(self, widget, name, *children, **state):
        state |= {"_model_name": f"{name}Model", "_model_module": "@jupyter-widgets/controls"}
        state |= {"children": [f"IPY_MODEL_{each}" for each in children]} if children else {}
        self.send("comm_open", comm_id=widget, target_name="jupyter.widget", data={"state": state})

    def update(self, widget, **state):
        self.send("comm_msg", comm_id=widget, data={"method": "update", "state": state})

    def display(self, widget):
        data = {layout.WIDGET_VIEW: {"model_id": widget}, "text/plain": widget}
        self.send("display_data", data=data, metadata={})

    def capture(self, widget, text):
        self.update(widget, msg_id=self._parent["header"]["msg_id"])
        self.send("stream", name="stdout", text=text)
        self.update(widget, msg_id="")

    def compare(self, in_cell=(), form=WidgetForm.STATIC):
        self.recorder.write()
        return Comparison(open_index(self.log.record).executions[0], list(in_cell), 1, form)

    def texts(self):
        return [each.get("text") or each["data"]["text/plain"] for each in self.compare().merged()]


@pytest.fixture
def folder(state_home):
    return state_home / "outputs" / "abc"


def test_a_models_history_is_not_kept_and_a_large_value_is_kept_once(folder):
    session = WidgetSession()
    for n in range(10):
        session.open(f"figure{n}", "Any", _esm="script" * 50_000)
    session.open("label", "Label", value="")
    session.display("label")
    for n in range(300):
        session.update("label", value=f"{n} " * (700, 3000)[n % 7 == 0])
        assert session.texts() == [f"{n} " * (700, 3000)[n % 7 == 0]]
    assert folder_size(folder) < 300_000 + 300_000


def test_what_closed_widgets_leave_behind_is_forgotten_unless_it_is_in_use(folder):
    session = WidgetSession()
    session.open("shared", "Label", value="shared")
    session.open("kept", "VBox", "shared")
    for n in range(1000):
        session.open(f"part{n}", "Label", value="x")
        session.open(f"box{n}", "VBox", f"part{n}", "shared")
        session.send("comm_close", comm_id=f"box{n}")
        if n % 100 == 0:
            session.recorder.write()
    session.display("kept")
    assert session.texts() == ["shared"]
    with open_models("abc") as models:
        assert sum("state" in each for each in models.all()) < 300


def test_widgets_stay_within_the_sessions_cap_and_say_what_was_dropped(folder):
    session = WidgetSession(max_output_bytes=400_000)
    session.open("small", "Label", value="small")
    session.open("log", "Output")
    session.display("small")
    session.display("log")
    for n in range(300):
        session.open(f"unseen{n}", "Label", value=f"{n}" * 1000)
        session.capture("log", f"line {n}\n" * 500)
        session.recorder.write()
        assert folder_size(folder) <= 400_000
    small, start, gap, end = session.texts()
    assert (small, start[:7], end[-9:]) == ("small", "line 0\n", "line 299\n")
    assert "max_output_bytes" in gap
    session.update("small", value="x" * 200_000)
    assert session.texts()[0] == "[This widget was not kept, to stay within max_output_bytes.]\n"


def test_a_widget_that_changes_with_record_outputs_off_is_not_shown_stale():
    session = WidgetSession()
    session.open("label", "Label", value="old")
    session.display("label")
    session.settings.record_outputs = False
    session.update("label", value="new")
    assert "not kept" in session.texts()[0]


@pytest.mark.parametrize("damage", ["deleted", "halved", "zeroed"])
@pytest.mark.parametrize("file", ["widgets/*.jsonl", "widgets/*.bundle", "widget-*/1.jsonl"])
def test_damage_to_a_widgets_files_is_reported(folder, file, damage):
    session = WidgetSession()
    session.open("html", "HTML", value="x" * 9000)
    session.open("log", "Output")
    session.open("box", "VBox", "html", "log")
    session.display("box")
    session.capture("log", "captured\n")
    session.recorder.write()
    (path,) = folder.glob(file)
    data = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        path.write_bytes(data[: len(data) // 2] if damage == "halved" else bytes(len(data)))
    done = cli_here("export", "abc")
    assert "damaged" in done.stderr
    assert "damaged" in shown(done.stdout.strip())[0]
    assert session.compare(form=WidgetForm.LIVE).kept.is_damaged == (file == "widgets/*.jsonl")


def test_a_cell_is_known_in_either_form_and_at_any_moment_that_we_wrote():
    session = WidgetSession()
    session.open("log", "Output")
    session.open("bar", "IntProgress", value=1, min=0, max=4)
    session.display("log")
    session.display("bar")
    session.capture("log", "one\n")
    static, live = (session.compare(form=form).merged() for form in reversed(WidgetForm))
    assert [layout.widget_in(each) for each in live] == ["log", "bar"]

    def overlaps(in_cell):
        return [session.compare(in_cell, form).overlap(()) for form in WidgetForm]

    assert overlaps(live) == [Overlap.WHOLE, Overlap.WHOLE_BUT_LIVE]
    assert overlaps(static) == [Overlap.WHOLE_BUT_STATIC, Overlap.WHOLE]
    session.update("log", outputs=[{"output_type": "stream", "name": "stdout", "text": "x\n"}])
    session.update("log", outputs=[{"output_type": "stream", "name": "stdout", "text": "two\n"}])
    session.update("bar", value=2)
    assert overlaps(static) == [Overlap.RECOVERABLE] * 2
    assert overlaps([static[0] | {"text": "the user's own\n"}]) == [Overlap.OTHER] * 2


@pytest.mark.parametrize("state", ["running", "ended"])
def test_a_bar_that_is_green_before_its_end_is_not_frozen(state):
    session = WidgetSession()
    session.open("bar", "IntProgress", value=0, min=0, max=2, bar_style="success")
    session.display("bar")
    session.update("bar", value=1)
    if state == "ended":
        session.update("bar", bar_style="danger")
    session.update("bar", value=2, description="done")
    if state == "ended":
        session.send("execute_reply", status="ok")
    assert session.texts() == ["done|██████████|"]


def test_finished_bars_give_way_before_a_plot_does(monkeypatch):
    monkeypatch.setattr(widget_states, "_MAX_MODELS", 20)
    session = WidgetSession()
    session.open("plot", "Output")
    session.display("plot")
    for n in range(50):
        session.open(f"bar{n}", "IntProgress", value=1, min=0, max=1)
        session.display(f"bar{n}")
        session.recorder.write()
    session.capture("plot", "last epoch\n")
    assert session.texts() == ["last epoch\n"] + ["|██████████|"] * 50


def show_frame(session, n):
    session.send("clear_output", wait=True)
    session.send("display_data", data={"text/plain": f"frame {n}", "image/png": f"{n}" * 5000})


def test_a_frame_that_we_wrote_is_known_after_any_number_of_later_ones():
    session = WidgetSession(max_output_bytes=64_000)  # The recorder notes only 40 frames.
    for n in range(100):
        show_frame(session, n)
    written = session.compare().merged()
    show_frame(session, 100)
    assert session.compare(written).overlap(()) is Overlap.RECOVERABLE


def test_a_redraw_between_planning_and_writing_is_not_taken_for_damage():
    session = WidgetSession()
    show_frame(session, 1)
    planned = session.compare()
    show_frame(session, 2)
    session.recorder.write()
    assert [each["data"]["text/plain"] for each in planned.merged()] == ["frame 2"]
    assert not planned.kept.is_damaged


def test_widgets_are_evicted_with_the_last_execution_that_shows_one(folder):
    session = WidgetSession()
    session.open("log", "Output")
    session.display("log")
    session.capture("log", "captured\n")
    session.start("again")
    session.recorder.write()
    session.log.finish()
    eviction.evict(["abc"], 1)
    assert sorted(os.listdir(folder)) == ["index.jsonl", "manifest"]


A, B, C = ({"name": name} for name in "abc")
EDITS = [
    ("addTraces", {"trace_data": [{}]}, [A, B, C, {}], {}),
    ("deleteTraces", {"delete_inds": [0, 2]}, [B], {}),
    ("moveTraces", {"current_trace_inds": [0, 1, 2], "new_trace_inds": [2, 0, 1]}, [B, C, A], {}),
    (
        "restyle",
        {"restyle_data": {"y": [[1], "_undefined_"], "name": None}, "restyle_traces": [0, 2]},
        [{"y": [1]}, B, {}],
        {},
    ),
    ("relayout", {"relayout_data": {"a[1].b.c": 1}}, [A, B, C], {"a": [{}, {"b": {"c": 1}}]}),
    (
        "update",
        {"style_data": {"line.width": 2}, "style_traces": [1], "layout_data": {"width": 3}},
        [A, B | {"line": {"width": 2}}, C],
        {"width": 3},
    ),
    (
        "animate",
        {"style_data": [{"y": [1, 2]}], "style_traces": [2], "layout_data": {}},
        [A, B, C | {"y": [1, 2]}],
        {},
    ),
]


@pytest.mark.parametrize(("kind", "edit", "traces", "figure_layout"), EDITS)
def test_plotlys_edits_are_folded_into_its_figure(kind, edit, traces, figure_layout):
    figure = [dict(A), dict(B), dict(C)], {}
    apply_edit(*figure, f"_py2js_{kind}", edit)
    assert figure == (traces, figure_layout)
