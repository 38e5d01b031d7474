"""How a session's end is reported, and that we change nothing about it."""

import contextlib
import os
import platform
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, processes_using, wait_until
from support.hosts import OFF, ON, in_hosts, run_script
from support.kernel import Kernel
from support.logs import markers, records, texts, wait_for_line, wait_for_marker
from support.terminal import Terminal

from ipy_consolelog._os import watch
from ipy_consolelog._os.system import IS_LINUX, PORTABLE_VARIABLE
from ipy_consolelog._session.recorder.ending import Evidence, conclude

DEATHS = {
    "segfault": ("ctypes.string_at(0)", "signal=SIGSEGV"),
    "abort": ("os.abort()", "signal=SIGABRT"),
    # The system gives these two to a process that is not the parent only from Linux 6.15.
    "kill": ("os.kill(os.getpid(), 9)", "signal=SIGKILL|cause unknown"),
    "os-exit": ("os._exit(3)", "exit_code=3|cause unknown"),
}


def finished_record():
    return wait_until(lambda: [each for each in records() if each["ended"]])[0]


@pytest.mark.parametrize(
    ("host_name", "death"),
    [
        *(("script-pipe", death) for death in DEATHS),
        *[
            ("kernel", "segfault"),
            ("kernel", "kill"),
            ("ipython", "abort"),
            ("script-pty", "os-exit"),
        ],
    ],
)
def test_a_death_leaves_the_last_words_and_a_report(host, host_name, death, state_home):
    statement, evidence = DEATHS[death]
    host.send(f"""
        import ctypes, os, resource, sys
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        def crash():
            {statement}
        os.write(2, b"from C\\n"); print("half a line", end="", flush=True); crash()
    """)
    died = wait_for_marker("died")
    assert re.search(evidence, died)
    assert ("memory_mb=" in died) is IS_LINUX
    assert "out of memory" not in died
    assert ("cell=1 cell_seconds=" in died) == (host_name in ("kernel", "ipython"))
    assert "half a line" in texts()
    assert "from C" in texts() or "terminal outside Linux" in markers("start")[0]
    if death in ("segfault", "abort"):
        assert [line for line in texts("exc") if line.endswith("in crash")]
        assert len(texts("exc")) < 10
    record = finished_record()
    assert (record["status"], record["death"]["reason"] in died) == ("FAILED", True)
    assert not markers("end")
    wait_until(lambda: not processes_using(state_home))


@in_hosts("kernel", "script-pty", "script-pipe")
def test_20_000_lines_already_shown_survive_kill_9(host):
    host.send("""
        import sys, time
        for n in range(20_000): print("line", n)
        sys.stdout.flush(); time.sleep(100)
    """)
    host.wait_for("line 19999\n")
    os.kill(host.pid, signal.SIGKILL)
    wait_for_marker("died")
    assert texts("out") == [f"line {n}" for n in range(20_000)]


@in_hosts("ipython", "script-pty")
@pytest.mark.parametrize("how", ["hang up", "kill the group"])
def test_all_that_was_shown_survives_the_loss_of_the_terminal(host, how, state_home):
    host.send("for n in range(10**9): print('line', n)")
    host.wait_for("line 3000\n")
    if how == "hang up":
        host.terminal.child.ptyproc.fileobj.close()
    else:
        os.killpg(host.pid, signal.SIGKILL)
        host.terminal.finish()  # The recorder stays until the terminal has taken the last words.
    wait_until(lambda: not processes_using(state_home))
    shown = re.findall(r"^(line \d+)\n", host.shown, re.MULTILINE)
    assert texts("out")[: len(shown)] == shown
    assert markers("died") or markers("end")


def test_a_clean_exit_is_an_end(host, state_home):
    host.run("print('bye')")
    host.exit()
    assert wait_for_marker("end").startswith("end status=SUCCEEDED")
    assert (finished_record()["death"], markers("died")) == (None, [])
    wait_until(lambda: not processes_using(state_home))


@in_hosts("kernel", "ipython")
def test_exit_in_a_cell_is_an_end(host):
    host.send("exit()")
    wait_for_marker("end")
    assert not markers("died")


def test_restarting_a_kernel_that_is_busy_in_c_is_an_end():
    with Kernel(**ON) as kernel:
        kernel.manager.shutdown_wait_time = 1
        kernel.send("""import ctypes, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("busy"); ctypes.CDLL(None).sleep(100)""")
        wait_for_line("busy")
        kernel.restart()
        wait_for_marker("end")
        assert "died" not in kernel.run("%consolelog").stdout
        assert not markers("died")


def test_after_a_forced_restart_the_magic_points_to_the_dead_kernels_log():
    with Kernel(**ON) as kernel:
        kernel.run("print('working')")
        kernel.restart(now=True)
        assert "may have been a forced restart" in wait_for_marker("died")
        path = finished_record()["path"]
        said = kernel.run("%consolelog").stdout
    assert "previous kernel died" in said
    assert said.endswith(f"Its log is {path}\n")


def test_the_users_own_faulthandler_is_left_alone():
    crash = "import ctypes\nctypes.string_at(0)"
    enable = "import faulthandler\nfaulthandler.enable(open('faults.txt', 'w'))\n"
    start, stop = "import ipy_consolelog.auto\n", "ipy_consolelog.stop()\n"
    for code in (enable + start, start + enable, start + enable + stop):
        assert run_script(code + crash, auto=False, **ON).returncode == -signal.SIGSEGV
        assert "Segmentation fault" in Path("faults.txt").read_text()


def test_a_librarys_own_fault_handler_is_left_alone():
    install = """
import ctypes, signal
libc = ctypes.CDLL(None)
libc.signal(signal.SIGSEGV, libc.getpid)
"""
    start, stop = "import ipy_consolelog.auto\n", "ipy_consolelog.stop()\n"
    for code in (install + start, start + install + stop):
        result = run_script(code + "signal.raise_signal(signal.SIGSEGV)", auto=False, **ON)
        assert result.returncode == 0
    assert texts() == []


def test_only_a_rise_in_the_cgroups_counter_is_evidence_of_an_oom_kill(monkeypatch):
    counter = Path("memory.events").absolute()
    counter.write_text("max 90\noom 7\noom_kill 3\n")
    monkeypatch.setattr(watch, "_find_oom_counter", lambda pid: str(counter))
    watching = watch.ProcessWatch(os.getpid(), "")
    if watching.pidfd:  # conda's Pythons have none.
        os.close(watching.pidfd)
    counter.write_text("max 99\noom 8\noom_kill 3\n")
    assert not watching.saw_oom_kill()
    counter.write_text("max 99\noom 8\noom_kill 4\n")
    assert watching.saw_oom_kill()


def evidence(**facts):
    nothing = dict.fromkeys(
        ("leaving", "announced_code", "error", "exit_code", "fault", "memory_mb", "cell")
    )
    return Evidence(**{"runner": "kernel", "oom_kill": False, "now": 0, **nothing, **facts})


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({}, "cause unknown; it may have been a forced restart"),
        ({"memory_mb": 10**6, "exit_code": -9}, "killed by SIGKILL; it may"),
        ({"oom_kill": True}, "out of memory"),
        ({"oom_kill": True, "exit_code": -9}, "out of memory"),
        ({"oom_kill": True, "exit_code": -11}, "segmentation fault"),
        ({"fault": "SIGABRT", "leaving": "exit"}, "aborted"),
    ],
)
def test_a_report_claims_only_what_the_evidence_shows(facts, reason):
    assert reason in conclude(evidence(**facts)).fields["reason"]


@pytest.mark.parametrize(
    ("code", "expected", "status"),
    [
        ("", 0, "SUCCEEDED"),
        ("1 / 0", 1, "FAILED"),
        ("raise SystemExit(7)", 7, None),
        ("raise KeyboardInterrupt", -signal.SIGINT, None),
        ("import os; os.kill(os.getpid(), 15)", -signal.SIGTERM, "FAILED"),
    ],
)
def test_exit_codes_are_unchanged(code, expected, status):
    on, off = (run_script(f"print('ran', flush=True)\n{code}", **switch) for switch in (ON, OFF))
    assert (on.returncode, on.stdout, on.stderr) == (expected, off.stdout, off.stderr)
    assert finished_record()["exit_code"] in (expected, None)
    assert status in (finished_record()["status"], None)


@pytest.mark.parametrize("setup", ["", "import signal; signal.signal(13, signal.SIG_DFL)"])
def test_a_script_piped_to_head_ends_as_it_does_without_us(setup):
    Path("loop.py").write_text(
        f"import ipy_consolelog.auto\n{setup}\nwhile True: print('y', flush=True)"
    )
    command = ["bash", "-c", f"{sys.executable} loop.py | head -1; echo ${{PIPESTATUS[0]}}"]
    on, off = (
        subprocess.run(command, env=child_env(**switch), capture_output=True, text=True)
        for switch in (ON, OFF)
    )
    assert on.stdout == off.stdout
    assert on.stderr.splitlines()[-1:] == off.stderr.splitlines()[-1:]


def test_a_background_child_does_not_delay_the_exit_and_is_still_shown_and_logged(state_home):
    os.mkfifo("go")
    Path("parent.py").write_text("""import ipy_consolelog.auto, subprocess
subprocess.Popen("read x < go; echo later", shell=True)
print("parent"); raise SystemExit(7)""")
    with Terminal("sh", "-c", f"{sys.executable} parent.py; echo code $?; cat", **ON) as terminal:
        terminal.wait_for("^parent\ncode 7")
        wait_for_marker("end")
        Path("go").write_text("\n")
        terminal.wait_for("^later")
    wait_until(lambda: not processes_using(state_home))
    assert texts() == ["parent", "later"]


def test_a_daemon_that_let_go_of_the_pipe_does_not_keep_its_reader_waiting():
    result = run_script(
        """
        import os, time
        if not os.fork():
            null = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null, 1); os.dup2(null, 2)
            time.sleep(1000)
        print("parent")
        """,
        **ON,
    )
    assert result.stdout == "parent\n"


@in_hosts("kernel", "script-pty")
def test_a_signal_to_every_process_still_leaves_the_last_words(host, state_home):
    host.run(
        "import os, signal; _ = signal.signal(15, lambda *_: (os.write(1, b'saving'), os._exit(0)))"
    )
    for process in sorted(processes_using(state_home), key=lambda each: each.pid == host.pid):
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
    wait_for_marker("died")
    assert (texts()[-1], markers("gap")) == ("saving", [])


@pytest.mark.parametrize(
    ("code", "announced"),
    [
        ("pass", 0),
        ("try: sys.exit(3)\nexcept SystemExit: sys.last_value = ValueError()", 0),
        ("sys.exit(7)", 7),
        ("sys.exit('a message')", 1),
        ("1 / 0", 1),
        ("raise SystemExit(7)", None),
    ],
)
def test_a_script_announces_its_exit_code_for_systems_that_keep_it_from_us(code, announced):
    spy = """
import sys
from ipy_consolelog._session.capture.transport.channel import Channel
barrier = Channel.barrier
Channel.barrier = lambda self, event, **how: print(event.code) or barrier(self, event, **how)
"""
    result = run_script(spy + code, **ON)
    assert result.stdout == f"{announced}\n"
    ending = conclude(evidence(runner="script", leaving="exit", announced_code=announced))
    assert ending.status == {0: "SUCCEEDED", None: "LOST"}.get(announced, "FAILED")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has on_exit")
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("raise SystemExit", 0),
        ("def main(): return 7\nraise SystemExit(main())", 7),
        ("def main(): raise SystemExit('no key')\nmain()", 1),
        ("exit(255)", 255),
        ("import sys\ntry: sys.exit(3)\nexcept SystemExit: pass\nraise SystemExit(0)", 0),
    ],
)
def test_the_code_of_system_exit_is_known_where_the_system_keeps_it_from_us(code, expected):
    Path("temporary").mkdir()
    env = {PORTABLE_VARIABLE: "1", "TMPDIR": os.path.abspath("temporary"), **ON}
    assert run_script(f"print('ran')\n{code}", **env).returncode == expected
    assert finished_record()["status"] == ("FAILED" if expected else "SUCCEEDED")
    assert markers("end")[0].endswith(f" exit_code={expected}")
    assert os.listdir("temporary") == []


@pytest.mark.parametrize(
    "code",
    [
        "ipy_consolelog.start(); os.execvp('echo', ['echo', 'last'])",
        """
def work():
    ipy_consolelog.start(); print("last")
multiprocessing.get_context("fork").Process(target=work).start()""",
    ],
    ids=["exec", "multiprocessing"],
)
def test_clean_endings_that_skip_exit_handlers_are_not_deaths(code):
    assert run_script(f"import multiprocessing, os\n{code}").stdout == "last\n"
    wait_for_marker("end")
    assert (texts(), markers("died")) == (["last"], [])


@in_hosts("kernel")
@pytest.mark.parametrize(
    ("flood", "last"), [(0, "sys.stdout.write('half')"), (5000, "print('half', end='')")]
)
def test_a_kernels_lines_outlive_it_even_if_they_were_never_shown(host, flood, last):
    host.run("!true")
    host.send(f"""
        import os, sys
        for n in range({flood}): print("line", n)
        {last}; os.kill(os.getpid(), 9)
    """)
    wait_for_marker("died")
    assert texts("out") == [*(f"line {n}" for n in range(flood)), "half"]
