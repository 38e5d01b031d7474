"""Jobs on this machine, as real processes."""

import io
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from jobs.helpers import files_holding, is_gone, kill_recorder, python, record, wait_for_text
from support import processes_using, wait_until
from support.cli import waits_for
from support.kernel import Kernel

import ipy_consolelog as cl
from ipy_consolelog._jobs import launch
from ipy_consolelog._jobs.api import submit_python
from ipy_consolelog._jobs.local import options as local
from ipy_consolelog._os import daemons
from ipy_consolelog._os.pipes import OutputPipes


def output_of(job):
    job.wait()
    return job.log.read()


def test_a_job_tells_its_streams_apart_and_keeps_its_exit_code(state_home):
    job = cl.submit("echo one; echo two >&2; exit 3", submission_id="mine")
    assert job.wait() is cl.Status.FAILED
    assert {(line.kind, line.text) for line in job.log.follow()} == {("out", "one"), ("err", "two")}
    assert job.exit_code == 3
    assert repr(job) == "<Job mine: 'echo one; echo two >&2; exit 3'>"
    assert stat.S_IMODE(job.log.path.stat().st_mode) == 0o600
    wait_until(lambda: not processes_using(state_home), what="the job's helper processes to exit")


def test_a_list_is_run_as_it_is():
    words = ["a b", "$HOME", "*", "; exit 1", "", "日本語"]
    job = cl.submit([*python("import sys; print(sys.argv[1:])"), *words])
    assert output_of(job) == f"{words}\n"


def test_cwd_and_env_reach_the_job_on_top_of_our_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("INHERITED", "a")
    (tmp_path / "sub folder").mkdir()
    job = cl.submit(
        "pwd; echo $INHERITED $ADDED $IPY_CONSOLELOG_JOB; cat", cwd="sub folder", env={"ADDED": "b"}
    )
    assert output_of(job) == f"{tmp_path / 'sub folder'}\na b {job.id}\n"


def test_python_output_arrives_while_the_job_runs(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    job = cl.submit(python("import time; print('early'); time.sleep(600)"))
    assert next(job.log.follow()).text == "early"
    assert (job.status(), job.exit_code) == (cl.Status.RUNNING, None)
    with pytest.raises(TimeoutError, match="still RUNNING") as raised:
        job.wait(timeout=0.05)
    assert isinstance(raised.value, cl.ConsoleLogError)


def test_bytes_may_arrive_one_at_a_time_or_be_invalid():
    source = r"""
import os, time
for byte in "€".encode() + b"\xff\n\x1b[31mred\x1b[0m\n10%\r99%\nhalf":
    os.write(1, bytes([byte]))
    time.sleep(0.002)
"""
    job = cl.submit(python(source))
    assert output_of(job) == "€\ufffd\nred\n99%\nhalf\n"
    assert "\x1b[31mred" in job.log.path.read_text()


@pytest.mark.slow
def test_a_job_outlives_its_kernel_and_a_new_kernel_finds_it(tmp_path):
    command = f"echo before; {waits_for('go')}; echo after; exit 5"
    with Kernel() as kernel:
        kernel.run(f"import ipy_consolelog as cl; cl.submit({command!r}, submission_id='x');")
        assert psutil.Process(kernel.pid).children() == []
        os.killpg(kernel.pid, signal.SIGKILL)
    (tmp_path / "go").touch()
    with Kernel() as kernel:
        shown = kernel.run(
            "import ipy_consolelog as cl; job = cl.get_job('x')\n"
            "print(job.wait(), job.exit_code, job.log.read().split())"
        )
    assert shown.stdout == "FAILED 5 ['before', 'after']\n"


def test_twenty_jobs_submitted_at_once_all_end_right():
    with ThreadPoolExecutor(20) as pool:
        jobs = list(pool.map(lambda n: cl.submit(f"yes {n} | head -1000; exit {n}"), range(20)))
    for n, job in enumerate(jobs):
        assert output_of(job) == f"{n}\n" * 1000
        assert job.exit_code == n


def test_of_several_submissions_with_one_id_exactly_one_runs(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(cl.submit, "echo ran >>runs", submission_id="x") for _ in range(4)]
    errors = [str(each.exception()) for each in tries if each.exception()]
    assert errors == ["The id 'x' is already taken. Choose another, or leave it out."] * 3
    assert cl.get_job("x").wait() is cl.Status.SUCCEEDED
    assert (tmp_path / "runs").read_text() == "ran\n"


@pytest.mark.slow
def test_the_last_line_of_a_job_that_exits_at_once_is_never_missed():
    def follow_one(number):
        return [line.text for line in cl.submit(["printf", str(number)]).log.follow()]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(follow_one, range(30))) == [[str(n)] for n in range(30)]


def test_a_job_killed_by_a_signal_leaves_its_last_words():
    job = cl.submit(python("import os; print('last', end=''); os.kill(os.getpid(), 9)"))
    assert job.wait() is cl.Status.FAILED
    assert job.exit_code == -9
    assert "SIGKILL" in record(job).message
    assert [line.kind for line in job.log.follow()] == ["out", "log"]


def test_a_background_child_does_not_hold_the_job_up_and_is_still_recorded(tmp_path):
    job = cl.submit(f"({waits_for('go')}; echo $$ late; exec sleep 600) & echo $!")
    assert job.wait() is cl.Status.SUCCEEDED
    child = int(job.log.read())
    (tmp_path / "go").touch()
    wait_for_text(job, "late")
    job.stop()
    wait_until(lambda: is_gone(child))
    assert job.status() is cl.Status.SUCCEEDED


def test_stop_asks_politely_first():
    source = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit("saved " + "x" * 200_000))
print("ready")
time.sleep(600)
"""
    job = cl.submit(python(source))
    wait_for_text(job, "ready")
    cl.get_job(job.id).stop()
    assert job.wait() is cl.Status.STOPPED
    assert job.log.read() == f"ready\nsaved {'x' * 200_000}\n"
    job.stop()
    assert job.status() is cl.Status.STOPPED


def test_stop_ends_the_whole_tree_by_force_and_nothing_else(monkeypatch):
    monkeypatch.setattr(local, "GRACE_SECONDS", 0.3)
    bystander = cl.submit("sleep 600")
    sleep = "sh -c 'echo $$; exec sleep 600'"
    job = cl.submit(
        f"trap '' TERM; (setsid {sleep} &); (env -i {sleep} &); env -i setsid {sleep} & {sleep}"
    )
    wait_until(lambda: len(job.log.read().split()) == 4)
    pids = job.log.read().split()
    job.stop()
    assert job.wait() is cl.Status.STOPPED
    assert all(is_gone(int(pid)) for pid in pids)
    assert bystander.status() is cl.Status.RUNNING


def test_a_shell_that_is_ended_by_force_runs_no_further_command(monkeypatch):
    monkeypatch.setattr(local, "GRACE_SECONDS", 0.1)
    steps = "(sh -c 'echo ready; exec sleep 600'; echo next) & "
    job = cl.submit(f"trap '' TERM; {steps * 30} wait")
    wait_until(lambda: job.log.read() == "ready\n" * 30)
    job.stop()
    assert job.wait() is cl.Status.STOPPED
    assert job.log.read() == "ready\n" * 30


def test_a_job_whose_recorder_and_guard_are_killed_is_lost_but_runs_on_and_can_be_stopped(tmp_path):
    job = cl.submit(
        f"echo seen; {waits_for('go')}; seq 200000 && seq 200000 >&2 && touch unharmed; sleep 600"
    )
    lines = job.log.follow()
    assert next(lines).text == "seen"
    kill_recorder(job)
    assert [line.kind for line in lines] == ["log"]
    assert (job.wait(), job.exit_code) == (cl.Status.LOST, None)
    (tmp_path / "go").touch()
    wait_until((tmp_path / "unharmed").exists)
    job.stop()
    wait_until(lambda: is_gone(record(job).pid))


def test_signals_that_the_submitter_ignores_or_blocks_still_reach_the_job():
    source = """
import signal, ipy_consolelog as cl
for number in signal.SIGINT, signal.SIGCHLD:
    signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
cl.submit("kill -INT $$", submission_id="x")
"""
    subprocess.run(python(source), check=True)
    cl.get_job("x").wait()
    assert cl.get_job("x").exit_code == -signal.SIGINT


def test_secrets_are_masked_in_the_log_and_the_record(state_home, monkeypatch):
    secret = "correct-horse-battery"
    job = cl.submit(f"echo $MY_TOKEN {secret}", env={"MY_TOKEN": secret})
    assert output_of(job) == "*** ***\n"
    assert files_holding(secret, state_home) == []
    monkeypatch.setenv("IPY_CONSOLELOG_MASK_SECRETS", "off")
    assert output_of(cl.submit("echo $MY_TOKEN", env={"MY_TOKEN": secret})) == f"{secret}\n"


def test_job_logs_rotate_as_the_settings_say(monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_MAX_BYTES", "10 KB")
    monkeypatch.setenv("IPY_CONSOLELOG_MAX_PARTS", "3")
    job = cl.submit("seq 5000")
    assert output_of(job).endswith("\n5000\n")
    assert len(list(job.log.path.parent.glob("*.log"))) == 3


def test_python_source_runs_like_a_script_in_the_working_folder(tmp_path):
    (tmp_path / "mine.py").write_text("VALUE = 'é'", encoding="utf-8")
    job = submit_python("""
import multiprocessing, mine
def shout(text):
    return text.upper()
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(shout, [mine.VALUE]))
    raise ValueError("at the end")
""")
    text = output_of(job)
    assert "É\n" in text
    assert '    raise ValueError("at the end")\n' in text
    assert job.exit_code == 1


def test_pipes_deliver_everything_and_then_close():
    source = "import sys; print('o' * 300_000); print('e' * 300_000, file=sys.stderr)"
    received = {"out": b"", "err": b""}
    with subprocess.Popen(python(source), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        pipes = OutputPipes(child.stdout.fileno(), child.stderr.fileno())
        while pipes.open:
            for kind, data in pipes.read(timeout=1):
                received[kind] += data
    assert received == {"out": b"o" * 300_000 + b"\n", "err": b"e" * 300_000 + b"\n"}


def test_of_two_pipes_the_one_written_to_first_is_read_first(tmp_path):
    pipe = subprocess.PIPE
    script = "read _; echo 1 >&2; echo 2; touch written; read _"
    with subprocess.Popen(script, shell=True, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        pipes = OutputPipes(child.stdout.fileno(), child.stderr.fileno())
        os.write(child.stdin.fileno(), b"\n")
        wait_until((tmp_path / "written").exists)
        assert pipes.read(timeout=1) == [("err", b"1\n"), ("out", b"2\n")]
        child.stdin.close()
        while pipes.open:
            pipes.read(timeout=1)


def test_a_recorder_that_cannot_start_says_why(monkeypatch, tmp_path):
    (tmp_path / "psutil.py").write_text("raise ImportError('a broken install')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(cl.ConsoleLogError, match="failed to start: ImportError: a broken install"):
        cl.submit("true")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pytest.raises(cl.ConsoleLogError, match="Cannot start a recorder"):
        cl.submit("true")


def test_an_interrupted_submission_starts_nothing(monkeypatch, tmp_path, state_home):
    def start_and_leave(command, **options):
        starter = start(command, **options)
        starter.stdout.close()  # As the interrupt does, but surely before the recorder looks.
        starter.stdout = io.BytesIO()
        return starter

    def interrupt(_output):
        raise KeyboardInterrupt

    start = daemons.spawn
    monkeypatch.setattr(daemons, "spawn", start_and_leave)
    monkeypatch.setattr(launch, "_read_reply", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cl.submit("touch ran")
    wait_until(lambda: not processes_using(state_home))
    assert cl.list_logs() == []
    assert not (tmp_path / "ran").exists()
