"""Coming back to changes that were never saved, with autosave off, and taking a restore back."""

import random

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import wait_for_requests_to_stop
from support.outputs import executions
from support.restoring import PANEL, Run, cells_of, click, miss, printing, results

from ipy_consolelog._notebooks.stream_folding import fold_stream
from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.values import CellReport, ReportState

pytestmark = [pytest.mark.browser, pytest.mark.slow]

OTHER_CODE = "came from other code"

_IS_CUT_OFF = """(notice) => {
    const box = notice.closest(".cl-restore-header").getBoundingClientRect();
    return [...notice.querySelectorAll("span, button")].some((each) => {
        const { right, bottom } = each.getBoundingClientRect();
        return right > box.right || bottom > box.bottom || each.scrollWidth > each.clientWidth + 1;
    });
}"""


def test_the_code_that_ran_is_offered_back_with_its_outputs(lab):
    secret = "import os; os.environ['MY_API_TOKEN'] = 'hunter2hunter2'"

    def change(run):
        run.edit("rate", "print('*** lr is', 0.15)")
        run.edit("masked", "print(len('hunter2hunter2'))")
        run.add("added", "print('added ran')  # " + "and a long comment " * 9, below="rate")
        run.add("second", "print('second ran')", below="added")

    cells = {
        "secret": secret,
        "rate": "print('lr is', 0.1)",
        "masked": "print(0)",
        "quiet": "x = 1",
    }
    run = miss(lab, cells | printing("plain"), before_running=change, saves=False)
    lab.page.set_viewport_size({"width": 1280, "height": 900})
    run.come_back()
    assert "lr is', 0.1)" in run.text_on_disk()  # With autosave off, nothing wrote the file.
    assert not any(cell["outputs"] for cell in run.on_disk()["cells"])
    expect(run.notice).to_contain_text("Restored the outputs of 1 cell.")
    expect(run.notice).to_contain_text("2 cells were run but never saved.")
    expect(run.notice).to_contain_text("puts back the code that ran in 1 cell")
    wait_until(lambda: not run.notice.evaluate(_IS_CUT_OFF), what="the notice to fit")
    expect(run.remark("rate")).to_contain_text("print('*** lr is', 0.15)")
    expect(run.remark("masked")).to_contain_text("print(len('***'))")

    click(run.notice, "Restore all")
    expect(run.output("rate")).to_have_text("*** lr is 0.15")
    expect(run.output("masked")).to_contain_text("14")
    assert run.source("rate") == "print('*** lr is', 0.15)"
    click(run.notice, "Undo")
    assert (run.source("rate"), run.outputs("rate")) == ("print('lr is', 0.1)", [])
    click(run.notice, "Redo")
    saved = cells_of(run.save())
    assert saved["rate"]["source"] == ["print('*** lr is', 0.15)"]
    assert saved["masked"]["source"] == ["print(0)"]
    label, result = saved["masked"]["outputs"]
    assert OTHER_CODE in label["data"]["text/plain"][0]
    assert result["text"] == ["14\n"]

    click(run.notice, "Put back")  # The offer has outlasted the save.
    expect(run.output("added")).to_have_text("added ran")
    expect(run.output("second")).to_have_text("second ran")
    assert list(results(run.held()))[2:6] == ["rate", "added", "second", "masked"]
    expect(run.notice).not_to_contain_text("never saved")


def test_a_never_saved_cell_that_is_left_out_is_not_offered_again(lab):
    run = miss(lab, {}, before_running=lambda run: run.add("new", "1", below="first"), saves=False)
    run.come_back()
    with run.reviewed():
        click(run.notice, "Leave out")
    run.leave()
    run.come_back()
    expect(run.notice).to_have_count(0)
    assert "new" not in results(run.held())


def test_undo_spares_later_changes_can_be_taken_back_and_ends_at_a_save(lab):
    running = "print('one'); gate('back'); print('two')"
    run = Run(lab, {"first": "gate('away')", **printing("edited", "kept"), "running": running})
    run.run_all()
    run.wait_at("away")
    run.save()
    run.leave()
    run.release("away")
    run.wait_at("back")
    run.come_back()
    expect(run.notice).to_contain_text("Restored the outputs of 3 cells.")
    run.edit("edited", "print('edited ran')  # A note.")
    click(run.notice, "Undo")
    assert [run.text(name) for name in ("edited", "kept", "running")] == ["edited ran\n", "", ""]
    with run.reviewed():
        click(run.notice, "Redo")
    assert [run.text(name) for name in ("kept", "running")] == ["kept ran\n", "one\n"]

    run.leave()  # The server, too, has taken the Undo back.
    run.come_back()
    expect(run.output("kept")).to_have_text("kept ran")
    click(run.notice, "Undo")
    click(run.notice, "Redo")
    run.release("back")
    expect(run.prompt("running")).to_have_text("[5]:")
    assert run.text("running") == "one\ntwo\n"
    run.save()
    expect(run.notice).to_contain_text("Restored the outputs of 3 cells.")
    expect(run.notice.get_by_role("button", name="Undo")).to_have_count(0)


def test_a_cell_that_a_crash_kept_from_running_says_that_its_result_is_older(lab):
    crash = "gate('away')\nif os.path.exists('end-crash'): os.kill(os.getpid(), 9)"
    run = Run(lab, {"crash": crash} | printing("later"))

    def report_of_later():
        return page_reports.load(str(run.file)).cells.get("later", CellReport())

    run.release("away")
    run.run_all()
    run.wait_for_run_all()
    run.save()
    run.close_gates()
    wait_until(lambda: report_of_later().state is ReportState.SAVED)
    run.run_all()
    wait_until(lambda: report_of_later().state is ReportState.QUEUED)
    run.wait_at("away")
    run.leave()
    run.release("crash", "away")
    wait_until(lambda: executions()[-1].was_cut_short)
    run.come_back()
    expect(run.output("later")).to_have_text("later ran")
    expect(run.remark("later")).to_contain_text("from an earlier run")
    expect(run.remark("later")).to_contain_text("because the kernel died")
    expect(run.output("crash")).to_contain_text("SIGKILL")

    # The cell printed nothing, so without the error it would look like a success.
    (death,) = cells_of(run.save())["crash"]["outputs"]
    assert death["ename"] == "DeadKernelError"
    run.leave()
    run.come_back()
    assert run.outputs("crash") == [death]

    lab.command("notebook:clear-all-cell-outputs")
    run.save()
    wait_for_requests_to_stop(lab.page, "/consolelog/")
    run.leave()
    run.come_back()
    assert not any(cell["outputs"] for cell in run.held()["cells"])
    expect(lab.page.locator(".cl-restore-notice, .cl-remark")).to_have_count(0)
    assert not lab.page.evaluate(f"{PANEL}.context.model.dirty")


def test_streams_are_folded_as_the_page_folds_them(lab):
    pieces = ["a", "bc", "long", "\r", "\r", "\n", "\b"]
    texts = ["".join(random.Random(seed).choices(pieces, k=12)) + "end" for seed in range(25)]
    run = Run(lab, {"texts": f"for text in {texts!r}: print(text, end=''); display(0)"})
    run.run_all()
    run.wait_for_run_all()
    shown = ["".join(each["text"]) for each in run.outputs("texts") if "text" in each]
    assert shown == list(map(fold_stream, texts))
