"""Starting, stopping, unloading, and living beside other libraries."""

import json
from pathlib import Path

import pytest
from support import processes_using, wait_until
from support.hosts import HOSTS, OFF, ON, in_hosts, run_script
from support.kernel import Kernel
from support.logs import log_files, markers, records, texts, wait_for_line

in_shells = in_hosts("kernel", "ipython")
SURVEY = """
    import faulthandler, ipy_consolelog as cl, json, os, pathlib, signal, sys
    def survey():
        shell = globals().get("get_ipython", lambda: None)()
        pathlib.Path("survey").write_text(json.dumps({
            "streams": [id(sys.stdout), id(sys.stderr), repr(getattr(sys.stdout, "echo", None))],
            "standard": [os.fstat(fd)[1:3] for fd in (1, 2)],
            "descriptors": len(os.listdir("/proc/self/fd")),
            "threads": len(os.listdir("/proc/self/task")),
            "environment": dict(os.environ),
            "handlers": [faulthandler.is_enabled(), repr(signal.getsignal(signal.SIGURG))],
            "wrapped": repr([os.putenv, os._exit]),
            "finders": [each for each in map(repr, sys.meta_path) if "consolelog" in each],
            "hooks": shell and [len(each) for each in shell.events.callbacks.values()],
            "send": hasattr(shell, "kernel") and repr(shell.kernel.session.send),
        }))
"""


def survey(host):
    host.run("survey()")
    return json.loads(Path("survey").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host_name", "cycles"),
    [
        *((name, 10) for name in HOSTS),
        pytest.param("kernel", 200, marks=pytest.mark.long),
        pytest.param("script-pty", 200, marks=pytest.mark.long),
    ],
)
def test_on_off_cycles_restore_everything_and_leak_nothing(start_host, cycles, state_home):
    host = start_host(**OFF)
    host.run(SURVEY)
    host.run("print('a first print may open things')")
    before = survey(host)
    for first in range(0, cycles, 10):
        host.run(f"for n in range({first}, {first + 10}): cl.start(); print('cycle', n); cl.stop()")

    def is_restored():
        after = survey(host)
        # IPython's history and prompt briefly hold a descriptor and a thread of their own.
        counts = {key: max(after[key], before[key]) for key in ("descriptors", "threads")}
        return after | counts == before

    wait_until(is_restored)
    wait_until(lambda: [process.pid for process in processes_using(state_home)] == [host.pid])
    assert texts() == [f"cycle {n}" for n in range(cycles)]
    assert markers("end") == ["end status=STOPPED"] * cycles


@in_shells
def test_the_magic_starts_stops_and_tells_the_state(start_host):
    host = start_host()
    host.run("%consolelog on")
    host.wait_for(f"Recording to {log_files()[0].resolve()}")
    host.run("print('while on')")
    host.run("%consolelog off")
    host.run("print('while off')")
    host.run("%consolelog")
    host.wait_for("Not recording: it was stopped.")
    assert texts()[1:] == ["while on"]
    assert records()[0]["status"] == "STOPPED"


@in_shells
def test_unloading_removes_the_magic_and_reloading_records_again(host):
    host.run("%unload_ext ipy_consolelog")
    assert markers("end")
    host.run("""
        shell = get_ipython()
        names = [type(each).__name__ for each in shell.configurables]
        print(shell.find_magic("consolelog"), shell.find_cell_magic("consolelog"), "ConsoleLog" in names)
    """)  # noqa: E501
    host.wait_for("None None False")
    host.run("%load_ext ipy_consolelog")
    host.run("%reload_ext ipy_consolelog")
    host.run("print('once')")
    assert (len(log_files()), len(markers("end")), texts().count("once")) == (3, 2, 1)


@in_shells
@pytest.mark.parametrize("capture_fd", ["auto", "false"])
def test_a_start_whose_message_is_hidden_still_records_later_cells(start_host, capture_fd):
    host = start_host(IPY_CONSOLELOG_CAPTURE_FD=capture_fd)
    host.run("%%capture\n%consolelog on")
    host.run("print('later')")
    assert texts()[1:] == ["later"]


def test_a_wrapper_around_a_kernels_stream_does_not_double_its_lines():
    with Kernel() as kernel:
        kernel.run("import sys, colorama; own = sys.stdout; colorama.init(strip=True)")
        kernel.run("%consolelog on")
        kernel.run("print('wrapped'); print('direct', file=own)")
    assert texts()[1:] == ["wrapped", "direct"]


def test_starting_a_thousand_times_adds_one_layer():
    result = run_script("""
        import colorama, ipy_consolelog as cl
        logs = set()
        for n in range(1000):
            logs.add(cl.start(directory="."))
            colorama.deinit(); colorama.init()
        print("once", len(logs))
    """)
    assert (result.stdout, result.stderr, texts()) == ("once 1\n", "", ["once 1"])


@pytest.mark.parametrize("capture_fd", ["true", "false"])
def test_a_later_wrapper_stays_and_a_retired_writer_still_shows_text(capture_fd):
    result = run_script(
        """
        import atexit, ipy_consolelog as cl, sys
        kept = sys.stdout
        class Shout:
            write, flush = (lambda self, text: kept.write(text.upper())), kept.flush
        sys.stdout = Shout()
        print("during")
        cl.stop(); cl.stop()
        print("after")
        kept.write("kept\\n")
        atexit.register(print, "at exit")
        """,
        IPY_CONSOLELOG_CAPTURE_FD=capture_fd,
        **ON,
    )
    assert (result.stdout, result.stderr) == ("DURING\nAFTER\nkept\nAT EXIT\n", "")
    assert texts() == ["DURING"]


def test_what_exit_handlers_print_is_logged_before_the_end():
    code = "import atexit\natexit.register(print, 'at exit')\nimport ipy_consolelog.auto"
    assert run_script(code, auto=False, **ON).stdout == "at exit\n"
    assert log_files()[0].read_text().splitlines()[-2].endswith("out | at exit")


@in_hosts("kernel", "script-pty", "script-pipe")
def test_a_captured_blocks_file_is_complete_when_it_ends(start_host):
    host = start_host(**OFF)
    host.run("""
        import ipy_consolelog as cl, os, pathlib
        print("before")
        with cl.capture(directory="block") as log:
            print("inside", flush=True)
            assert log.read() == "inside\\n" and cl.current() == log
            os.system("printf unfinished")
        _ = pathlib.Path("copy").write_text(log.path.read_text() + str(cl.current()))
    """)
    assert texts(folder="block") == ["inside", "unfinished"]
    assert Path("copy").read_text() == log_files("block")[0].read_text() + "None"


@in_hosts("kernel", "script-pty")
def test_a_capture_inside_a_recording_takes_nothing_from_it(host):
    host.run("""
        import ipy_consolelog as cl
        print("before")
        with cl.capture(directory="block"):
            print("inside")
        print("after", flush=True)
    """)
    wait_for_line("after")
    assert texts() == ["before", "inside", "after"]
    assert (texts(folder="block"), len(markers("end", "block"))) == (["inside"], 1)


def test_a_child_that_outlives_the_recording_is_still_shown():
    result = run_script("""
        import subprocess
        with ipy_consolelog.capture():
            child = subprocess.Popen("read x; echo later", shell=True, stdin=subprocess.PIPE)
            print("inside")
        child.communicate()
    """)
    assert (result.stdout, texts()) == ("inside\nlater\n", ["inside"])


def test_the_program_sees_no_child_and_no_thread_of_ours():
    result = run_script(
        """
        import os
        try:
            os.wait()
        except ChildProcessError:
            print(len(os.listdir("/proc/self/task")))
        """,
        **ON,
    )
    assert result.stdout == "1\n"


def test_what_a_tail_shows_is_not_recorded_again():
    Path("other.txt").write_text("another program's line\n")
    with Kernel(**ON) as kernel:
        assert "another program's line" in kernel.run("%consolelog logs other.txt").text
    assert texts() == []


@in_hosts("ipython")
def test_what_a_tail_shows_in_a_terminal_is_not_recorded_again(host):
    host.run("print('once'.upper())")
    host.run("%consolelog logs")
    host.run("!jupyter-consolelog logs")
    assert host.shown.count("ONCE") == 3
    assert texts().count("ONCE") == 1
