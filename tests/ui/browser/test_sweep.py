"""A cell's jobs as one table in JupyterLab, read through the server and through the kernel."""

import re
import subprocess

import pytest
from playwright.sync_api import expect
from support import child_env, wait_until
from support.browser import JobTableView, notebook_json, saved_text, wait_for_requests_to_stop
from support.cells import BUSY
from support.handmade import HandMadeLog
from support.jupyter import HOSTS, python_command

import ipy_consolelog as cl

pytestmark = [pytest.mark.browser, pytest.mark.slow]

TRAIN = """
import os, sys, time
seed = sys.argv[-1]
print("training with seed", seed)
while not os.path.exists(f"end-{seed}"): time.sleep(0.05)
if seed == "4": raise ValueError("<b>loss</b> is $nan$")
"""
SWEEP = """
import os, sys, ipy_consolelog as cl
os.environ["IPY_CONSOLELOG_MAX_LOCAL_JOBS"] = "2"
jobs = [cl.submit([sys.executable, "sweep.py", "--seed", str(seed)]) for seed in range({})]
for job in jobs: job.wait()
"""
# This notes the most rows that were ever shown as running at once.
COUNT_RUNNING = """(table) => new MutationObserver(() => {
    const running = table.querySelectorAll('.cl-link[data-look="running"]').length;
    window.mostRunning = Math.max(window.mostRunning ?? 0, running);
}).observe(table, { subtree: true, childList: true, attributes: true })"""


@pytest.fixture(scope="module")
def shared_server(autosaving_servers, host):
    server = autosaving_servers(**HOSTS[host])
    (server.root / "sweep.py").write_text(TRAIN)
    return server


@pytest.fixture
def lab(lab):
    yield lab
    if lab.is_classic and lab.page:
        lab.close()  # A page of Notebook 7 cannot open another notebook.


def end(lab, *seeds):
    for seed in seeds:
        (lab.server.root / f"end-{seed}").touch()


def test_twelve_jobs_wait_run_and_end_in_one_table_that_is_saved_and_exported(lab, context):
    notebook = lab.open(notebook_json(SWEEP.format(12)))
    notebook.start(0)
    table = JobTableView(notebook.output(0))
    table.root.evaluate(COUNT_RUNNING)
    expect(table.tally).to_have_text(["2 running", "10 pending"])
    expect(table.rows).to_have_text(
        [re.compile(f"^python sweep.py --seed {n} ") for n in range(12)]
    )
    assert table.root.bounding_box()["height"] < 450

    table.rows.nth(1).click()  # The kernel is busy.
    expect(table.log.rows).to_have_text(["training with seed 1"])
    end(lab, *range(5))
    expect(table.tally).to_have_text(["1 failed", "2 running", "5 pending", "4 succeeded"])
    expect(table.failed).to_contain_text("ValueError: <b>loss</b> is $nan$")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        notebook.page.keyboard.press(key)
    expect(table.log.state).to_have_text("Failed")
    notebook.page.keyboard.press("Escape")
    expect(table.log.root).to_have_count(0)
    assert notebook.page.evaluate("mostRunning") == 2

    # The rest end after the page and the kernel have gone.
    file = notebook.save()
    lab.close()
    (session,) = lab.server.http.get("api/sessions").json()
    lab.server.http.delete(f"api/sessions/{session['id']}")
    end(lab, *range(5, 12))
    wait_until(lambda: "<b>12 jobs: 1 failed, 11 succeeded</b>" in saved_text(file))

    command = python_command("from nbconvert.nbconvertapp import main; main()")
    subprocess.run([*command, "--to=html", "--template=basic", file], env=child_env(), check=True)
    export = context.new_page()
    export.set_content(file.with_suffix(".html").read_text())
    expect(export.locator("tbody tr")).to_have_count(12)
    failed = export.locator("tr", has_text="FAILED")
    expect(failed).to_contain_text(re.compile(r"--seed 4.*ValueError: <b>loss</b> is \$nan\$"))
    expect(failed.locator("code").first).to_have_css("color", "rgb(229, 57, 53)")

    notebook.open()
    table = JobTableView(notebook.output(0))
    table.failed.click()
    expect(table.log.rows.first).to_have_text("training with seed 4")


def test_a_boxed_table_is_live_and_shows_last_lines_while_the_kernel_is_busy(lab):
    made = [HandMadeLog(f"j{n}", type="job", name=f"python a.py --lr {n}") for n in range(120)]
    made[0].write("first words")
    boxed = "display(w.Box([cl.LogWidget([f'j{n}' for n in range(120)])]))"
    cell = f"import ipy_consolelog as cl, ipywidgets as w\n{boxed}\n{BUSY}"
    notebook = lab.open(notebook_json(cell))
    notebook.start(0)
    table = JobTableView(notebook.output(0))
    expect(table.tally).to_have_text(["120 running"])
    made[110].write("out of memory")
    made[110].finish(cl.Status.FAILED, exit_code=9)
    expect(table.rows.first).to_contain_text(re.compile(r"--lr 110.*exit code 9"))
    table.rows.first.click()
    expect(table.root).to_contain_text("out of memory")
    assert table.root.bounding_box()["height"] < 700

    (lab.server.root / "end-cell").touch()
    expect(table.log.rows).to_have_text(["out of memory"])
    table.rows.nth(1).click()
    expect(table.log.rows).to_have_text(["first words"])
    made[0].write("more words")
    expect(table.log.rows).to_have_text(["first words", "more words"])
    table.root.get_by_role("button", name="Show 20 more").click()
    expect(table.rows).to_have_count(120)


@pytest.mark.long
def test_a_cells_table_gives_way_to_a_boxed_one_and_is_still_saved(lab):
    cell = (
        "import ipy_consolelog as cl, ipywidgets as w\n"
        "jobs = [cl.submit(f'exit {code}') for code in (0, 3)]\n"
        "w.Box([cl.LogWidget(jobs)])"
    )
    notebook = lab.open(notebook_json(cell))
    notebook.run(0)
    boxed = JobTableView(notebook.output(0).locator(".widget-box"))
    expect(boxed.tally).to_have_text(["1 failed", "1 succeeded"])
    expect(JobTableView(notebook.output(0)).root).to_have_count(1)
    assert saved_text(notebook.save()).count("<b>2 jobs: 1 failed, 1 succeeded</b>") == 1


@pytest.mark.long
def test_a_table_whose_jobs_have_ended_or_are_lost_is_seldom_read(lab):
    HandMadeLog("lost", type="job").finish(cl.Status.LOST)
    notebook = lab.open(notebook_json("import ipy_consolelog as cl; cl.LogWidget(['lost'])"))
    notebook.run(0)
    expect(JobTableView(notebook.output(0)).tally).to_have_text(["1 lost"])
    wait_for_requests_to_stop(notebook.page, "_jobs")
