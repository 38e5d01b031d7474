"""`max_local_jobs`: further jobs wait their turn, and each job has a slot of its own."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from jobs.helpers import files_holding, guard_of, is_gone, kill_recorder, python, record
from support import WINDOWS, child_env, processes_using, wait_until
from support.cli import CLI, cli_here, start_cli
from support.kernel import Kernel
from support.manual import blocks

import ipy_consolelog as cl
from ipy_consolelog._config.job_settings import max_local_jobs
from ipy_consolelog._jobs.local import slots
from ipy_consolelog._jobs.submission import make_submission, with_inherited_context
from ipy_consolelog._notifications.occasions import work_began
from ipy_consolelog._os import process, system
from ipy_consolelog._os.conventions import join_command
from ipy_consolelog._os.process_tree import TAG_VARIABLE
from ipy_consolelog._store.runs import records

LIMIT = "IPY_CONSOLELOG_MAX_LOCAL_JOBS"
PENDING, RUNNING = cl.Status.PENDING, cl.Status.RUNNING
# It prints its slot, and runs until the file that its argument names exists.
HOLDER = """
import os, sys, time
print(os.environ["IPY_CONSOLELOG_SLOT"])
while not os.path.exists(sys.argv[1]): time.sleep(0.01)
"""


@pytest.fixture
def limit(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return lambda number: monkeypatch.setenv(LIMIT, str(number))


def hold(until, **options):
    return cl.submit([*python(HOLDER), until], **options)


def slot_of(job):
    return int(wait_until(job.log.read, what="the job to start"))


def wait_for_places(*jobs):
    wanted = [
        (PENDING, f"Waiting for a slot, number {n + 1} in the queue.") for n in range(len(jobs))
    ]
    wait_until(lambda: [(record(each).status, record(each).message) for each in jobs] == wanted)


def is_hibernating(job):
    return "consolelog-waiting" in psutil.Process(record(job).recorder_pid).cmdline()


def test_jobs_wait_in_order_show_their_place_and_can_be_stopped(limit, state_home):
    limit(2)
    a, b, c, d, e, f = (hold(name, env={"MY_TOKEN": "correct-horse-battery"}) for name in "abcdef")
    assert (slot_of(a), slot_of(b)) == (0, 1)
    wait_for_places(c, d, e, f)
    assert "number 3 in the queue" in cli_here("status", e.id).stdout
    assert "number 4 in the queue" in cli_here("list").stdout
    assert f.info()["command"][-1] == "f"
    assert files_holding("correct-horse-battery", state_home) == []
    assert "is waiting to start" in cli_here("clean", f.id).stderr

    assert cli_here("stop", e.id).stderr == f"Job {e.id} was stopped. It never started.\n"
    c.stop()
    wait_for_places(d, f)
    for stopped in (c, e):
        assert (stopped.wait(), stopped.exit_code) == (cl.Status.STOPPED, None)
        assert (stopped.log.read(), stopped.info()["incomplete"]) == ("", None)
        assert record(stopped).began is None

    Path("b").touch()
    assert slot_of(d) == 1
    assert work_began(record(d)) == record(d).began >= record(b).ended
    wait_for_places(f)
    psutil.Process(record(a).pid).kill()
    assert slot_of(f) == 0
    Path("d").touch()
    Path("f").touch()
    assert cli_here("wait", d.id, f.id).returncode == 0
    wait_until(lambda: not processes_using(state_home), what="the runners and guards to exit")
    assert list(Path().glob("consolelog-*")) == []


def test_each_job_obeys_its_own_limit_and_one_without_any_never_waits(limit):
    limit(1)
    first, second = hold("first"), hold("end")
    limit(3)
    third = hold("end")
    limit(0)
    unlimited = hold("unlimited", env={"IPY_CONSOLELOG_SLOT": "7"})
    assert (slot_of(first), slot_of(unlimited)) == (0, 1)
    Path("first").touch()
    first.wait()
    wait_for_places(second, third)
    Path("unlimited").touch()
    assert (slot_of(second), slot_of(third)) == (0, 1)


def test_a_program_that_cannot_run_is_refused_at_once_or_fails_in_its_turn(limit, tmp_path):
    limit(1)
    hold("go")
    with pytest.raises(cl.ConsoleLogError, match="'no-such-program': command not found"):
        cl.submit(["no-such-program"])
    (folder := tmp_path / "folder").mkdir()
    doomed, last = cl.submit(python(""), cwd=folder), hold("go")
    wait_for_places(doomed, last)
    if not WINDOWS:  # There, the error does not say that the folder is at fault.
        folder.rmdir()
        Path("go").touch()
        assert doomed.wait() is cl.Status.FAILED
        assert "Choose another working folder" in doomed.info()["message"]
        assert (last.wait(), slot_of(last)) == (cl.Status.SUCCEEDED, 0)


@pytest.mark.parametrize("value", ["-1", "two", "1.5"])
def test_a_bad_limit_starts_no_job(limit, value):
    limit(value)
    result = cli_here("submit", "--", *python(""))
    assert result.returncode == 1
    assert f"{LIMIT} cannot be '{value}'. Use a whole number from 1 up, or 0" in result.stderr
    assert cli_here("list", "--json").stdout == "[]\n"


@pytest.mark.parametrize("path", ["native", "portable"])
def test_a_waiting_job_keeps_its_place_unless_its_guard_is_killed_too(limit, monkeypatch, path):
    if path == "portable":
        monkeypatch.setenv(system.PORTABLE_VARIABLE, "1")
    limit(1)
    hold("go")
    a, b, c, d, e = (hold("go") for _ in range(5))
    wait_until(lambda: all(map(is_hibernating, (b, c, d))))
    for job in (a, c):
        killed = record(job).recorder_pid
        psutil.Process(killed).kill()
        wait_until(lambda job=job, killed=killed: record(job).recorder_pid != killed)
    guard_of(d).kill()
    wait_for_places(a, b, c, d, e)

    for job in (a, b):
        kill_recorder(job)
        assert "never started" in record(job).message
        assert job.info()["incomplete"] is None
    wait_for_places(c, d, e)
    wait_until(lambda: is_hibernating(e))
    psutil.Process(record(e).recorder_pid).terminate()  # A shutdown does this.
    assert e.wait() is cl.Status.STOPPED
    Path("go").touch()
    assert [(job.wait(), job.log.read()) for job in (c, d)] == [(cl.Status.SUCCEEDED, "0\n")] * 2
    assert record(c).ended <= record(d).began


# The first is called just before the parent is told to start the job, and the second just after.
@pytest.mark.parametrize("step", ["encode", "read_start_report"])
def test_a_job_whose_runner_is_killed_as_it_starts_the_job_runs_once(limit, monkeypatch, step):
    limit(1)
    hold("go")
    Path("sitecustomize.py").write_text(f"""
import os
from ipy_consolelog._jobs.local import job_process
def die(_):
    open({os.path.abspath("killed")!r}, "x").close()
    os.kill(os.getpid(), 9)
if not os.path.exists({os.path.abspath("killed")!r}):
    job_process.{step} = die
""")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    job = cl.submit("echo ran | tee -a runs; exit 7")
    Path("go").touch()
    assert (job.wait(), job.exit_code, job.info()["incomplete"]) == (cl.Status.FAILED, 7, None)
    assert job.log.read() == Path("runs").read_text() == "ran\n"
    assert Path("killed").exists()


def test_a_job_that_outlives_its_runner_keeps_its_slot(limit):
    limit(1)
    slot_of(lost := hold("go"))
    kill_recorder(lost)
    waiting = hold("go")
    assert waiting.status() is PENDING
    Path("go").touch()
    assert (waiting.wait(), slot_of(waiting)) == (cl.Status.SUCCEEDED, 0)


def test_background_children_keep_the_slot_until_they_are_stopped_and_a_daemon_does_not(limit):
    limit(2)
    start = "import subprocess as s; print(s.Popen(['sleep', '600'], {}).pid)".format
    silent = "stdout=s.DEVNULL, stderr=s.DEVNULL"
    daemon = cl.submit(python(start(f"start_new_session=True, {silent}")))
    daemon.wait()
    leavers = [cl.submit(python(start(how))) for how in (silent, "start_new_session=True")]
    waiting = [hold("end"), hold("end")]
    wait_until(lambda: record(waiting[0]).message.count("has left a process") == 2)
    for leaver, job in zip(leavers, waiting, strict=True):
        assert (leaver.wait(), job.status()) == (cl.Status.SUCCEEDED, PENDING)
        leaver.stop()
        slot_of(job)
        assert is_gone(int(leaver.log.read()))
    assert not is_gone(int(daemon.log.read()))


def test_a_cluster_job_inherits_no_slot(monkeypatch):
    monkeypatch.setenv("IPY_CONSOLELOG_SLOT", "1")
    submission = with_inherited_context(make_submission("true", None, None, None, None))
    assert "IPY_CONSOLELOG_SLOT" not in submission.env


def test_a_job_may_submit_and_wait_unless_that_could_never_end(limit):
    inner = [*python(HOLDER), "."]
    driver = f"""
import ipy_consolelog as cl
job = cl.submit({inner!r})
job.wait()
print(job.log.read(), end="")"""
    limit(2)
    job = cl.submit(python(driver))
    assert (job.wait(), job.log.read()) == (cl.Status.SUCCEEDED, "1\n")
    limit(1)
    for command in (python(driver), [*CLI, "submit", "--", *inner]):
        job = cl.submit(command)
        assert job.wait(timeout=60) is cl.Status.FAILED
        queued = cl.get_job(re.search(r"Waiting for job (\w+) would never end", job.log.read())[1])
        assert (queued.wait(), slot_of(queued)) == (cl.Status.SUCCEEDED, 0)


def test_a_job_with_a_huge_environment_waits_too(limit):
    limit(1)
    hold("go")
    env = {f"LARGE_{n}": "x" * 30_000 for n in range(10)}
    job = cl.submit(python("import os; print(len(os.environ['LARGE_9']))"), env=env)
    wait_for_places(job)
    Path("go").touch()
    assert (job.wait(), job.log.read()) == (cl.Status.SUCCEEDED, "30000\n")


def test_another_host_or_boot_has_a_queue_of_its_own_and_sees_heartbeats(limit, monkeypatch):
    limit(1)
    hold("go")
    first, second = hold("go"), hold("go")
    wait_for_places(first, second)
    with slots.open_queue(slots.folder_of_this_host()) as queue:
        queue.waiting[1].saved -= 60
        records.save(records.Record(**vars(record(second)) | {"heartbeat": time.time() - 60}))
    assert time.time() - record(second).heartbeat < 30
    monkeypatch.setattr(process, "host_key", lambda: "another")
    with slots.open_queue(slots.folder_of_this_host()) as queue:
        assert queue.tickets == []


def test_a_new_boot_deletes_only_the_queues_that_nobody_uses(limit):
    running, ended = hold("go"), cl.submit(python(""))
    ended.wait()
    queues = Path(slots.folder_of_this_host()).parent
    for name, job, days in (("busy", running, 30), ("recent", ended, 1), ("old", ended, 30)):
        (queues / name).mkdir()
        (queues / name / "queue").write_text(f'[{{"id": "{job.id}", "tag": "", "limit": 0}}]')
        os.utime(queues / name, (time.time() - days * 24 * 3600,) * 2)
    with slots.open_queue(str(queues / "new")):
        assert {"busy", "recent", "old"} & set(os.listdir(queues)) == {"busy", "recent"}


@pytest.mark.skipif(WINDOWS, reason="Windows has no POSIX sessions.")
def test_a_stranger_that_reuses_the_pid_of_an_ended_job_does_not_hold_its_slot():
    with subprocess.Popen(
        ["sh", "-c", "exec 3<&0; cat <&3 & exit"],
        stdin=subprocess.PIPE,
        env=os.environ | {TAG_VARIABLE: "own"},
        start_new_session=True,
    ) as leader:
        leader.wait()
        wait_until(slots.Ticket("id", "own", 1, session=leader.pid).is_alive)
        assert not slots.Ticket("id", "other", 1, session=leader.pid).is_alive()


@pytest.mark.parametrize("fault", ["unwritable", "no locks"])
def test_an_unusable_queue_refuses_only_a_job_with_a_limit(limit, monkeypatch, state_home, fault):
    if fault == "unwritable":
        state_home.mkdir(exist_ok=True)
        (state_home / "local").touch()
    else:
        Path("sitecustomize.py").write_text(
            "from ipy_consolelog._os import locks\n"
            "def refuse(fd): raise OSError(38, 'Function not implemented')\n"
            "locks._acquire = refuse"
        )
        monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    job = cl.submit(python("import os; print(os.environ.get('IPY_CONSOLELOG_SLOT'))"))
    assert (job.wait(), job.log.read()) == (cl.Status.SUCCEEDED, "None\n")
    limit(1)
    with pytest.raises(cl.ConsoleLogError, match="Cannot use the queue for max_local_jobs"):
        cl.submit(python(""))
    assert os.listdir(state_home / "jobs") == [job.id]


@pytest.mark.skipif(WINDOWS, reason="Windows cannot send Ctrl-C to one process.")
def test_the_command_line_says_that_a_job_waits_and_does_not_call_it_running(limit):
    limit(1)
    hold("go")
    with start_cli("submit", "--submission-id", "j", "--", *python("")) as submit:
        assert "Submitted job j" in submit.stderr.readline()
        assert "number 1 in the queue" in submit.stderr.readline()
        submit.send_signal(signal.SIGINT)
        assert "Job j is still waiting to start" in submit.stderr.read()
    assert cl.get_job("j").status() is PENDING


def test_outside_ipython_the_limit_comes_from_its_configuration_file(limit, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    (config := tmp_path / "profile_default/ipython_config.py").parent.mkdir()

    def limit_with(source):
        config.write_text(source)
        os.utime(config, (len(source),) * 2)  # Some disks store times only to the second.
        return max_local_jobs()

    assert limit_with("open('ran', 'x')") == 0
    assert not Path("ran").exists()
    assert limit_with("c = get_config()\nc.ConsoleLog.max_local_jobs = 1 + 1") == 2
    with pytest.raises(cl.ConsoleLogError, match=r"ipython_config\.py cannot be 'two'"):
        limit_with("c.ConsoleLog.max_local_jobs = 'two'")
    with pytest.raises(cl.ConsoleLogError, match=r"Cannot read max_local_jobs .*NameError"):
        limit_with("c.ConsoleLog.max_local_jobs = two")
    limit(3)
    assert max_local_jobs() == 3


@pytest.mark.slow
def test_a_kernels_jobs_obey_its_settings_and_outlive_it(tmp_path, monkeypatch):
    (profile := tmp_path / "ipython/profile_default").mkdir(parents=True)
    (profile / "ipython_config.py").write_text("c.ConsoleLog.max_local_jobs = 1")
    cell = f"%%consolelog submit --submission-id {{}}\n{HOLDER.replace('sys.argv[1]', repr('go'))}"
    with Kernel(IPYTHONDIR=str(profile.parent)) as kernel:
        kernel.run("%load_ext ipy_consolelog\nimport ipy_consolelog as cl")
        kernel.run(cell.format("a"))
        kernel.run(cell.format("b"))
        kernel.run("%config ConsoleLog.max_local_jobs = 'many'")
        kernel.run(
            "try: cl.submit('echo')\nexcept Exception as e: open('error', 'w').write(str(e))"
        )
        assert "max_local_jobs cannot be 'many'" in Path("error").read_text()
        kernel.run(f"%env {LIMIT}=bad\n%config ConsoleLog.max_local_jobs = 2")
        kernel.run(cell.format("c"))
        kernel.run(f"!{join_command(CLI)} submit --no-wait --submission-id d -- hostname")
    a, b, c, d = map(cl.get_job, "abcd")
    wait_for_places(b, c, d)
    Path("go").touch()
    assert [job.wait() for job in (a, b, c, d)] == [cl.Status.SUCCEEDED] * 4


def test_the_manuals_example_gives_each_running_job_its_own_gpu():
    (example,) = (block for _, block in blocks("python") if "CUDA_VISIBLE_DEVICES" in block)
    Path("train.py").write_text(
        "import os, time\n"
        "print(gpu := os.environ['CUDA_VISIBLE_DEVICES'])\n"
        "open(f'gpu{gpu}', 'x').close(); open(f'used{gpu}', 'w').close()\n"
        "while not os.path.exists('used1'): time.sleep(0.01)\n"
        "time.sleep(0.3); os.remove(f'gpu{gpu}')"
    )
    subprocess.run([sys.executable, "-c", example], env=child_env(), check=True)
    jobs = [
        cl.get_job(each) for each in os.listdir(Path(os.environ["IPY_CONSOLELOG_HOME"], "jobs"))
    ]
    assert [job.status() for job in jobs] == [cl.Status.SUCCEEDED] * 4
    assert {job.log.read() for job in jobs} == {"0\n", "1\n"}
