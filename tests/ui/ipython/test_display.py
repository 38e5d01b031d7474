"""What a kernel sends when a job, a log or a widget is displayed."""

import subprocess
import sys

import pytest
from support import child_env
from support.handmade import HandMadeLog
from support.jupyter import CHECKOUT

import ipy_consolelog as cl
from ipy_consolelog._ui.ipython.display import MIME_TYPE
from ipy_consolelog._ui.ipython.feed import EARLY_REPEATED_LINES

WIDGET = "application/vnd.jupyter.widget-view+json"
MARKUP = "<script>alert(1)</script>"

WAIT_FOR_PUMP = """
import threading
for thread in threading.enumerate():
    if thread.name == "consolelog-widgets":
        thread.join()
"""


def shown(outputs):
    (result,) = outputs.of_type("execute_result")
    return result["data"]


def pushed_pages(outputs):
    states = (each["data"].get("state", {}) for each in outputs.of_type("comm_msg"))
    return [state["_page"] for state in states if "_page" in state]


def test_one_output_carries_every_view_and_useful_fallbacks(kernel):
    HandMadeLog(type="job", name=MARKUP).write(f"loss 0.1 {MARKUP}")
    data = shown(kernel.run("cl.open_log('abc')"))

    assert set(data) == {MIME_TYPE, WIDGET, "text/html", "text/plain"}
    assert data[MIME_TYPE]["id"] == "abc"
    for fallback in (data["text/html"], data["text/plain"]):
        assert "RUNNING when displayed" in fallback
        assert "loss 0.1" in fallback
        assert "jupyter consolelog logs -f abc" in fallback
    assert 'href="/user/a/consolelog?log=abc"' in data["text/html"]
    assert "<script" not in data["text/html"]


def test_a_log_that_cannot_be_read_displays_as_the_reason(kernel):
    HandMadeLog().path.mkdir()
    assert "not a regular file" in shown(kernel.run("cl.open_log('abc')"))["text/plain"]


def test_a_log_that_has_gone_displays_as_that_and_prints_nothing_beside(kernel):
    job = cl.submit("echo printed")
    job.wait()
    job.log.path.unlink()
    outputs = kernel.run(f"cl.open_log({job.id!r})")
    assert "This log is incomplete. The log is no longer at" in shown(outputs)["text/html"]
    assert outputs.stderr == ""


def test_the_manuals_example_runs(kernel):
    example = (CHECKOUT / "docs/viewer.md").read_text().split("```python")[1].split("```")[0]
    assert shown(kernel.run(example))["text/plain"].count("LogWidget(") == 2


def test_displaying_a_live_log_again_adds_no_second_feed(kernel):
    HandMadeLog()
    first, second = (shown(kernel.run("cl.open_log('abc')"))[WIDGET] for _ in range(2))
    assert first == second


def test_a_log_displays_where_the_extension_is_not_loaded():
    HandMadeLog()
    code = "import ipy_consolelog as cl; print(cl.open_log('abc')._repr_mimebundle_())"
    assert "Session abc: RUNNING" in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )


def test_terminal_ipython_gets_plain_text_and_imports_no_widgets():
    HandMadeLog()
    code = (
        "import sys, ipy_consolelog as cl; display(cl.open_log('abc'));"
        "print({'ipywidgets', 'anywidget'} & set(sys.modules))"
    )
    command = [sys.executable, "-m", "IPython", "-c", code]
    output = subprocess.run(command, env=child_env(), capture_output=True, text=True).stdout
    assert "Session abc: RUNNING" in output
    assert output.endswith("set()\n")


def test_ten_thousand_lines_reach_a_widget_at_a_constant_cost_while_another_cell_runs(kernel):
    made = HandMadeLog(type="job")
    kernel.run("cl.LogWidget('abc')")
    busy = kernel.send(f"{WAIT_FOR_PUMP}print('mine')")

    def last_pushed():
        return [page["lines"][-1]["text"] for page in pushed_pages(kernel.everything)][-1:]

    for start in range(0, 10_000, 500):
        made.write("\n".join(f"line {number}" for number in range(start, start + 500)))
        while last_pushed() != [f"line {start + 499}"]:
            kernel._receive()
    made.finish()

    assert kernel.collect(busy).text == "mine\n"
    pages = pushed_pages(kernel.everything)
    assert max(len(page["lines"]) for page in pages) <= 500 + EARLY_REPEATED_LINES
    assert len(pages) <= 2 * 20 + 1
    seen = {line["text"] for page in pages for line in page["lines"] if line["kind"] == "out"}
    assert seen == {f"line {number}" for number in range(10_000)}


def test_a_closed_widget_leaves_no_thread(kernel):
    HandMadeLog(type="job")
    kernel.run("widget = cl.LogWidget('abc')")
    names = "import threading; print([each.name for each in threading.enumerate()])"
    assert "consolelog-widgets" in kernel.run(names).stdout
    kernel.run(f"widget.close()\n{WAIT_FOR_PUMP}")
    assert "consolelog-widgets" not in kernel.run(names).stdout


def test_a_stop_that_waited_behind_a_cell_is_refused(kernel):
    """The kernel was idle when it gave the ticket, and a cell of 3 s got in before the stop."""
    job = cl.submit([sys.executable, "-c", "import time; time.sleep(600)"])
    comm_id = shown(kernel.run(f"cl.LogWidget({job.id!r})"))[WIDGET]["model_id"]

    def ask(operation, **arguments):
        content = {"id": "1", "op": operation, "arguments": arguments}
        data = {"method": "custom", "content": content}
        message = kernel.client.session.msg("comm_msg", {"comm_id": comm_id, "data": data})
        kernel.client.shell_channel.send(message)
        sent = kernel.collect(message["header"]["msg_id"]).of_type("comm_msg")
        return next(each["data"]["content"] for each in sent if "content" in each["data"])

    ticket = ask("ticket")["result"]
    assert "was not stopped" in ask("stop", ticket=ticket - 3.1)["error"]
    assert not job.log._record().finished


@pytest.mark.parametrize(("source", "words"), [("7", "Give a job"), ("'nosuchid'", "no log with")])
def test_a_widget_refuses_what_it_cannot_show(kernel, source, words):
    (error,) = kernel.run(f"cl.LogWidget({source})", may_fail=True).of_type("error")
    assert error["ename"] == "ConsoleLogError"
    assert words in error["evalue"]
