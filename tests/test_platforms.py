"""What differs by system, in tests that run on each. Those marked `portable` force macOS's path."""

import contextlib
import os
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs.helpers import is_gone, kill_recorder, python, record, wait_for_text
from support import WINDOWS, processes_using, wait_until
from support.cli import CLI, cli, cli_here
from support.hosts import ON, KernelHost, PipeIPythonHost, PipeScriptHost, run_script
from support.kernel import Kernel
from support.logs import markers, records, texts, wait_for_marker

import ipy_consolelog as cl
from ipy_consolelog._os import conventions, process, system
from ipy_consolelog._store import paths
from ipy_consolelog._store.runs import liveness
from ipy_consolelog._store.runs import records as status_records

windows_only = pytest.mark.skipif(not WINDOWS, reason="tests of POSIX's ways cover this elsewhere")
WAITS = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\n"


@pytest.fixture
def portable(monkeypatch):
    """For the processes that a test starts. This one reads what they record as any host would."""
    monkeypatch.setenv(system.PORTABLE_VARIABLE, "1")


def after_a_long_sleep(log_id, **changes):
    """The status of a copy of its record, which its recorder does not freshen."""
    status_records.save(
        status_records.load_stored(log_id).replace(id="copy", heartbeat=0.0, **changes)
    )
    return liveness.load("copy").status


def test_sleep_loses_no_job_and_a_dead_recorder_shows_at_once_and_harms_nothing(portable):
    source = (
        f"print('ready')\n{WAITS}print('x' * 3_000_000); open('unharmed', 'w'); time.sleep(600)"
    )
    job = cl.submit(python(source))
    wait_for_text(job, "ready")
    recorder = record(job).recorder
    renamed = recorder.replace(process.hostname(), "on-another-network", 1)
    assert after_a_long_sleep(job.id) is cl.Status.RUNNING
    assert WINDOWS or after_a_long_sleep(job.id, recorder=renamed) is cl.Status.RUNNING

    kill_recorder(job)
    assert time.time() - record(job).heartbeat < 100
    assert process.is_running(renamed) is None  # It may be another host's, so the clock decides.
    Path("go").touch()
    wait_until(Path("unharmed").exists)
    job.stop()
    assert job.wait() is cl.Status.STOPPED
    assert is_gone(record(job).pid)


def test_a_session_is_alive_without_a_clock_and_its_child_does_not_feed_on_its_log(portable):
    with PipeScriptHost(**ON) as host:
        host.run(f"import subprocess; print(subprocess.run({[*CLI, 'logs', '-f']}).returncode)")
        host.wait_for("would never stop")
        (session,) = records()
        assert after_a_long_sleep(session["id"]) is cl.Status.RUNNING
        for identity in filter(None, (session["guard"], session["recorder"])):
            psutil.Process(int(identity.split("/")[-2])).kill()
        wait_until(lambda: liveness.load(session["id"]).status is cl.Status.LOST, timeout=9)


def test_a_job_does_not_feed_on_its_own_log():
    job = cl.submit([*CLI, "logs", "-f", "mine"], submission_id="mine")
    assert (job.wait(60), job.log.read().count("would never stop")) == (cl.Status.FAILED, 1)


def test_a_reused_pid_is_not_taken_for_the_process_that_had_it():
    now, here = time.time(), f"@{process.hostname()}:"
    assert process.is_running(f"{here}/{os.getpid()}/{now}") is True
    assert process.is_running(f"{here}/{os.getpid()}/{now - 1e6}") is False


def test_a_death_is_reported_before_the_parent_collects_it(portable):
    with PipeScriptHost(**ON) as host:
        host.send("print('last words', end='', flush=True); os._exit(3)")
        wait_for_marker("died")
    assert texts() == ["last words"]


@pytest.mark.skipif(WINDOWS, reason="it has no exec")
def test_a_reader_who_collects_a_script_only_after_its_output_is_not_kept_waiting(portable):
    done = run_script("import os; os.execvp('echo', ['echo', 'last'])", **ON)
    assert (done.stdout, texts(), len(markers("end"))) == ("last\n", ["last"], 1)


@pytest.mark.skipif(WINDOWS, reason="it has no fork")
def test_a_jobs_runner_is_no_fork_of_another_python(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os; os.register_at_fork(before=lambda: os.abort())"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert cl.submit("true").wait() is cl.Status.SUCCEEDED


def test_coloramas_wrappers_are_no_redirection():
    wrap = "import colorama; colorama.init(); colorama.init()\nimport ipy_consolelog.auto\n"
    done = run_script(f"{wrap}print('printed')", auto=False, **ON)
    assert (done.stdout, done.stderr, texts()) == ("printed\n", "", ["printed"])


def test_terminal_ipython_prompts_through_coloramas_wrappers():
    profile = Path.home() / ".ipython" / "profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text("import colorama; colorama.init()")
    with PipeIPythonHost(**ON) as host:
        host.run("print('printed'); 6 * 7")
        assert host.exit() == 0
    assert (texts("out"), texts("res"), texts("err")) == (["printed"], ["42"], [])


@given(st.lists(st.text(" \t\\\"&%a'é"), max_size=4))
def test_windows_quoting_is_undone_by_its_splitting_which_reads_pythons_too(words):
    for line in (
        " ".join(map(conventions._quote_for_windows, words)),
        subprocess.list2cmdline(words),
    ):
        assert conventions._split_for_windows(line) == words


@windows_only
def test_a_jobs_name_can_be_typed_to_run_it_again():
    words = ["a b", "x&y", "C:\\my data\\", "it's", 'say "hi"']
    first = cl.submit([*python("import sys; print(sys.argv[1:]); sys.exit(7)"), *words])
    again = cli("submit", first.name)
    assert (again.returncode, again.stdout) == (7, f"{words}\n")
    assert (
        records()[0]["command"] == records()[1]["command"]
        or records()[1]["command"][0] == "cmd.exe"
    )


@windows_only
def test_jobs_that_end_at_once_report_it_while_their_records_are_held_open():
    def hold(path):
        while not done.is_set():
            with contextlib.suppress(OSError), open(path):
                time.sleep(0.1)
            time.sleep(0.01)

    for number in range(7):
        done = threading.Event()
        reader = threading.Thread(target=hold, args=[paths.record_path(f"job{number}")])
        reader.start()
        job = cl.submit("echo out& exit 7", submission_id=f"job{number}")
        try:
            assert (job.wait(60), job.exit_code, job.log.read()) == (cl.Status.FAILED, 7, "out\n")
            assert status_records.load_stored(job.id).exit_code == 7
            assert cli_here("clean", job.id).returncode == 0
        finally:
            done.set()
            reader.join()
    assert records() == []


@windows_only
def test_a_job_and_the_recorder_outlive_a_kernels_restart():
    with Kernel(**ON) as kernel:
        command = python(f"{WAITS}print('after')")
        kernel.run(f"import ipy_consolelog as cl; cl.submit({command}, submission_id='x');")
        assert psutil.Process(kernel.pid).children(recursive=True) == []
        kernel.restart()
        assert wait_for_marker("end").startswith("end status=SUCCEEDED")
    Path("go").touch()
    job = cl.get_job("x")
    assert (job.wait(60), job.log.read()) == (cl.Status.SUCCEEDED, "after\n")


@windows_only
def test_stop_ends_a_jobs_children_too(state_home):
    child = python("import os, time; print(os.getpid()); time.sleep(600)")
    job = cl.submit(python(f"import subprocess; subprocess.run({child})"))
    pid = int(wait_until(job.log.read))
    assert cli("stop", job.id).returncode == 0
    assert (job.status(), is_gone(pid)) == (cl.Status.STOPPED, True)
    wait_until(lambda: not processes_using(state_home))


@windows_only
def test_a_session_whose_recorder_is_killed_goes_on_and_says_so_once():
    with PipeScriptHost(**ON) as host:
        (session,) = records()
        psutil.Process(session["recorder_pid"]).kill()
        host.run("for _ in range(3): print('after')")
        assert host.exit() == 0
    assert (host.count("after"), host.shown.count("recording has stopped")) == (3, 1)
    assert liveness.load(session["id"]).status is cl.Status.LOST


SEGFAULT = "import faulthandler; faulthandler._read_null()"


@windows_only
@pytest.mark.parametrize(
    ("start_host", "death", "reason"),
    [
        (KernelHost, SEGFAULT, "access violation"),
        (PipeIPythonHost, "os._exit(3)", "killed or ended abruptly, with code 3"),
        (PipeScriptHost, "os.kill(os.getpid(), 9)", "killed or ended abruptly, with code 9"),
    ],
)
def test_a_death_leaves_the_last_words_and_its_exit_code(start_host, death, reason, state_home):
    with start_host(**ON) as host:
        host.send(f"import os; print('half a line', end='', flush=True); {death}")
        died = wait_for_marker("died")
    assert (reason in died, "exit_code=" in died, texts()) == (True, True, ["half a line"])
    wait_until(lambda: not processes_using(state_home))
    assert (records()[0]["status"], markers("end")) == ("FAILED", [])


@windows_only
def test_a_job_that_crashes_says_so():
    job = cl.submit(python(SEGFAULT))
    assert (job.wait(), record(job).message) == (cl.Status.FAILED, "It died: access violation.")


@windows_only
def test_run_records_both_streams_and_keeps_the_code():
    done = cli("run", "--", *python("import sys; print('out'); sys.exit('err')"))
    assert (done.returncode, done.stdout, done.stderr) == (1, "out\n", "err\n")
    assert (texts("out"), texts("err"), records()[0]["exit_code"]) == (["out"], ["err"], 1)
