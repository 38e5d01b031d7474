"""With autosave on, the file stays whole with no page open, and pages never fight the server."""

import json

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Lab
from support.jupyter import HOSTS, Server, hosts, write_lab_settings
from support.outputs import executions
from support.restoring import PANEL, SETUP, Run, cells_of, click, printing, results

from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.file_state import NotSaved

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# The server gives a silent connection up after 3 s, rather than 90.
QUICK_PINGS = """
c.ServerApp.tornado_settings.update({"ws_ping_interval": 500, "ws_ping_timeout": 3000})
"""
CELLS = {
    "rate": "lr = 0.1; lr",
    "long": "print('before'); gate('away'); print('lr is', lr); display(HTML('<b>done</b>'))",
}
LONG = {"long": "print('before'); gate('away'); print('after'); gate('back')"}
DYING = "gate('away'); print('last words'); os.kill(os.getpid(), 9)"

in_every_host = pytest.mark.parametrize("host", hosts(), scope="module")
in_both_labs = pytest.mark.parametrize("host", hosts("lab", "oldest-lab"), scope="module")
in_lab = pytest.mark.parametrize("host", ["lab"], scope="module")


@pytest.fixture(scope="module")
def shared_server(autosaving_servers, host):
    server = autosaving_servers(**HOSTS[host], config=QUICK_PINGS)
    write_lab_settings(server.home, "notebook-extension/tracker", recordTiming=True)
    return server


def saving_state(run):
    (state,) = page_reports.load(str(run.file)).file.by_kernel.values()
    return state


def wait_until_saved_early(run, name, source):
    """Until the file has this source, and the server knows that version of the file."""

    def is_known():
        model = run.lab.server.http.get(f"api/contents/{run.file.name}?content=0&hash=1").json()
        return saving_state(run).known_hash == model["hash"]

    def has_source():
        return "".join(cells_of(run.on_disk())[name]["source"]) == source

    wait_until(lambda: has_source() and is_known(), what="the early save")


def change_and_run(run, rate):
    run.edit("rate", f"lr = {rate}; lr")
    if "added" not in cells_of(run.held()):
        run.add("added", "print('added', lr)", below="long")
    run.run_all()
    wait_until_saved_early(run, "rate", f"lr = {rate}; lr")


def wait_until_file_has(run, name, text):
    wait_until(lambda: text in str(cells_of(run.on_disk())[name]["outputs"]), what=text)


def without_times(content):
    """A notebook, with the names of its cells' times but not their values."""
    setup, *cells = content["cells"]  # The first cell's output names its log.
    for cell in cells:
        cell["metadata"]["execution"] = sorted(cell["metadata"]["execution"])
    return content | {"cells": [setup["source"], *cells]}


def edit_on_disk(run, name, source):
    content = run.on_disk()
    cells_of(content)[name]["source"] = source
    run.file.write_text(json.dumps(content))


@in_every_host
def test_the_file_is_whole_after_a_closed_page_a_sleep_and_a_kill(lab):
    stayed = Run(lab, CELLS)
    change_and_run(stayed, 0.15)
    stayed.release("away")
    stayed.wait_for_run_all()
    whole = without_times(stayed.save())
    stayed.close_gates()
    stayed.leave()

    run = Run(lab, CELLS)
    change_and_run(run, 0.15)
    lab.close()
    run.release("away")
    wait_until_file_has(run, "added", "added 0.15")
    assert without_times(run.on_disk()) == whole
    run.notebook.open()
    expect(run.notice).to_contain_text("While you were away, the outputs of 2 cells were saved")
    expect(run.notice).not_to_contain_text("Restored")

    run.close_gates()
    change_and_run(run, 0.2)
    expect(run.output("long")).to_have_text("before")
    lab.network.drop()
    lab.skip_time(600)
    run.release("away")
    wait_until_file_has(run, "added", "added 0.2")
    written = run.on_disk()
    assert "lr is 0.2" in str(results(written)["long"])
    run.add("typed", "# Typed on waking.", below="added")
    lab.network.mend()
    run.save()  # At once, before the page has noticed by itself that its socket is dead.
    expect(run.dialog).to_have_count(0)
    saved = run.on_disk()
    assert results(saved) == results(written) | {"typed": (None, [])}
    for name in ("long", "added"):
        times, written_times = (cells_of(each)[name]["metadata"] for each in (saved, written))
        assert times["execution"] == written_times["execution"]

    run.notebook.reconnect()  # Requests that went into the dead socket would never run.
    run.close_gates()
    run.edit("long", DYING)
    run.run_all()
    wait_until_saved_early(run, "long", DYING)
    run.leave()
    run.release("away")
    wait_until_file_has(run, "long", "SIGKILL")
    last_words, death = results(run.on_disk())["long"][1]
    assert (last_words["text"], death["ename"]) == ("last words\n", "DeadKernelError")


@pytest.mark.parametrize("host", hosts("lab", "notebook-7"), scope="module")
def test_a_server_that_is_stopped_saves_what_came_after_the_page_closed(
    context, tmp_path, monkeypatch, host
):
    with Server(tmp_path) as server:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))
        write_lab_settings(server.home, "docmanager-extension/plugin", autosave=True)
        lab = Lab(context, server, classic=host == "notebook-7")
        run = Run(lab, {"long": "pass"})
        run.edit("long", LONG["long"])
        run.run_all()
        wait_until_saved_early(run, "long", LONG["long"])
        lab.close()
        run.release("away")
        run.wait_at("back")
        server.process.terminate()
        server.process.wait(60)
        assert results(run.on_disk())["long"][1][0]["text"] == "before\nafter\n"


@in_both_labs
def test_anothers_edit_stops_the_early_save_and_still_raises_the_dialog(lab):
    run = Run(lab, LONG | printing("other"))
    edit_on_disk(run, "other", "# Theirs.")
    run.edit("other", "print('mine')")
    run.page.evaluate(f"""void {PANEL}.context.saveState.connect(
        (_, state) => {{ window.saveState = state }})""")
    run.run_all()
    run.page.wait_for_function("window.saveState == 'failed'")
    expect(run.dialog).to_have_count(0)
    run.start_saving()
    expect(run.dialog).to_contain_text("File Changed")
    assert "# Theirs." in run.text_on_disk()

    # After Overwrite, the server knows the file again.
    click(run.dialog, "Overwrite")
    wait_until_saved_early(run, "other", "print('mine')")
    run.leave()
    run.release("away", "back")
    wait_until_file_has(run, "other", "mine")


@in_both_labs
@pytest.mark.parametrize("choice", ["Discard", "Save"])
def test_closing_with_discard_stops_the_servers_saves(lab, choice):
    run = Run(lab, LONG)
    run.notebook.run(0)
    run.save()  # The file now lacks nothing that would make the page save early.
    run.notebook.start(1)
    expect(run.output("long")).to_have_text("before")
    before = run.file.read_bytes()
    run.page.evaluate(f"{PANEL}.close()")
    run.dialog.locator("button", has_text=choice).click()
    run.page.wait_for_function(f"!{PANEL}")
    run.release("away", "back")
    if choice == "Save":
        wait_until_file_has(run, "long", "after")
    else:
        wait_until(lambda: executions()[-1].cell == "long" and executions()[-1].ended)
        wait_until(lambda: saving_state(run).not_saved is NotSaved.DISCARDED)
        assert run.file.read_bytes() == before


@in_lab
def test_outputs_that_came_with_the_file_are_replaced(lab):
    def add_old_output(content):
        old = {"output_type": "stream", "name": "stdout", "text": "from last year\n"}
        cells_of(content)["long"] |= {"outputs": [old], "execution_count": 7}

    run = Run(lab, LONG, edit=add_old_output)
    run.run_all()
    wait_until(lambda: "last year" not in str(run.on_disk()), what="the early save")
    wait_until_saved_early(run, "long", LONG["long"])
    run.leave()
    run.release("away", "back")
    wait_until_file_has(run, "long", "after")


@in_lab
@pytest.mark.parametrize("case", ["unrecorded", "deleted"])
def test_nothing_is_saved_early_for_an_unrecorded_kernel_or_a_deleted_file(lab, case):
    setup = SETUP.replace("%consolelog on", "") if case == "unrecorded" else SETUP
    run = Run(lab, LONG | printing("other"), setup=setup)
    if case == "deleted":
        run.file.unlink()
    run.edit("other", "print('mine')")
    run.run_all()
    run.wait_at("away")
    for _ in range(3):  # The first review that finds the kernel recorded would start the save.
        with run.reviewed():
            pass
    expect(run.dialog).to_have_count(0)
    assert not run.file.exists() if case == "deleted" else "mine" not in run.text_on_disk()


@in_lab
def test_turning_autosave_off_reaches_the_server(lab):
    run = Run(lab, LONG)
    run.notebook.run(0)
    wait_until(lambda: page_reports.load(str(run.file)).file.by_kernel)
    assert saving_state(run).autosave
    lab.command("docmanager:toggle-autosave")
    try:
        wait_until(lambda: not saving_state(run).autosave)
    finally:
        lab.command("docmanager:toggle-autosave")
    wait_until(lambda: saving_state(run).autosave)


@in_lab
def test_a_tab_that_only_watches_never_causes_the_dialog(lab, context):
    run = Run(lab, LONG | printing("other"))
    run.run_all()
    expect(run.output("long")).to_have_text("before")
    watcher = run.elsewhere(Lab(context, lab.server))
    expect(watcher.output("long")).to_have_text("before")
    assert "before\\n" in str(watcher.save()["cells"][1]["outputs"])  # As its autosave does.
    run.edit("other", "# An edit.")
    run.save()
    assert "# An edit." in run.text_on_disk()

    run.release("away")
    expect(watcher.output("long")).to_contain_text("after")
    assert watcher.is_modified()
    watcher.start_saving()
    expect(watcher.notice).to_contain_text("This tab was not saved")
    watcher.page.evaluate("saving")
    run.release("back")
    expect(watcher.output("other")).to_have_text("other ran")
    watcher.page.wait_for_function(f"!{PANEL}.context.model.dirty")  # So autosave leaves it alone.
    for each in (run, watcher):
        expect(each.dialog).to_have_count(0)
    assert run.text("long") == "before\nafter\n"
    assert "# An edit." in run.text_on_disk()

    watcher.start_saving()
    expect(watcher.dialog).to_contain_text("File Changed")
    click(watcher.dialog, "Reload from Disk")
    expect(watcher.cell("other")).to_contain_text("# An edit.")
    expect(watcher.page.get_by_text("This tab was not saved")).to_have_count(0)
