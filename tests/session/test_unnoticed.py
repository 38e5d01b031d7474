"""A program's children, signals, pickles and interrupts behave as they do without us."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import child_env, wait_until
from support.hosts import OFF, ON, plain, run_script
from support.kernel import Kernel
from support.logs import log_files, markers, records, texts, wait_for_line
from support.terminal import Terminal

REAPER = """
import ctypes, os, signal, sys
import ipy_consolelog as cl
if os.getpid() != 1:
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
signal.signal(signal.SIGALRM, lambda *_: sys.exit("it hung")); signal.alarm(60)
with cl.capture(directory="earlier"):
    pass
log = cl.start()
job = cl.submit(["sleep", "1000"])
waits = {
    "wait": lambda: os.wait()[1] >> 8,
    "waitpid": lambda: os.waitpid(-1, 0)[1] >> 8,
    "wait3": lambda: os.wait3(options=0)[1] >> 8,
    "wait4": lambda: os.wait4(-1, 0)[1] >> 8,
    "waitid": lambda: os.waitid(os.P_ALL, 0, os.WEXITED).si_status,
    "polling": lambda: os.waitpid(-1, os.WNOHANG)[1] >> 8,
}
for name, wait in waits.items():
    os.posix_spawn("/bin/sh", ["sh", "-c", "(sleep 0.05; exit 4) & exit 3"], os.environ)
    codes = []
    try:
        while True:
            if (code := wait()) or name != "polling":
                codes.append(code)
    except ChildProcessError:
        print(name, sorted(codes))
cl.stop()
"""


@pytest.mark.parametrize(
    "prefix", ["", "unshare --user --map-root-user --pid --fork"], ids=["subreaper", "pid-1"]
)
def test_a_program_that_adopts_orphans_finds_only_its_own(prefix):
    Path("reaper.py").write_text(REAPER)
    command = [*prefix.split(), sys.executable, "reaper.py"]
    result = subprocess.run(command, env=child_env(), capture_output=True, text=True)
    names = ("wait", "waitpid", "wait3", "wait4", "waitid", "polling")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == texts() == [f"{name} [3, 4]" for name in names]


def test_a_subreapers_c_code_finds_no_child_of_ours():
    result = run_script("""
        import ctypes, ipy_consolelog, os
        libc, flag = ctypes.CDLL(None), ctypes.c_int()
        libc.prctl(36, 1, 0, 0, 0)
        ipy_consolelog.start()
        libc.prctl(37, ctypes.byref(flag))
        print(libc.waitpid(-1, None, os.WNOHANG), flag.value)
    """)
    assert result.stdout == "-1 1\n"


@pytest.mark.parametrize(
    ("early", "capture_fd"), [("", "true"), ("import cloudpickle", "false")], ids=["late", "early"]
)
def test_the_streams_are_pickled_or_refused_as_without_us(early, capture_fd):
    code = f"""
        import copy, pickle, subprocess, sys
        {early}
        saved = sys.stderr
        import ipy_consolelog.auto, cloudpickle
        tasks = [
            lambda f=sys.stdout: print("default", file=f),
            lambda f=saved: print("saved", file=f),
            lambda f=sys.__stdout__: print("original", file=f),
            lambda write=sys.stdout.write, flush=sys.stdout.flush: (write("methods\\n"), flush()),
        ]
        sent = cloudpickle.dumps(tasks)
        for task in pickle.loads(sent):
            task()
        worker = "import pickle, sys; [task() for task in pickle.load(sys.stdin.buffer)]"
        subprocess.run([sys.executable, "-c", worker], input=sent)
        for attempt in (pickle.dumps, copy.copy, copy.deepcopy):
            for stream in (sys.stdout, sys.stdout.buffer):
                try:
                    attempt(stream)
                except TypeError as error:
                    print(error)
        kept = sys.stdout
        ipy_consolelog.stop()
        print("retired", file=pickle.loads(cloudpickle.dumps(kept)))
    """
    off, on = (
        run_script(code, auto=False, IPY_CONSOLELOG_CAPTURE_FD=capture_fd, **switch)
        for switch in (OFF, ON)
    )
    assert (on.stdout, on.stderr) == (off.stdout, off.stderr)
    assert (on.stdout.count("methods"), on.stderr) == (2, "saved\nsaved\n")
    assert "default" in texts()


@pytest.mark.parametrize("steps", ["start(); install(); stop()", "install(); start(); stop()"])
def test_a_sigurg_handler_from_c_outlasts_recordings(steps):
    code = f"""
        import ctypes, signal
        from ipy_consolelog import start, stop
        libc = ctypes.CDLL(None)
        install = lambda: libc.signal(signal.SIGURG, libc._exit)
        {steps}; start(); stop()
        signal.raise_signal(signal.SIGURG)
    """
    assert run_script(code).returncode == signal.SIGURG


def test_running_auto_as_a_module_says_what_to_use():
    command = [sys.executable, "-m", "ipy_consolelog.auto", "train.py"]
    result = subprocess.run(command, env=child_env(**ON), capture_output=True, text=True)
    assert (result.returncode, log_files()) == (1, [])
    assert "make `import ipy_consolelog.auto` its first import" in result.stderr


def interrupt_a_flood(interrupt):
    """On a slow terminal. Gives the lines shown and logged, and the bytes shown afterwards."""
    Path("loop.py").write_text("import ipy_consolelog.auto\nfor n in range(10**9): print(n, 'x')")
    with Terminal(sys.executable, "loop.py", emulate=False, **ON) as terminal:
        terminal.read_slowly(12_000)
        before = len(terminal.output)
        interrupt(terminal)
        terminal.read_slowly(10_000)
        assert terminal.finish() == -signal.SIGINT
    assert plain(terminal.output[-100:].decode()).endswith("KeyboardInterrupt\n")
    shown, logged = (
        [int(n) for n in re.findall(r"(?m)^(\d+) x", text)]
        for text in (terminal.output.decode(), "\n".join(texts()))
    )
    assert logged == list(range(len(logged)))
    return shown, logged, terminal.output[before:]


def test_ctrl_c_on_a_slow_terminal_leaves_little_to_show():
    *_, afterwards = interrupt_a_flood(lambda terminal: terminal.send("\x03"))
    assert b"^C" in afterwards
    assert len(afterwards) < 40_000  # Far less, unless a busy machine has blurred the evidence.


def test_a_signal_that_did_not_come_from_the_terminal_discards_nothing():
    shown, logged, _ = interrupt_a_flood(lambda terminal: os.kill(terminal.pid, signal.SIGINT))
    assert shown == logged


def outcomes(kernel, *cells):
    """Queue cells as Run All does, and give each one's reply."""
    requests = [kernel.client.execute(code) for code in cells]
    return lambda: [_outcome(kernel, request) for request in requests]


def _outcome(kernel, request):
    assert "Error in callback" not in kernel.collect(request).text
    while (reply := kernel.client.get_shell_msg(timeout=60))["parent_header"]["msg_id"] != request:
        pass
    return reply["content"].get("ename") or reply["content"]["status"]


LANDING = """
import signal, sys
def land_in(name, nth):
    calls = iter(range(1, 99))
    def watch(frame, event, _):
        caller = frame.f_back
        while caller and caller.f_code.co_name != name:
            caller = caller.f_back
        is_sending = frame.f_code.co_name == "try_write" and event in ("call", "return")
        if caller and is_sending and next(calls) == nth:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)
    sys.setprofile(watch)
"""


def test_an_interrupt_that_lands_in_a_cell_hook_interrupts_the_cell_and_its_queue():
    with Kernel(**ON) as kernel:
        kernel.run(LANDING)
        for nth in (1, 2):  # Just before the recorder has been told, and just after.
            for code in ("print('ran')", "# Nothing to run"):
                kernel.run(f"land_in('_pre_run', {nth})")
                replies = outcomes(kernel, code, "print('queued')")
                assert replies() == ["KeyboardInterrupt", "aborted"]
            replies = outcomes(kernel, f"land_in('_post_run', {nth})", "print('queued')")
            assert replies() == ["KeyboardInterrupt", "aborted"]

        # The hook waits for a frozen recorder, so a real interrupt is sure to find it.
        recorder = psutil.Process(records()[0]["recorder_pid"])
        freeze = f"import os; os.kill({recorder.pid}, signal.SIGSTOP); open('ran', 'w').close()"
        replies = outcomes(kernel, freeze, "print('queued')")
        wait_until(Path("ran").exists)
        kernel.manager.interrupt_kernel()
        assert replies() == ["KeyboardInterrupt", "aborted"]
        recorder.resume()

        kernel.run("print('next')")
        wait_for_line("next")
    assert texts("out") == ["next"]
    states = {}
    for text in markers("cell"):
        _, n, state, *_ = text.split()
        states.setdefault(int(n.removeprefix("n=")), []).append(state.removeprefix("state="))
    assert list(states) == [*range(1, 14)]
    for n in (1, 2, 4, 7, 9, 13):
        assert states[n] == ["running", "ok"]
    for n in (3, 5, 6, 8, 10):
        assert states[n] == ["running", "interrupted"]
    # The recorder had been told that cell 11 was ok, and perhaps cell 12, before they were failed.
    assert states[11] == ["running", "ok", "interrupted"]
    assert states[12][-1] == "interrupted"
