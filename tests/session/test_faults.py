"""Our own faults, and the disk's, never harm the program."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import child_env, processes_using, wait_until
from support.disks import leased
from support.hosts import ON, in_hosts, run_script
from support.logs import entries, log_files, markers, records, texts, wait_for_line, wait_for_marker
from support.terminal import Terminal

import ipy_consolelog as cl
from ipy_consolelog._os.system import IS_LINUX

WARNING = "ipy_consolelog: "
STALLED = "Some lines could not be written: the disk was not responding."


def recorder():
    return psutil.Process(wait_until(records)[0]["recorder_pid"])


@in_hosts("kernel", "script-pty", "script-pipe")
def test_recording_resumes_after_the_recorder_is_killed(host, state_home):
    os.mkfifo("go")
    host.run("import os; os.environ['LATE_TOKEN'] = 'set-' + 'after-start'")
    host.send("""
        import subprocess
        print("before", flush=True)
        code = subprocess.call("read x < go; seq 30000", shell=True)
        print("child gave", code, os.environ["LATE_TOKEN"], flush=True)
    """)
    wait_for_line("before")
    recorder().kill()
    Path("go").write_text("\n")
    host.wait_for("child gave 0")
    host.wait_for("\n30000\n")
    host.wait_for("the recorder was killed")
    host.exit()
    wait_for_marker("end")

    assert host.shown.count(WARNING) == 1
    lines = [each.text for each in entries() if each.kind in ("out", "log")]
    gap = lines.index('gap reason="the recorder was restarted"')
    assert lines.index("before") < gap < lines.index("child gave 0 ***")
    assert [line for line in lines if line.isdigit()] == [str(n) for n in range(1, 30001)]
    assert len(log_files()) == 1
    wait_until(lambda: not processes_using(state_home))
    assert "the recorder was restarted" in cl.list_logs()[0].info()["incomplete"]


def test_with_the_guard_killed_too_output_flows_on_and_the_log_is_lost(host):
    host.run("""
        import subprocess
        child = subprocess.Popen("read x; seq 30000", shell=True, stdin=subprocess.PIPE)
        print("before", flush=True)
    """)
    wait_for_line("before")
    first = recorder()
    first.parent().kill()
    first.kill()
    host.run("_ = child.communicate()")
    host.wait_for("\n30000\n")
    host.run("print('x' * 200_000); print(__import__('ipy_consolelog').current(), 'left')")
    host.wait_for("None left")
    host.wait_for("recording has stopped")
    assert host.shown.count(WARNING) == 1
    (log,) = cl.list_logs()
    assert log.status() is cl.Status.LOST
    assert log.read().startswith("before\n")


def test_a_librarys_own_sigurg_handler_is_left_alone():
    result = run_script("""
        import ctypes, signal
        libc = ctypes.CDLL(None)
        libc.signal(signal.SIGURG, libc._exit)
        ipy_consolelog.start(); ipy_consolelog.stop()
        signal.raise_signal(signal.SIGURG)
    """)
    assert result.returncode == signal.SIGURG


@pytest.mark.slow
@in_hosts("kernel")
def test_a_frozen_recorder_costs_lines_and_says_so(host):
    frozen = recorder()
    frozen.suspend()
    host.run("for n in range(4000): print('x' * 1000)")
    frozen.resume()
    host.run("pass")
    host.run("print('thawed')")
    wait_for_line("thawed")
    assert host.count("x" * 1000) == 4000
    assert 'gap reason="the recorder was stuck" lost_writes=' in markers("gap")[0]


@pytest.mark.parametrize(
    ("host_name", "victim"),
    [("kernel", "file"), ("script-pty", "folder"), ("script-pipe", "contents")],
)
def test_a_deleted_log_is_started_again_with_a_gap(start_host, victim):
    host = start_host(IPY_CONSOLELOG_DIRECTORY="logs", **ON)
    host.run("print('before', flush=True)")
    wait_for_line("before", folder="logs")
    (log,) = log_files("logs")
    {
        "file": log.unlink,
        "folder": lambda: shutil.rmtree("logs"),
        "contents": lambda: log.write_text(""),
    }[victim]()
    host.run("print('after', flush=True)")
    wait_for_line("after", folder="logs")
    host.wait_for("was deleted or emptied")
    assert [each.text.split()[0] for each in entries("logs")[:2]] == ["start", "gap"]
    assert host.shown.count(WARNING) == 1


def test_a_full_disk_is_one_warning_and_the_log_resumes_after_a_gap():
    Path("disk").mkdir()
    Path("fill.py").write_text("""
import ipy_consolelog as cl, logging, os, shutil, sys, time
logging.basicConfig(stream=sys.stdout)
log = cl.start(directory="disk")
print("before"); log.read()
os.system("cat /dev/zero > disk/filler 2> /dev/null")
for n in range(1000): print("while full", n)
input()
os.unlink("disk/filler")
print("after")
while "| after" not in log.path.read_text(): time.sleep(0.01)
cl.stop(); shutil.copy(log.path, "."); sys.exit(7)
""")
    shell = f"mount -t tmpfs -o size=256k tmpfs disk && exec {sys.executable} fill.py"
    with Terminal(
        "unshare", "--user", "--map-root-user", "--mount", "sh", "-c", shell, emulate=False
    ) as terminal:
        terminal.until(lambda: b"No space left on device" in terminal.output)
        terminal.send("\r")
        assert terminal.finish() == 7
    assert terminal.output.count(WARNING.encode()) == 1
    assert texts() == ["before", *(f"while full {n}" for n in range(1000)), "after"]
    assert markers("gap") == ['gap reason="No space left on device" lost_lines=0']


@pytest.mark.slow
@in_hosts("script-pipe")
def test_a_stalled_disk_holds_nothing_up_and_what_is_dropped_is_counted(host):
    path = Path(wait_until(records)[0]["path"])
    path.touch()
    with leased(path):
        host.run("for n in range(40_000): print(f'{n:0999d}')")
        host.wait_for("the disk is not responding")
    wait_for_marker("gap")
    host.run("print('after', flush=True)")
    wait_for_line("after")
    numbers = [int(line) for line in texts("out") if line.isdigit()]
    lost = sum(int(gap.rpartition("lost_lines=")[2]) for gap in markers("gap"))
    assert numbers == sorted(numbers)
    assert 0 < 40_000 - len(numbers) <= lost <= 40_010 - len(numbers)
    wait_until(lambda: cl.list_logs()[0].info()["incomplete"] == STALLED)
    assert host.shown.count(WARNING) == 1


@in_hosts("kernel", "script-pipe")
def test_a_bug_in_a_hook_is_one_warning_and_no_error(start_host):
    host = start_host(**ON)
    host.run("""
        import ipy_consolelog._session.capture.patches.stdlib as ours, os
        ours.secrets_in = None
        os.environ["A"] = os.environ["B"] = "set"
        print(os.popen("echo $A $B").read().upper(), flush=True)
    """)
    host.wait_for("SET SET")
    host.wait_for("Please report this bug")
    assert host.shown.count(WARNING) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host_name", "capture_fd"),
    [("kernel", "true"), ("script-pty", "true"), ("script-pty", "false")],
)
def test_sixteen_writers_across_rotations_lose_and_tear_nothing(start_host, capture_fd):
    limits = {"IPY_CONSOLELOG_MAX_BYTES": "1 MB", "IPY_CONSOLELOG_MAX_PARTS": "0"}
    host = start_host(IPY_CONSOLELOG_CAPTURE_FD=capture_fd, **limits, **ON)
    host.run(r"""
        import multiprocessing, sys, threading, warnings
        warnings.simplefilter("ignore")
        go = multiprocessing.get_context("fork").Event()
        def count(name):
            go.wait()
            if name.startswith("child") and hasattr(sys.stdout, "_subprocess_flush_pending"):
                sys.stdout._subprocess_flush_pending = True  # Or ipykernel sends every line alone.
            for n in range(10_000):
                sys.stdout.write(f"{name} {n}\n")
        fork = multiprocessing.get_context("fork").Process
        writers = [fork(target=count, args=[f"child{n}"]) for n in range(8)]
        writers += [threading.Thread(target=count, args=[f"thread{n}"]) for n in range(8)]
        _ = [writer.start() for writer in writers], go.set(), [writer.join() for writer in writers]
    """)
    host.exit()
    wait_for_marker("end")
    names = [f"{kind}{n}" for kind in ("child", "thread") for n in range(8)]
    assert sorted(texts("out")) == sorted(f"{name} {n}" for name in names for n in range(10_000))
    assert len(log_files()) > 5


def peak_memory_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


def run_unseen(code, **env):
    """Run a script whose output is too large to keep. Returns its recorder's peak memory."""
    Path("big.py").write_text(f"""import ipy_consolelog.auto, pathlib, sys
{code}
ipy_consolelog.current().tail(0); pathlib.Path("done").touch(); sys.stdin.read()""")
    command = f"{sys.executable} big.py 2>&1 | cat > /dev/null"
    with subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=child_env(**env, **ON)):
        wait_until(Path("done").exists, timeout=170)
        return peak_memory_mb(recorder())


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [250, pytest.param(1000, marks=pytest.mark.long)])
def test_printing_far_more_than_fits_keeps_the_recorder_and_the_folder_small(megabytes):
    code = f"for _ in range({megabytes * 10}): sys.stdout.write(('x' * 999 + '\\n') * 100)"
    assert run_unseen(code, IPY_CONSOLELOG_MAX_BYTES="5 MB", IPY_CONSOLELOG_MAX_PARTS="4") < 100
    assert len(log_files()) == 4
    assert sum(file.stat().st_size for file in log_files()) <= 4 * 5_000_000
    assert 'gap reason="an older part was deleted" deleted_part=' in markers("gap")[-1]


@pytest.mark.slow
@pytest.mark.parametrize("capture_fd", ["true", "false"])
def test_a_million_lines_in_one_print_and_a_line_of_100_mb_are_complete(capture_fd):
    code = "print('\\n'.join(map(str, range(10**6)))); print('é' * 10**7 + 'x' * 8 * 10**7)"
    assert (
        run_unseen(code, IPY_CONSOLELOG_CAPTURE_FD=capture_fd, IPY_CONSOLELOG_MAX_BYTES="1 GB")
        < 100
    )
    (file,) = log_files()
    lines = [line[34:] for line in file.read_bytes().split(b"\n") if line[30:33] == b"out"]
    lines = [line for line in lines if not line.startswith(b"~")]
    assert lines[: 10**6] == [b"| %d" % n for n in range(10**6)]
    pieces = lines[10**6 :]
    assert [each[:2] for each in pieces] == [b"+ "] * (len(pieces) - 1) + [b"| "]
    assert max(len(each[2:]) for each in pieces) <= 2**20
    assert "".join(each[2:].decode() for each in pieces) == "é" * 10**7 + "x" * 8 * 10**7


@pytest.mark.parametrize("capture_fd", ["true", "false"])
def test_random_bytes_pass_through_unchanged_and_forge_nothing(capture_fd):
    result = run_script(
        r"""
        import random, sys
        sys.stdout.buffer.write(random.Random(1).randbytes(300_000))
        print("\n2026-01-01T00:00:00.000+00:00 log | died\r\x0b\x85log | end")
        """,
        text=False,
        IPY_CONSOLELOG_CAPTURE_FD=capture_fd,
        **ON,
    )
    assert result.stdout.startswith(random.Random(1).randbytes(300_000))
    assert result.stderr == b""
    wait_for_marker("end")
    assert [text.split()[0] for text in texts("log")] == ["start", "gap", "end"]


@pytest.mark.parametrize("capture_fd", ["true", "false"])
@pytest.mark.parametrize("ending", ["", "ipy_consolelog.stop()"])
def test_descriptors_that_the_program_closes_and_reuses_are_left_alone(capture_fd, ending):
    result = run_script(
        f"""
        import os, sys
        print("x" * 200, flush=True)
        os.closerange(3, 256)
        files = [open(f"mine{{n}}", "w+b", buffering=0) for n in range(250)]
        for n in range(3000):
            print("x" * 200, file=(sys.stdout, sys.stderr)[n % 2], flush=True)
        {ending}
        print(sum(file.write(b"mine") for file in files))
        """,
        stderr=subprocess.STDOUT,
        IPY_CONSOLELOG_CAPTURE_FD=capture_fd,
        **ON,
    )
    assert result.stdout == ("x" * 200 + "\n") * 3001 + "1000\n"
    assert {file.read_bytes() for file in Path().glob("mine*")} == {b"mine"}
    if IS_LINUX:  # Elsewhere, so quick an exit cannot be told from a death.
        wait_for_marker("end")
        assert bool(markers("gap")) == (capture_fd == "false")


@in_hosts("kernel")
def test_a_new_recorder_keeps_changed_settings_and_inner_logs(host):
    host.run("%config ConsoleLog.color = True")
    host.run(
        "import ipy_consolelog as cl; block = cl.capture(directory='inner'); block.__enter__();"
    )
    recorder().kill()
    wait_for_marker("gap", folder="inner")
    host.run(r"print('\x1b[1mafter\x1b[0m'); block.__exit__(None, None, None);")
    assert texts() == texts(folder="inner") == ["\x1b[1mafter\x1b[0m"]
    assert markers("end", "inner")


def test_an_interrupted_start_leaves_nothing_behind(state_home):
    result = run_script("""
        import os, ipy_consolelog._session.capture.transport.channel as channel
        def interrupt(*_):
            raise KeyboardInterrupt
        channel.wait = interrupt
        before = os.listdir("/proc/self/fd")
        try:
            ipy_consolelog.start()
        except KeyboardInterrupt:
            print(os.listdir("/proc/self/fd") == before)
    """)
    assert (result.stdout, result.stderr) == ("True\n", "")
    wait_until(lambda: not processes_using(state_home))
    assert (log_files(), records()) == ([], [])


def test_strict_warnings_and_pickling_find_nothing_of_ours():
    strict = {"PYTHONDEVMODE": "1", "PYTHONWARNINGS": "error", "PYTHONWARNDEFAULTENCODING": "1"}
    code = "import os, pickle, sys\npickle.dumps([os.putenv, os.execv, sys.exit])\nprint('fine')"
    result = run_script(code, **strict, **ON)
    assert (result.stderr, texts()) == ("", ["fine"])


@pytest.mark.parametrize("capture_fd", ["true", "false"])
@pytest.mark.parametrize("error", ["TimeoutError", "ValueError"])
def test_what_a_signal_handler_raises_is_never_swallowed(capture_fd, error):
    source = f"""
        import gc, os, signal, sys

        def expire(*_):
            global fired
            fired = True
            raise {error}

        def work():
            while not fired:
                print("out")
                print("err", file=sys.stderr)
                os.environ["SOME_TOKEN"] = "a-long-enough-value"

        def count_timeouts():
            global fired
            gc.collect()  # Python itself discards an error that lands in a finalizer.
            caught = 0
            for turn in range(300):
                fired = False
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.0002 + turn * 1e-6)
                    work()
                except {error}:
                    caught += 1
            return caught

        # Python's `re` discards a ValueError that lands while it first compiles a pattern.
        os.environ["SOME_TOKEN"] = "a-long-enough-value"
        signal.signal(signal.SIGALRM, expire)
        before_fork = count_timeouts()
        os.fork() or os._exit(0)
        print("caught", before_fork, count_timeouts())
    """
    done = run_script(source, **ON, IPY_CONSOLELOG_CAPTURE_FD=capture_fd)
    assert done.stdout.rpartition("caught ")[2] == "300 300\n", done.stderr.replace("err\n", "")
    assert WARNING not in done.stderr
