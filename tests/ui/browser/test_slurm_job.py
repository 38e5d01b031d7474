"""A cell's view of a job on a real Slurm."""

import os
import signal

import pytest
from jobs.helpers import record
from jobs.slurm.slurm_cluster import running_slurm, slurm_id
from playwright.sync_api import expect
from support.browser import JobTableView, notebook_json
from support.cells import BUSY
from support.cli import waits_for
from support.jupyter import Server

import ipy_consolelog as cl

pytestmark = [pytest.mark.browser, pytest.mark.slurm]


@pytest.fixture(scope="module")
def slurm():
    with running_slurm() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_server(slurm, tmp_path_factory):
    config = f"import os; os.environ.update({slurm.env!r})"
    with Server(tmp_path_factory.mktemp("server"), config=config) as server:
        yield server


def test_a_cell_shows_a_job_from_pending_to_its_exit_code_and_can_stop_one(lab, slurm):
    submit = "%consolelog submit --slurm-option hold --submission-id {} -- '{}'"
    ending = submit.format("ending", f"echo begun; {waits_for('end-job')}; echo the end; exit 7")
    endless = submit.format("endless", "sleep 600")
    notebook = lab.open(notebook_json("%load_ext ipy_consolelog", ending, endless, BUSY))
    for index in range(3):
        notebook.run(index)
    notebook.start(3)
    expect(notebook.output(3)).to_contain_text("busy")
    view, job = notebook.view(1), cl.get_job("ending")
    expect(view.state).to_have_text("Pending")
    expect(view.root).to_contain_text("Waiting for its owner to release it")
    expect(view.root).to_contain_text(f"slurm:{slurm_id(job)}")

    slurm.run("scontrol", "release", slurm_id(job))
    expect(view.state).to_have_text("Running")
    expect(view.rows).to_have_text(["begun"])
    os.kill(record(job).recorder_pid, signal.SIGKILL)  # The server starts another.
    (lab.server.root / "end-job").touch()
    expect(view.state).to_have_text("Failed")
    expect(view.root).to_contain_text("exit code 7")
    expect(view.rows).to_have_text(["begun", "the end"])

    notebook.view(2).stop()
    expect(notebook.view(2).state).to_have_text("Stopped")
    expect(notebook.view(2).root).not_to_contain_text("· ran ")
    assert slurm.states()[slurm_id(cl.get_job("endless"))] == "CANCELLED"
    expect(notebook.output(3)).not_to_contain_text("idle")


def test_an_array_gets_a_table_of_its_tasks_whose_first_row_stops_them_all(lab):
    command = "echo task $SLURM_ARRAY_TASK_ID; [ $SLURM_ARRAY_TASK_ID = 1 ] && exit 7; sleep 600"
    submit = f"job = cl.submit({command!r}, slurm={{'array': '1-3%1'}})"
    notebook = lab.open(notebook_json(f"import ipy_consolelog as cl\n{submit}\njob.wait()"))
    notebook.start(0)
    table = JobTableView(notebook.output(0))
    expect(table.tally).to_have_text(["1 failed", "1 running", "1 pending"])
    expect(table.failed).to_contain_text("exit code 7")
    table.rows.nth(2).click()
    expect(table.log.rows).to_have_text(["task 2"])

    table.rows.filter(has_text="All tasks").click()
    table.log.stop()
    expect(table.tally).to_have_text(["1 failed", "2 stopped"])
