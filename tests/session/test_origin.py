"""Each run knows what it was."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, wait_until
from support.cli import cli_here, start_cli
from support.handmade import HandMadeLog
from support.hosts import ON, IPythonHost, run_script
from support.kernel import Kernel
from support.logs import markers, records, texts

import ipy_consolelog as cl
from ipy_consolelog._journal.git import head_commit
from ipy_consolelog._journal.mask import Masker
from ipy_consolelog._journal.mask_command import mask_command
from ipy_consolelog._journal.origin import rank_and_launch
from ipy_consolelog._os.programs import python_of, words_of

KEYS = ("command", "cwd", "python", "git_commit", "rank")
SECRET = "x7Qk29fhZp41"


def git(*arguments):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.org", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def commit():
    git("commit", "--allow-empty", "-m", "More")
    return git("rev-parse", "HEAD")


@pytest.fixture
def head(monkeypatch):
    """The working folder becomes a repository, with a space in its name."""
    Path("my repo").mkdir()
    monkeypatch.chdir("my repo")
    git("init")
    return commit()


def origin(log):
    wait_until(lambda: log.info()["git_commit"])
    return [log.info()[key] for key in KEYS]


def use_git(script):
    """A PATH whose git runs this first."""
    Path("bin").mkdir()
    Path("bin/git").write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n')
    Path("bin/git").chmod(0o755)
    return f"{Path('bin').absolute()}:{os.environ['PATH']}"


def test_a_script_knows_its_arguments_folder_python_commit_and_rank(head):
    Path("train.py").write_text(
        "import ipy_consolelog.auto, ipy_consolelog as cl, os, sys\n"
        "os.chdir('/'); print(sys.argv[-1], cl.current().info()['rank'], cl.current().name)"
    )
    command = [sys.executable, "-u", "train.py", "--note", "<b>a b</b>", "--token", SECRET]
    subprocess.run(command, env=child_env(RANK="0", **ON), capture_output=True, check=True)
    (log,) = cl.list_logs()
    assert origin(log) == [[*command[:-1], "***"], os.getcwd(), sys.executable, head, 0]
    assert texts() == ["*** 0 train.py"]
    shown = cli_here("status", log.id).stdout.splitlines()
    for line in (
        f"command:      {sys.executable} -u train.py --note '<b>a b</b>' --token '***'",
        f"folder:       {os.getcwd()}",
        f"python:       {sys.executable}",
        f"git commit:   {head}",
        "rank:         0",
    ):
        assert line in shown


def test_a_job_knows_the_same_and_takes_a_name(head):
    Path("sub").mkdir()
    job = cl.submit(f"python -c pass --api-key {SECRET}", name="lr 0.1", cwd="sub")
    python = shutil.which("python")
    words = ["python", "-c", "pass", "--api-key", "***"]
    assert origin(job) == [words, os.path.abspath("sub"), python, head, None]
    assert job.name == job.log.name == job.info()["name"] == "lr 0.1"

    job_id = cli_here("submit", "--no-wait", "--name", "piped", "--", "echo a | cat").stdout.strip()
    job = cl.get_job(job_id)
    assert (job.name, job.info()["command"]) == ("piped", ["/bin/sh", "-c", "echo a | cat"])
    assert job.info()["python"] is None
    assert cl.submit(["true", "-token", SECRET]).name == "true -token ***"
    for name, problem in ((" ", "is empty"), (3, "must be a string")):
        with pytest.raises(cl.ConsoleLogError, match=f"The name {problem}"):
            cl.submit("true", name=name)


def test_an_old_record_and_a_foreign_file_give_nulls():
    HandMadeLog(runner="script")
    printed = json.loads(cli_here("status", "abc", "--json").stdout)
    assert {each[key] for each in (printed, cl.open_log("a.out").info()) for key in KEYS} == {None}
    assert cl.open_log("a.out").name == "a.out"


@pytest.mark.slow
def test_a_notebook_and_its_jobs_name_each_other(head):
    notebook = os.path.realpath("my run.ipynb")
    with Kernel(JPY_SESSION_NAME=notebook, **ON) as kernel:
        kernel.run("%consolelog submit --no-wait --submission-id one --name 'lr 0.1' -- true")
        kernel.run("%%consolelog submit --no-wait --submission-id two\nprint(2)")
        expected = ['submitted job=one name="lr 0.1"', 'submitted job=two name="python: print(2)"']
        wait_until(lambda: markers("submitted") == expected)
    session, *jobs = records()
    command, *rest = origin(cl.open_log(session["id"]))
    assert command[1:3] == ["-m", "ipykernel_launcher"]
    assert rest == [os.getcwd(), sys.executable, head, None]
    assert [job["submitted_by"] for job in jobs] == [session["id"]] * 2
    assert cl.get_job("one").info()["notebook"] == notebook
    assert f"submitted by: {session['id']}\n" in cli_here("status", "one").stdout
    assert Path(jobs[1]["command"][1]).read_text().strip() == "print(2)"


@pytest.mark.slow
def test_a_terminal_knows_its_origin(head):
    with IPythonHost(**ON) as terminal:
        terminal.run("1")
        command, *rest = origin(cl.list_logs()[0])
    assert command[1:3] == ["-m", "IPython"]
    assert rest == [os.getcwd(), sys.executable, head, None]


def test_a_slow_git_holds_nothing_up_and_its_answer_is_noted_later(head, monkeypatch):
    monkeypatch.setenv("PATH", use_git(f"until [ -e '{os.getcwd()}/go' ]; do sleep 0.05; done"))
    job = cl.submit("true")
    done = run_script("print('hello')", **ON)
    assert (done.stdout, done.stderr, job.wait()) == ("hello\n", "", "SUCCEEDED")
    logs = cl.list_logs()
    assert [log.info()["git_commit"] for log in logs] == [None, None]
    Path("go").touch()
    assert [origin(log)[3] for log in logs] == [head, head]


def test_a_commands_log_is_complete_when_run_ends_although_git_is_slow(head, monkeypatch):
    monkeypatch.setenv("PATH", use_git(f"until [ -e '{os.getcwd()}/go' ]; do sleep 0.05; done"))
    for count in range(1, 4):  # The recorder may or may not find run's last message waiting.
        with start_cli("run", "false") as run:
            assert run.wait(60) == 1
            assert [each["status"] for each in records()] == ["FAILED"] * count
    Path("go").touch()


def test_the_commit_is_found_in_every_kind_of_checkout(head, monkeypatch):
    git("worktree", "add", "../other")
    second = commit()
    git("pack-refs", "--all")
    git("init", "../empty")
    monkeypatch.setenv("GIT_DIR", os.path.abspath("../empty/.git"))
    found = [head_commit(folder) for folder in (".", "../other", "../empty", "..", "gone")]
    assert found == [second, head, None, None, None]
    monkeypatch.delenv("GIT_DIR")
    git("checkout", "--detach", head)
    assert head_commit(".") == head
    monkeypatch.setenv("PATH", "/nowhere")
    assert head_commit(".") is None


def test_secrets_in_a_command_are_masked_and_the_rest_is_left():
    key = "0123456789abcdef" * 3
    for given, expected in {
        f"t --token {SECRET} --seed 1": "t --token *** --seed 1",
        f"t --hf_token={SECRET} wandb.api_key=abc": "t --hf_token=*** wandb.api_key=***",
        "t -password hunter2 --password --next": "t -password *** --password --next",
        f"wandb login {key}": "wandb login ***",
        f"env MY_SECRET={SECRET} t {SECRET}": "env MY_SECRET=*** t ***",
        f"sh -c 't --token {SECRET} | cat'": "sh -c 't --token *** | cat'",
        "t postgres://ada:swordfish@db/x": "t postgres://ada:***@db/x",
        "t --tokenizer bert-base --max-tokens 100000000 --metric-key val_accuracy": None,
    }.items():
        words = words_of(given)
        assert mask_command(words, Masker()) == shlex.split(expected or given)
        assert mask_command(words, None) == words
    cut = mask_command(["ls", *["a-file.jpg"] * 100_000], Masker())
    assert (len(" ".join(cut)) < 10_010, cut[-1][-1]) == (True, "…")


def test_the_ranks_of_one_launch_share_what_no_other_launch_has():
    def torchrun(rank, folder, world="2"):
        return rank_and_launch(
            {"RANK": str(rank), "WORLD_SIZE": world, "LOCAL_WORLD_SIZE": "2", "SLURM_PROCID": "7"}
            | {"MASTER_ADDR": "gpu1", "MASTER_PORT": "29500", "TORCHELASTIC_RUN_ID": "none"}
            | {"TORCHELASTIC_ERROR_FILE": f"/tmp/{folder}/attempt_0/{rank % 2}/error.json"}
        )

    def srun(rank, step, tasks="4"):
        job = {"SLURM_JOB_ID": "42", "SLURM_NTASKS": tasks}
        return rank_and_launch(job | {"SLURM_PROCID": str(rank), "SLURM_STEP_ID": step})

    launches = [
        (torchrun(0, "a"), torchrun(1, "a")),
        (torchrun(0, "b"), torchrun(1, "b")),
        (torchrun(0, "c", world="4"), torchrun(3, "d", world="4")),
        (srun(0, "0"), srun(3, "0")),
        (srun(0, "1"), srun(2, "1")),
    ]
    assert [(one[0], other[0]) for one, other in launches] == [(0, n) for n in (1, 1, 3, 3, 2)]
    assert all(one[1] == other[1] for one, other in launches)
    assert len({one[1] for one, _ in launches}) == len(launches)
    assert srun(0, "0", tasks="1") == rank_and_launch({"RANK": "high"}) == (None, None)


def test_the_python_of_a_command_is_the_one_that_it_names_or_its_first_line_does():
    path = os.environ["PATH"]
    for name, first_line in {
        "a": sys.executable,
        "b": "/usr/bin/env python",
        "c": "/bin/sh",
    }.items():
        Path(name).write_text(f"#!{first_line}\n")
        Path(name).chmod(0o755)
    found = [python_of(each, os.getcwd(), path) for each in ("./a", "./b", "./c", "sh", "absent")]
    assert found == [sys.executable, shutil.which("python"), None, None, None]
