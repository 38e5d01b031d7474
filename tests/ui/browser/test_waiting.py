"""`wait --notebook` with a real page: it has an open one save, and waits out a silent one."""

import subprocess

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Lab
from support.cli import cli_here, start_cli
from support.jupyter import HOSTS
from support.restoring import PANEL, Run, cells_of

from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.values import ReportState

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# The server gives a silent connection up after 3 s, rather than 90.
QUICK_PINGS = """
c.ServerApp.tornado_settings.update({"ws_ping_interval": 500, "ws_ping_timeout": 3000})
"""
CELLS = {"long": "print('before'); gate('away'); print('after')", "last": "6 * 7"}
BARS = """
import ipywidgets, tqdm, tqdm.notebook
for bar in (tqdm.tqdm, tqdm.notebook.tqdm):
    for _ in bar(range(20)): time.sleep(0.02)
ipywidgets.IntSlider()
"""


@pytest.fixture(scope="module")
def shared_server(autosaving_servers, host):
    return autosaving_servers(**HOSTS[host], config=QUICK_PINGS)


@pytest.fixture
def lab(lab):
    yield lab
    if lab.is_classic and lab.page:  # A page of Notebook 7 opens only one notebook.
        lab.close()


def wait_until_reported(run, cell, state):
    def has_state():
        report = page_reports.load(str(run.file)).cells.get(cell)
        return report and report.state is state

    wait_until(has_state, what=f"{cell} to be reported as {state}")


def start(lab, cells=CELLS):
    """The page saves early, because it alone has the outputs of the cell that began recording."""
    run = Run(lab, cells)
    run.run_all()
    run.wait_at("away")
    wait_until_reported(run, "setup", ReportState.SAVED)
    return run


def wait(run):
    """Returns the command's result, and the cells that the file had as it returned."""
    done = cli_here("wait", "--notebook", str(run.file))
    return done, cells_of(run.on_disk())


def assert_waits_until_whole(run):
    done, cells = wait(run)
    assert done.returncode == 0, done.stderr
    assert "".join(cells["long"]["outputs"][0]["text"]) == "before\nafter\n"
    assert cells["last"]["outputs"][0]["data"] == {"text/plain": ["42"]}
    return cells


def test_an_open_page_saves_and_a_silent_one_is_waited_out(lab):
    run = start(lab)
    run.edit("last", "6 * 7  # edited while queued")
    run.release("away")
    assert_waits_until_whole(run)
    assert not run.is_modified()

    run.close_gates()
    run.run_all()
    run.wait_at("away")
    wait_until_reported(run, "last", ReportState.QUEUED)
    lab.network.drop()
    run.release("away")
    assert assert_waits_until_whole(run)["last"]["execution_count"] == 6
    lab.network.mend()
    expect(run.dialog.filter(has_text="File Changed")).to_have_count(0)


@pytest.mark.long
def test_a_page_that_has_slept_still_saves_when_asked(lab):
    run = start(lab)
    lab.network.drop()
    run.release("away")
    assert_waits_until_whole(run)
    lab.network.mend()
    expect(run.output("last")).to_contain_text("42")
    run.wait_until_nothing_runs()
    run.edit("last", "print('after waking')")
    run.command("last", "run-cell")
    expect(run.output("last")).to_have_text("after waking")
    done, cells = wait(run)
    assert (done.returncode, cells["last"]["execution_count"]) == (0, 4), done.stderr


@pytest.mark.long
def test_an_open_page_does_not_save_over_another_programs_edit(lab):
    run = start(lab)
    edited = run.text_on_disk().replace("6 * 7", "6 * 8")
    run.file.write_text(edited)
    run.release("away")
    done, _ = wait(run)
    assert (done.returncode, run.text_on_disk()) == (3, edited)
    assert "another program or page has changed it" in done.stderr
    expect(run.dialog.filter(has_text="File Changed")).to_have_count(0)


@pytest.mark.long
def test_of_two_tabs_the_one_with_the_users_changes_saves(lab, context):
    run = start(lab)
    watcher = run.elsewhere(Lab(context, lab.server, classic=lab.is_classic))
    run.add("added", "'not run'", below="last")
    run.release("away")
    assert "added" in assert_waits_until_whole(run)
    for tab in (run, watcher):
        expect(tab.dialog).to_have_count(0)


@pytest.mark.long
@pytest.mark.parametrize("is_open", [True, False])
def test_widgets_redraws_and_late_updates_do_not_make_a_saved_file_look_stale(lab, is_open):
    cells = {
        "shown": "handle = display('old', display_id=True); print('password=hunter2hunter2')",
        "bars": BARS,
        "cleared": "for n in range(3): clear_output(wait=True); print(n)",
        **CELLS,
        "update": "handle.update('new')",
    }
    run = start(lab, cells)
    if not is_open:
        run.leave()
    run.release("away")
    assert "new" in str(assert_waits_until_whole(run)["shown"]["outputs"])


@pytest.mark.long
def test_it_follows_a_restart_and_a_rename_and_an_interrupt_is_a_failure(lab):
    run = start(lab)
    run.page.evaluate(f"{PANEL}.sessionContext.session.kernel.interrupt()")
    assert wait(run)[0].returncode == 1

    run.close_gates()
    run.page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
    run.run_all()
    run.wait_at("away")
    with start_cli("wait", "--notebook", str(run.file)) as waiter:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                waiter.wait(3)
            run.notebook.name = f"new-{run.notebook.name}"
            run.page.evaluate(f"{PANEL}.context.rename('{run.notebook.name}')")
            run.release("away")
            assert (waiter.wait(), run.file.name in waiter.stderr.read()) == (0, True)
        finally:
            waiter.kill()
    assert "after" in str(cells_of(run.on_disk())["long"]["outputs"])


@pytest.mark.long
def test_a_notebook_cannot_wait_for_itself(lab):
    run = Run(lab, {"waits": "%consolelog wait --notebook {os.environ['JPY_SESSION_NAME']}"})
    run.run_all()
    expect(run.output("waits")).to_contain_text("would wait for ever")
