"""What every backend promises."""

import json
import subprocess
import time

import pytest
from jobs.helpers import files_holding, printed, python, wait_for_text
from support import child_env, wait_until
from support.cli import cli, cli_here, waits_for

import ipy_consolelog as cl

BACKENDS = [
    "local",
    pytest.param("ray", marks=pytest.mark.ray),
    pytest.param("slurm", marks=pytest.mark.slurm),
]


@pytest.fixture(params=BACKENDS)
def where(request):
    """The arguments of `submit` that choose a backend."""
    if request.param == "ray":
        return {"address": request.getfixturevalue("cluster").url}
    if request.param == "slurm":
        request.getfixturevalue("slurm")
        return {"slurm": True}
    return {}


def program(source):
    return python(f"import os, sys, time\nprint('begin')\n{source}")


def test_a_job_gets_its_words_and_variables_and_leaves_a_folded_masked_log(where, state_home):
    words = ["two words", "$HOME `id` ;*'\"", "a\n#SBATCH --hold\n#PBS -h\n", "", "é"]
    source = "print(ascii(sys.argv[1:])); print('1%\\r100%'); print(os.environ['MY_API_TOKEN'])"
    env, before = {"MY_API_TOKEN": "hunter2hunter2"}, time.time()
    job = cl.submit([*program(source), *words], env=env, name="trial", **where)
    assert job.wait(60) is cl.Status.SUCCEEDED
    shown, bar, secret = printed(job)
    assert (shown, bar, job.exit_code, job.name) == (ascii(words), "100%", 0, "trial")
    assert "hunter2" not in secret
    assert not files_holding("hunter2hunter2", state_home)
    assert before - 1 <= job.log.tail(1)[0].time.timestamp() <= time.time()
    assert cli_here("search", "-l", "100%").stdout.split() == [job.id]
    (listed,) = json.loads(cli_here("list", "--json").stdout)
    assert (listed, listed["incomplete"]) == (job.info(), None)
    job.stop()
    assert job.status() is cl.Status.SUCCEEDED
    assert cli_here("clean", job.id).returncode == 0
    assert not files_holding(job.id, state_home / "slurm")
    assert not (state_home / "jobs" / job.id).exists()


def test_submit_tails_to_an_unfinished_last_line_and_exits_with_the_jobs_code(where):
    flags = ["--address", where["address"]] if "address" in where else ["--slurm"] * len(where)
    source = "for n in range(5000): print(n)\nprint(end='last'); sys.exit(7)"
    done = cli("submit", *flags, "--", *program(source))
    assert done.stdout.splitlines()[-5001:] == [*map(str, range(5000)), "last"]
    assert done.returncode == 7
    assert "failed with exit code 7" in done.stderr


def test_a_job_outlives_its_submitter_prints_live_and_can_be_stopped_by_anyone(where):
    arguments = f"{program('time.sleep(600)')!r}, **{where!r}"
    source = f"import ipy_consolelog as cl; print(cl.submit({arguments}).id)"
    job = cl.get_job(subprocess.check_output(python(source), env=child_env(), text=True).strip())
    wait_for_text(job, "begin\n")
    wait_until(lambda: job.status() is cl.Status.RUNNING)
    with pytest.raises(TimeoutError):
        job.wait(0.01)
    assert cli_here("clean", job.id).returncode == 1
    assert "was stopped" in cli_here("stop", job.id).stderr
    assert job.status() is cl.Status.STOPPED
    assert cli_here("wait", job.id).returncode != 0


def test_a_follower_gets_each_line_once_and_then_the_exception(where, tmp_path):
    wait = waits_for(tmp_path / "go")
    source = f"print('one'); os.system({wait!r}); print('two'); raise KeyError('k')"
    job = cl.submit(program(source), submission_id=tmp_path.name, **where)
    with pytest.raises(cl.ConsoleLogError, match="already taken"):
        cl.submit("true", submission_id=job.id, **where)
    seen = []
    for line in job.log.follow():
        seen.append(line.text)
        if line.text == "one":
            (tmp_path / "go").touch()
    assert [text for text in seen if text in ("one", "two")] == ["one", "two"]
    assert seen[-1] == job.info()["error"] == "KeyError: 'k'"
    assert (job.status(), job.exit_code) == (cl.Status.FAILED, 1)


def test_wait_returns_once_the_job_has_ended_with_its_code(where):
    job = cl.submit(program("sys.exit(7)"), **where)
    done = cli_here("wait", job.id)
    assert (done.returncode, job.status()) == (7, cl.Status.FAILED)
    assert "failed with exit code 7" in done.stderr
