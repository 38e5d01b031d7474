"""What is typed at a debugger or an embedded shell, and what Ctrl-C leaves behind."""

import re
import sys
from pathlib import Path

import pytest
from support import wait_until
from support.hosts import ON, IPythonHost
from support.kernel import Kernel
from support.logs import entries, log_files, records, texts, wait_for_line, wait_for_marker
from support.terminal import Terminal


def answer(kernel, code, *answers):
    request = kernel.send(code)
    for each in answers:
        kernel.client.get_stdin_msg(timeout=60)
        kernel.manager.interrupt_kernel() if each is None else kernel.client.input(each)
    kernel.collect(request)


def test_a_kernel_logs_answers_with_their_prompts_but_no_secret():
    with Kernel(**ON) as kernel:
        kernel.run("x = 6 * 7; 1 / 0", may_fail=True)
        answer(kernel, "%debug", "p x", "password = 'swordfish'", "q")
        answer(kernel, "print(len(input('Name? ')), len(input('API key: ')))", "Ada", "swordfish")
        kernel.run("%config ConsoleLog.record_input = False")
        answer(kernel, "%debug", "p x + 1", "q")
        answer(kernel, "input('Interrupted? ')", None)
    assert [line for line in texts("out") if re.match(r"ipdb|\d|\w+( key)?[?:]", line)] == [
        *("ipdb> p x", "42", "ipdb> password = '***'", "ipdb> q"),
        *("Name? Ada", "API key: ", "3 9"),
        *("ipdb> ", "43", "ipdb> ", "Interrupted? "),
    ]
    assert texts()[-1].startswith("KeyboardInterrupt")
    assert "swordfish" not in log_files()[0].read_text()


EMBEDDING = """import ipy_consolelog.auto, IPython
from IPython.terminal.debugger import set_trace
x = 21
for _ in range(2):
    IPython.embed(display_banner=False, confirm_exit=False)
    print("script")
set_trace()
raise ValueError("last")
"""


@pytest.mark.slow
def test_shells_and_debuggers_within_a_script_are_logged_as_in_terminal_ipython():
    def type_at(prompt, keys):
        terminal.wait_for(prompt + r"\Z")
        terminal.until(lambda: not terminal.child.getecho())
        terminal.send(keys)

    Path("embedding.py").write_text(EMBEDDING)
    with Terminal(sys.executable, "embedding.py", **ON) as terminal:
        type_at(r"In \[1\]:", "half typed\x15x * 2\r")
        type_at(r"In \[2\]:", "\x04")
        type_at(r"script\n+In \[1\]:", "print('again')\r")
        type_at(r"again\n+In \[2\]:", "\x04")
        type_at("ipdb>", "half typed\x15p x\r")
        type_at(r"21\n+ipdb>", "c\r")
        assert terminal.finish() == 1
    wait_for_marker("end")
    lines = [f"{each.kind} {each.text.split(' id=')[0]}" for each in entries()[1:]]
    assert lines[:4] == [
        "log cell n=1 state=running",
        "in x * 2",
        "res 42",
        "log cell n=1 state=ok",
    ]
    assert [line for line in lines[4:] if line != "out "][:6] == [
        "out script",
        *("log cell n=1 state=running", "in print('again')", "out again", "log cell n=1 state=ok"),
        "out script",
    ]
    assert [line for line in lines if "ipdb>" in line] == ["out ipdb> p x", "out ipdb> c"]
    assert wait_until(lambda: records()[0]["error"]) == "ValueError: last"
    assert not re.search(r"half|In \[|Out\[", "\n".join(lines))


# The worst moment for the second Ctrl-C: as the recorder is told that a traceback begins.
INTERRUPTED_TRACEBACK = """
def interrupt(frame, event, _):
    if event == "return" and frame.f_code.co_name == "barrier":
        raise KeyboardInterrupt
sys.setprofile(interrupt); 1 / 0
"""


@pytest.mark.slow
def test_kinds_recover_from_ctrl_c_twice_on_a_slow_terminal():
    with IPythonHost(**ON) as host:
        host.send("import sys\nwhile True: print('x' * 70)")
        host.terminal.read_slowly(12_000)
        for _ in range(2):
            host.terminal.send("\x03")
            host.terminal.read_slowly(1200)
        host.wait_for("In [2]:")
        host.run(INTERRUPTED_TRACEBACK)
        host.run("print('on stdout'); print('on stderr', file=sys.stderr); 6 * 7")
        wait_for_line("42")
    last = [(each.kind, each.text) for each in entries() if each.kind != "log"][-3:]
    assert last == [("out", "on stdout"), ("err", "on stderr"), ("res", "42")]
