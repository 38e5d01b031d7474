"""`run` records any command, which behaves as it does alone. test_terminal.py has its terminal."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import child_env, processes_using, wait_until
from support.cli import CLI, cli, cli_here
from support.hosts import ON
from support.logs import log_files, markers, records, texts
from support.terminal import Terminal

import ipy_consolelog as cl

RUN = [*CLI, "run", "--"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
# Names each signal once for each time that it comes, and never merges two.
HEARS_SIGNALS = """
import os, signal
reading, writing = os.pipe()
os.set_blocking(writing, False)
signal.set_wakeup_fd(writing)
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, lambda *_: None)
print(os.getpid(), flush=True)
while True:
    print(signal.Signals(os.read(reading, 1)[0]).name, flush=True)
"""


def start(*command):
    return subprocess.Popen([*RUN, *command], env=child_env(), start_new_session=True, **PIPES)


def test_it_keeps_input_output_and_code_and_a_recorded_python_inside_is_logged_once():
    Path("train.py").write_text(
        "import ipy_consolelog.auto, sys\nprint(input(), open(sys.argv[1]).read()); 1 / 0"
    )
    line = f"echo typed | {shlex.join(RUN)} python train.py <(printf more) --password 'a b' >out"
    done = subprocess.run(["bash", "-c", line], env=child_env(**ON), capture_output=True, text=True)
    assert (done.returncode, Path("out").read_text()) == (1, "typed more\n")
    assert (texts("out"), texts("err")) == (["typed more"], done.stderr.splitlines())
    (log,) = cl.list_logs()
    info = log.info()  # With no wait: the log is complete when `run` ends.
    assert (info["status"], info["exit_code"], info["runner"]) == ("FAILED", 1, "command")
    assert info["error"] == "ZeroDivisionError: division by zero"
    assert info["command"] == ["python", "train.py", "/dev/fd/63", "--password", "***"]
    assert (info["cwd"], Path(info["python"]).parent) == (os.getcwd(), Path(sys.executable).parent)
    assert "a b" not in log.path.read_text() + log.name


def test_each_signal_arrives_once_whether_it_is_sent_to_us_or_to_the_group():
    with start(sys.executable, "-c", HEARS_SIGNALS) as run:
        child = psutil.Process(int(run.stdout.readline()))
        heard = []
        for send, name in [(os.killpg, "SIGINT"), (os.kill, "SIGUSR1"), (os.kill, "SIGTERM")]:
            send(run.pid, getattr(signal, name))
            heard.append(run.stdout.readline().decode().strip())
        assert heard == ["SIGINT", "SIGUSR1", "SIGTERM"]
        child.suspend()  # As a profiler does.
        child.resume()
        run.send_signal(signal.SIGHUP)
        assert (run.wait(), run.stdout.read()) == (-signal.SIGHUP, b"")
    assert "signal=SIGHUP" in markers("died")[0]
    assert records()[0]["exit_code"] == -signal.SIGHUP


def test_what_it_says_after_ctrl_c_is_shown_on_a_slow_terminal():
    flood = "trap 'echo saved; exit 3' INT; while :; do echo a line of a flood; done"
    with Terminal(*RUN, "sh", "-c", flood, emulate=False) as terminal:
        terminal.read_slowly(10_000)
        terminal.send("\x03")
        terminal.read_slowly(8_000)
        assert terminal.finish() == 3
    assert b"saved" in terminal.output


def test_ctrl_c_before_the_command_starts_ends_a_shells_loop():
    code = """if True:
        import signal, sys
        from ipy_consolelog._session.capture import command
        from ipy_consolelog._ui.cli import main
        command._spawn = lambda _: signal.raise_signal(signal.SIGINT)
        sys.argv[1:] = ["run", "--", "true"]
        main()
    """
    done = subprocess.run([sys.executable, "-c", code], env=child_env(), capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_kill_9_reaches_the_command_too(state_home):
    with start("sh", "-c", "echo last words; exec sleep 1000") as run:
        run.stdout.readline()
        run.kill()
    wait_until(lambda: not processes_using(state_home))
    assert (texts(), records()[0]["status"]) == (["last words"], "FAILED")
    assert "memory_mb" not in markers("died")[0]


def test_it_can_be_ended_while_nobody_reads_its_output():
    with start("sh", "-c", "yes | head -c 100000; touch written; exec sleep 1000") as run:
        wait_until(Path("written").exists)
        run.terminate()
        assert run.wait(60) == -signal.SIGTERM
        assert len(run.stdout.read()) == 100_000


def test_a_reader_that_leaves_breaks_the_commands_pipe():
    line = f"{shlex.join(RUN)} yes | head -2; echo ${{PIPESTATUS[0]}}"
    done = subprocess.run(["bash", "-c", line], env=child_env(), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("y\ny\n141\n", "")
    assert set(texts()) == {"y"}


def test_a_background_child_neither_holds_it_up_nor_goes_unlogged():
    with start("exec 3<&0; (read line <&3; echo $line) & exit 7") as run:
        assert run.wait(60) == 7
        assert markers("end") == ["end status=FAILED exit_code=7"]  # Although it was silent.
        assert run.communicate(b"later\n") == (b"later\n", b"")
    wait_until(lambda: texts() == ["later"])


def test_a_command_that_cannot_be_run_is_one_line_and_leaves_no_log(state_home):
    Path("train.sh").touch()
    for program, code, advice in (("trian", 127, "spelling"), ("./train.sh", 126, "executable")):
        done = cli("run", program)
        assert (done.returncode, done.stderr.count("\n"), done.stdout) == (code, 1, "")
        assert advice in done.stderr
    wait_until(lambda: not processes_using(state_home))
    assert log_files() == records() == []
    assert "Write: run -- " in cli_here("run").stderr


def test_a_command_runs_even_if_it_cannot_be_recorded():
    nowhere = dict.fromkeys(("IPY_CONSOLELOG_HOME", "IPY_CONSOLELOG_DIRECTORY"), "/dev/null/x")
    done = cli("run", "--", "echo ran; exit 3", **nowhere)
    assert (done.returncode, done.stdout) == (3, "ran\n")
    assert done.stderr.startswith("ipy_consolelog: not recording: cannot write to /dev/null/x")


def test_a_job_that_the_command_submits_is_named_in_its_log():
    job_id = cli("run", "--", *CLI, "submit", "--no-wait", "--name", "one", "true").stdout.strip()
    assert markers("submitted") == [f"submitted job={job_id} name=one"]
    session, job = records()
    assert job["submitted_by"] == session["id"]


@pytest.mark.parametrize("has_guard", [True, False], ids=["as on macOS", "as on Windows"])
def test_where_there_is_no_pty_of_ours_it_records_through_pipes(has_guard):
    elsewhere = (
        "from ipy_consolelog._os import devices, system; from ipy_consolelog._ui.cli import main;"
        f"devices.why_no_relay = lambda fd: 'elsewhere'; system.CAN_GUARD = {has_guard}; main()"
    )
    code = (
        "import ipy_consolelog.auto, os; print('terminal:', os.isatty(1)); os.read(0, 9); exit(3)"
    )
    command = (sys.executable, "-c", elsewhere, "run", sys.executable, "-c", code)
    with Terminal(*command, **ON) as terminal:
        terminal.wait_for("^terminal: False")
        terminal.send("\r")
        assert terminal.finish() == 3
    assert (texts(), [each["exit_code"] for each in records()]) == (["terminal: False"], [3])
