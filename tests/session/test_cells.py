"""The pre- and post-run hooks, and what only a kernel sends."""

import re
from pathlib import Path

import ipykernel
import pytest
from support import WINDOWS, wait_until
from support.hosts import ON, in_hosts
from support.kernel import Kernel
from support.logs import entries, log_files, markers, records, texts, wait_for_line

in_shells = in_hosts("kernel", "ipython")


def outline():
    """The log after its `start` line, without what varies from run to run."""
    lines = (f"{each.kind} {each.text}" for each in entries()[1:] if each.kind != "exc")
    return [re.sub(r"(id|seconds)=\S+", r"\1=*", line) for line in lines]


@in_shells
def test_a_cell_logs_its_start_source_output_outcome_and_duration(host):
    host.run("print('a')\n1 + 1")
    host.run("1 / 0")
    host.run("1 +* 2")
    host.run("%%capture\nprint('hidden')")
    host.run("raise KeyboardInterrupt")
    assert outline() == [
        "log cell n=1 state=running id=*",
        "in print('a')",
        "in 1 + 1",
        "out a",
        "res 2",
        "log cell n=1 state=ok id=* seconds=*",
        "log cell n=2 state=running id=*",
        "in 1 / 0",
        "log cell n=2 state=error id=* seconds=* error=ZeroDivisionError",
        "log cell n=3 state=running id=*",
        "in 1 +* 2",
        "log cell n=3 state=error id=* seconds=* error=SyntaxError",
        "log cell n=4 state=running id=*",
        "in %%capture",
        "in print('hidden')",
        "log cell n=4 state=ok id=* seconds=*",
        "log cell n=5 state=running id=*",
        "in raise KeyboardInterrupt",
        "log cell n=5 state=interrupted id=* seconds=*",
    ]
    assert WINDOWS or log_files()[0].stat().st_mode & 0o777 == 0o600
    assert re.fullmatch(r"console_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\d{6}\.log", log_files()[0].name)


@in_shells
def test_a_cell_has_failed_even_if_its_magic_catches_the_exception(host):
    Path("bad.py").write_text("{}['key']")
    states = {
        "%%capture\n1 / 0": "error",
        "%%capture\npass": "ok",
        "%%time\n1 / 0": "error",
        "%run bad.py": "error",
        "%tb": "ok",
        "%%time\ntry: 1 / 0\nexcept Exception: get_ipython().showtraceback()": "ok",
        "%%capture\nraise KeyboardInterrupt": "interrupted",
    }
    for cell in states:
        host.run(cell)
    wait_until(lambda: len(markers("cell")) == 2 * len(states))
    ends = [text.split()[2].removeprefix("state=") for text in markers("cell")[1::2]]
    assert dict(zip(states, ends, strict=True)) == states


@in_shells
def test_the_duration_is_the_cells_own(host):
    host.run("import time; time.sleep(0.3)")
    wait_until(lambda: len(markers("cell")) == 2)
    assert float(markers("cell")[-1].split("seconds=")[1]) >= 0.3


@in_shells
def test_source_is_left_out_on_request(start_host):
    start_host(IPY_CONSOLELOG_RECORD_INPUT="no", **ON).run("print('shown')")
    assert texts("in") == []
    assert texts() == ["shown"]


def test_the_loading_cell_and_a_blank_cell_get_no_marker_and_output_stays_in_its_cell():
    with Kernel() as kernel:
        kernel.run("%env IPY_CONSOLELOG_TO_FILE=1")
        assert (
            kernel.run("%load_ext ipy_consolelog").text
            == f"Recording to {log_files()[0].resolve()}\n"
        )
        assert kernel.run(" ").text == ""
        assert markers("cell") == []
        assert kernel.run("print('second')").stdout == "second\n"


def test_descriptor_output_stays_inside_its_cell():
    with Kernel(**ON) as kernel:
        for n in range(60):
            kernel.run(f"_ = __import__('os').write(1, b'{n}\\n')")
        assert [each.kind for each in entries()[1:]] == ["log", "in", "out", "log"] * 60


def test_a_threads_unfinished_line_outlasts_the_cell():
    with Kernel(**ON) as kernel:
        kernel.run("""
import threading
begun, go_on = threading.Event(), threading.Event()
def write_slowly():
    print("one", end=" "); begun.set(); go_on.wait(); print("line")
thread = threading.Thread(target=write_slowly); thread.start(); _ = begun.wait()""")
        kernel.run("go_on.set(); thread.join()")
    assert texts() == ["one line"]


@pytest.mark.skipif(ipykernel.version_info < (7,), reason="ipykernel 6 has no subshells")
def test_cells_that_overlap_in_subshells_each_get_their_own_end():
    with Kernel(**ON) as kernel:
        client = kernel.client
        client.control_channel.send(client.session.msg("create_subshell_request", {}))
        subshell = client.get_control_msg(timeout=60)["content"]["subshell_id"]
        kernel.run("import threading; begun, go_on = threading.Event(), threading.Event()")
        first = kernel.send("print('first'); begun.wait()")
        wait_for_line("first")
        second = client.session.msg(
            "execute_request", {"code": "begun.set(); go_on.wait(); 1 / 0", "silent": False}
        )
        second["header"]["subshell_id"] = subshell
        client.shell_channel.send(second)
        kernel.collect(first)
        wait_until(lambda: len(markers("cell")) == 5)
        kernel.send("go_on.set()")
        wait_until(lambda: len(markers("cell")) == 8)
    ends = {text.split()[1]: text.split()[2] for text in markers("cell")}
    assert ends == {"n=1": "state=ok", "n=2": "state=ok", "n=3": "state=error", "n=4": "state=ok"}


def test_displays_are_logged_as_their_text():
    with Kernel(**ON) as kernel:
        kernel.run("""
from IPython.display import HTML, Markdown
display(HTML("<style>b {}</style><b>Loss</b> &lt; 1<table><tr><td>a</td><td>b</td></tr></table>"))
display(Markdown("**bold**"))
display({"image/png": "aGk="}, raw=True)""")
        kernel.run("len?")
        kernel.run("len?")
        kernel.run("pass")
        wait_until(lambda: len(markers("cell")) == 8)
    # The reply that carries the help comes after the cell's end, but the help belongs to the cell.
    lines = [each.split(" id=")[0] for each in outline() if each.startswith(("log c", "res Sig"))]
    assert lines[2:8] == [
        *("log cell n=2 state=running", "res Signature: len(obj, /)", "log cell n=2 state=ok"),
        *("log cell n=3 state=running", "res Signature: len(obj, /)", "log cell n=3 state=ok"),
    ]
    assert texts("res")[:4] == ["Loss < 1", "a  b", "**bold**", "<image/png>"]


def test_a_front_ends_stale_widget_messages_leave_nothing_in_the_log():
    with Kernel(**ON) as kernel:
        stale = {"comm_id": "a" * 32, "target_name": "jupyter.widget.control", "data": {}}
        for message_type in ("comm_msg", "comm_open"):
            kernel.client.shell_channel.send(kernel.client.session.msg(message_type, stale))
        kernel.run("print('mine')")
    assert texts() == ["mine"]


def test_an_input_prompt_is_logged_and_the_answer_is_not():
    with Kernel(**ON) as kernel:
        request = kernel.send("import getpass; word = getpass.getpass('Word: ')")
        kernel.client.get_stdin_msg(timeout=60)
        kernel.client.input("swordfish")
        kernel.collect(request)
        assert kernel.run("print(len(word))").stdout == "9\n"
    assert texts() == ["Word: ", "9"]


def test_a_kernel_that_echoes_to_its_terminal_still_does():
    with (
        open("server.out", "wb") as server,
        Kernel("--IPKernelApp.quiet=False", server_output=server, **ON) as kernel,
    ):
        kernel.run("print('echoed', flush=True)")
        wait_until(lambda: "echoed" in Path("server.out").read_text())
    assert texts() == ["echoed"]


def test_the_record_names_the_notebook_the_kernel_and_the_running_cell():
    with Kernel(JPY_SESSION_NAME="my run.ipynb", **ON) as kernel:
        kernel.send("print('busy'); import time; time.sleep(100)")
        wait_for_line("busy")
        record = wait_until(lambda: [each for each in records() if each["cell"]])[0]
    assert (record["name"], record["kernel_id"]) == ("my run.ipynb", kernel.id)
    assert (record["status"], record["cell"]["n"], record["pid"]) == ("RUNNING", 1, kernel.pid)
    assert 'notebook="my run.ipynb"' in markers("start")[0]


@in_hosts("kernel", "script-pipe")
def test_secrets_are_masked_whether_printed_typed_or_set_later(start_host):
    host = start_host(HF_TOKEN="from-the-start", **ON)
    host.run("import os; print(os.environ['HF_TOKEN'], 'from-the-start')")
    host.run("os.environ['DB_PASSWORD'] = 'typed-in-a-cell'; print(os.environ['DB_PASSWORD'])")
    host.run("print('ghp_' + 'a1' * 18, flush=True)")
    host.wait_for("from-the-start from-the-start\n")
    wait_until(lambda: len(texts()) == 3)
    assert texts() == ["*** ***", "***", "***"]
    assert not re.search("from-the-start|typed-in-a-cell", log_files()[0].read_text())
