"""Real papermill and nbclient, as jobs and under `run`: a job and its kernels are one run."""

import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
from jobs.batch_notebooks import (
    ON_IPC,
    OUTCOMES,
    PRINTED,
    PRINTS,
    WAITS,
    as_json,
    assert_is_one_true_row,
    assert_printed_once,
    exported_text,
    ipc_kernels,  # noqa: F401
    submit,
    write_notebook,
)
from jobs.helpers import kill_recorder, record, wait_for_text
from jobs.slurm.slurm_cluster import slurm_id
from support import child_env, processes_using, wait_until
from support.cli import CLI, cli_here
from support.kernel import Kernel
from support.notifications import Receiver

import ipy_consolelog as cl
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import liveness, renames

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("ipc_kernels")]


def listed_ids():
    return [row["id"] for row in as_json("list")]


def kernel_of(job):
    [kernel_id] = wait_until(lambda: record(job).kernels)
    return liveness.load(kernel_id)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("client", ["papermill", "jupyter execute"])
def test_a_notebook_job_is_one_true_row(client, outcome, state_home):
    notebook = write_notebook(f"{outcome}.ipynb", PRINTS, WAITS, OUTCOMES[outcome][0])
    command = [*client.split(), notebook]
    if client == "papermill":  # Without --log-output, it shows its progress bar.
        command += ["out.ipynb", *(["--log-output"] if outcome == "good" else [])]
    job = submit(*command)
    wait_for_text(job, "WAITING")
    assert listed_ids() == [job.id]
    wait_until(lambda: (record(job).cell or {}).get("n") == 2)
    Path("go").touch()
    row = assert_is_one_true_row(job, outcome)
    assert outcome != "killed" or "In [3]" in row["error"]
    cell = cli_here("logs", job.id, "--cell", "3")
    assert_printed_once(cell.stdout, ["LAST"])
    assert cell.stderr == ""
    assert listed_ids() == [job.id]
    assert cli_here("search", "COMPLAINT").stdout.count("COMPLAINT") == 1
    kernel = as_json("status", kernel_of(job).id)
    assert (kernel["job"], kernel["notebook"]) == (job.id, str(Path(notebook).resolve()))
    assert cli_here("clean", job.id).returncode == 0
    assert [*state_home.glob("records/*"), *state_home.glob("[ko]*/*")] == []


def test_papermill_under_run_is_one_row_and_one_notification(state_home):
    write_notebook("failing.ipynb", PRINTS, OUTCOMES["failing"][0])
    with Receiver() as receiver:
        env = child_env(IPY_CONSOLELOG_NOTIFY=receiver.url, IPY_CONSOLELOG_NOTIFY_AFTER="0")
        command = [*CLI, "run", "--", "papermill", "failing.ipynb", "out.ipynb"]
        done = subprocess.run(command, env=env | ON_IPC, capture_output=True, text=True)
        assert receiver.all_titles(state_home) == ["failing.ipynb failed"]
    assert done.stdout == "DESCRIPTOR\n"  # This is all that papermill shows without `run`.
    [row] = as_json("list")
    assert (row["status"], row["error"]) == ("FAILED", "KeyError: 'lr'")
    assert_printed_once(cl.open_log(row["id"]).read(), [*PRINTED, "LAST"])
    assert exported_text(row["id"])[-1] == "LAST\n"


@pytest.mark.parametrize(
    "how", ["stop", *(pytest.param(each, marks=pytest.mark.long) for each in ("client", "both"))]
)
def test_a_job_that_is_ended_exports_its_notebook_up_to_the_last_line(how):
    job = submit("papermill", write_notebook("a.ipynb", PRINTS, WAITS), "out.ipynb")
    wait_for_text(job, "WAITING")
    if how == "stop":
        job.stop()
    else:
        for pid in [record(job).pid, *([kernel_of(job).pid] if how == "both" else [])]:
            psutil.Process(pid).kill()
    assert job.wait(60).name == ("STOPPED" if how == "stop" else "FAILED")
    assert exported_text(job.id)[-1] == "WAITING\n"
    assert listed_ids() == [job.id]


@pytest.mark.long
def test_off_stays_off_and_the_error_is_still_the_cells(state_home):
    write_notebook("a.ipynb", PRINTS, OUTCOMES["failing"][0])
    job = submit("papermill", "a.ipynb", "out.ipynb", env={"IPY_CONSOLELOG_TO_FILE": "0"})
    job.wait(60)
    assert record(job).error == "KeyError: 'lr'"
    assert "WARNING\n" not in job.log.read()
    assert [each.id for each in listing.load_all()] == [job.id]


def test_the_kernel_of_a_server_that_is_a_job_is_a_run_of_its_own():
    job = submit(sys.executable, "-c", "import time; time.sleep(600)")
    with Kernel(IPY_CONSOLELOG_RUN=job.id, IPY_CONSOLELOG_TO_FILE="1") as kernel:
        inherited = kernel.run("import os; print(os.environ.get('IPY_CONSOLELOG_RUN'))")
        assert inherited.stdout == "None\n"
        assert [row["job"] for row in as_json("list")] == [None, None]


@pytest.mark.slurm
@pytest.mark.usefixtures("slurm")
def test_papermill_on_slurm_is_one_true_row():
    jobs = {}
    for outcome, (cell, *_) in OUTCOMES.items():
        command = [
            "papermill",
            write_notebook(f"{outcome}.ipynb", PRINTS, cell),
            f"{outcome}.out.ipynb",
        ]
        jobs[outcome] = submit(*command, *(["--log-output"] * (outcome == "good")), slurm=True)
    for outcome, job in jobs.items():
        assert_is_one_true_row(job, outcome)
        assert "DESCRIPTOR" in Path(f"slurm-{slurm_id(job)}.out").read_text()
    assert sorted(listed_ids()) == sorted(job.id for job in jobs.values())


@pytest.mark.long
@pytest.mark.slurm
@pytest.mark.usefixtures("slurm")
def test_a_runner_that_takes_over_copies_each_of_the_kernels_lines_once():
    write_notebook("good.ipynb", PRINTS, WAITS, OUTCOMES["good"][0])
    job = submit("papermill", "good.ipynb", "out.ipynb", slurm=True)
    wait_for_text(job, "WAITING")
    wait_until(lambda: record(job).backend.get("kernel_cursors"))
    kernel = kernel_of(job)
    kill_recorder(job)
    Path("go").touch()
    wait_until(lambda: liveness.load(kernel.id).finished)
    assert_is_one_true_row(cl.get_job(job.id), "good")


@pytest.mark.long
@pytest.mark.slurm
@pytest.mark.usefixtures("slurm")
def test_each_task_of_an_array_has_its_own_kernel():
    write_notebook("a.ipynb", "import os; print('task', os.environ['SLURM_ARRAY_TASK_ID'])")
    array = submit("jupyter", "execute", "a.ipynb", slurm={"array": "0-1"})
    assert array.wait(120).name == "SUCCEEDED"
    for task in "01":
        assert exported_text(f"{array.id}_{task}") == [f"task {task}\n"]
        assert f"task {task}\n" in cl.open_log(f"{array.id}_{task}").read()
    assert "kernel" not in [row["runner"] for row in as_json("list")]


@pytest.mark.long
@pytest.mark.parametrize(
    "script",
    [
        "jupyter execute empty.ipynb a.ipynb empty.ipynb b.ipynb",
        "papermill --log-output a.ipynb 1.ipynb & papermill --log-output b.ipynb 2.ipynb; wait",
    ],
)
def test_a_job_with_several_notebooks_has_all_their_lines_and_its_own(script):
    for name in "ab":
        write_notebook(
            f"{name}.ipynb", f"for n in range(30_000): print('{name}', n)", "print('end')"
        )
    write_notebook("empty.ipynb", "")
    job = submit("sh", "-c", f"{script}; echo end")
    assert job.wait(120).name == "SUCCEEDED"
    lines = job.log.read().splitlines()
    for name in "ab":
        assert [e for e in lines if e[:2] == f"{name} "] == [f"{name} {n}" for n in range(30_000)]
        exported = cli_here("export", "--notebook", f"{name}.ipynb").stdout.strip()
        assert f"print('{name}', n)" in nbformat.read(exported, 4).cells[0].source
    assert lines.count("end") == 3
    assert listed_ids() == [job.id]
    assert "2 kernels. Name one" in cli_here("export", job.id).stderr


@pytest.mark.long
def test_a_notebook_that_is_not_recorded_keeps_lines_that_an_earlier_one_printed():
    write_notebook("a.ipynb", PRINTS)
    command = "papermill --log-output a.ipynb out.ipynb"
    job = submit("sh", "-c", f"{command}; IPY_CONSOLELOG_TO_FILE=0 {command}")
    assert job.wait(120).name == "SUCCEEDED"
    assert job.log.read().count("PLAIN\n") == 2


@pytest.mark.long
def test_the_program_after_a_killed_papermill_keeps_its_lines():
    write_notebook("a.ipynb", PRINTS, WAITS)
    then = "until [ -e go ]; do sleep 0.1; done; echo next; echo plain | tr a-z A-Z"
    job = submit("sh", "-c", f"exec 2>&1; papermill --log-output a.ipynb out.ipynb; {then}")
    wait_for_text(job, "WAITING")
    kernel = kernel_of(job)
    process = psutil.Process(kernel.pid)
    process.parent().kill()
    process.kill()
    wait_until(lambda: liveness.load(kernel.id).finished)
    Path("go").touch()
    assert job.wait(60).name == "SUCCEEDED"
    assert job.log.read().count("PLAIN\n") == 2


@pytest.mark.long
def test_a_restarted_recorder_goes_on_with_the_kernels_lines():
    write_notebook("a.ipynb", PRINTS, WAITS, OUTCOMES["failing"][0])
    job = submit("papermill", "a.ipynb", "out.ipynb")
    wait_for_text(job, "WAITING")
    psutil.Process(record(job).recorder_pid).kill()
    Path("go").touch()
    job.wait(60)
    assert_printed_once(job.log.read(), [*PRINTED, "LAST"])
    assert record(job).error == "KeyError: 'lr'"


@pytest.mark.parametrize(
    "command",
    [
        "jupyter nbconvert --execute --to notebook --output o.ipynb a.ipynb",
        pytest.param("papermill --cwd sub -p x b.ipynb a.ipynb o.ipynb", marks=pytest.mark.long),
    ],
)
def test_outside_a_job_a_kernel_is_named_by_its_notebook_but_no_page_takes_it(command, state_home):
    Path("sub").mkdir()
    path = str(Path(write_notebook("a.ipynb", "print(1)")).resolve())
    env = child_env(IPY_CONSOLELOG_TO_FILE="1", JPY_SESSION_NAME="/x.ipynb", PWD=str(Path.cwd()))
    subprocess.run(command.split(), env=env | ON_IPC, check=True, capture_output=True)
    wait_until(lambda: not processes_using(state_home))
    row = as_json("status", "--notebook", "a.ipynb")
    assert (row["name"], row["notebook"], row["job"]) == (path, path, None)
    assert cli_here("wait", "--notebook", "a.ipynb").returncode == 0
    # Pages and the saving server find a notebook's sessions in these two ways.
    kernel = liveness.load(row["id"])
    assert (kernel.kernel_id, renames.notebook_of(kernel)) == (None, None)
    assert not list(listing.newest_first(listing.Filters(notebook=path)))
