"""Never harming a notebook outranks restoring it."""

import json
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Lab, wait_for_requests_to_stop
from support.jupyter import COLLABORATION_PYTHON
from support.outputs import executions
from support.restoring import PANEL, Run, click, miss, printing, results

from ipy_consolelog._store.outputs import page_reports

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def script(name):
    """HTML that leaves a trace in the page if it is trusted."""
    return f"<p>{name}</p><script>(window.ran ??= new Set()).add('{name}')</script>"


def scripts_run(run):
    return sorted(run.page.evaluate("[...(window.ran ?? [])]"))


def html_output(text):
    return {"output_type": "display_data", "data": {"text/html": text}, "metadata": {}}


def edit_file(run, edit):
    content = run.on_disk()
    cells = {cell["id"]: cell for cell in content["cells"]}
    edit(cells)
    run.file.write_text(json.dumps(content | {"cells": list(cells.values())}))


def test_cells_that_were_changed_meanwhile_are_at_most_offered(lab):
    cells = printing("moved", "deleted", "edited", "declined", "replaced")
    run = miss(lab, cells | {"split": "print('one')\nprint('two')"})
    own = {"output_type": "stream", "name": "stdout", "text": "from elsewhere\n"}

    def edit(cells):
        del cells["deleted"]
        cells["edited"]["source"] = cells["declined"]["source"] = "print('new')"
        cells["replaced"] |= {"outputs": [own], "execution_count": 99}
        cells["half"] = cells["split"] | {"id": "half", "source": "print('one')"}
        cells["split"] = cells.pop("split") | {"source": "print('two')"}
        cells["moved"] = cells.pop("moved")

    edit_file(run, edit)
    run.come_back()
    expect(run.output("moved")).to_have_text("moved ran")
    expect(run.notice).to_contain_text("can be restored for 4 cells")
    expect(run.remark("edited")).to_contain_text("edited")
    expect(run.remark("replaced")).to_contain_text("other outputs")
    held = results(run.held())
    assert "deleted" not in held
    assert [held[name] for name in ("edited", "half", "split")] == [(None, [])] * 3
    assert held["replaced"] == (99, [own])

    click(run.remark("replaced"), "Preview")
    expect(run.remark("replaced")).to_contain_text("replaced ran")
    assert results(run.held()) == held
    click(run.remark("replaced"), "Restore")
    expect(run.output("replaced")).to_have_text("replaced ran")
    click(run.remark("declined"), "Dismiss")
    expect(run.notice).to_contain_text("can be restored for 2 cells")

    click(run.notice, "Undo")
    assert results(run.held())["replaced"] == (99, [own])
    assert results(run.held())["moved"] == (None, [])
    run.leave()
    run.come_back()
    expect(run.notice).to_contain_text("can be restored for 2 cells")
    assert not run.is_modified()
    assert not run.outputs("moved")


def test_an_open_preview_outlasts_a_new_comparison_and_can_be_closed(lab):
    run = miss(lab, printing("replaced", "other"))
    own = html_output("from elsewhere")

    def edit(cells):
        cells["replaced"]["outputs"] = [own]
        cells["other"]["source"] = "# Edited."

    edit_file(run, edit)
    run.come_back()
    offer = run.remark("replaced")
    preview = offer.locator(".cl-remark-preview")
    click(offer, "Preview")
    expect(preview).to_contain_text("replaced ran")

    run.on_cell("replaced", "cell.model.sharedModel.setSource('x = 1')")
    click(run.remark("other"), "Restore")  # This starts a review of every cell.
    expect(offer).to_contain_text("edited")
    expect(preview).to_contain_text("replaced ran")
    click(offer, "Preview")
    expect(preview).to_have_count(0)
    assert run.outputs("replaced") == [own]


def test_what_was_cleared_run_again_or_stripped_does_not_come_back(lab):
    run = miss(lab, printing("cleared", "kept") | {"again": "n = globals().get('n', 0) + 1; n"})
    run.come_back()
    expect(run.output("again")).to_contain_text("1")
    run.command("cleared", "clear-cell-output")
    run.notebook.run(run.index("again"))
    run.leave()  # Without saving, so the file has none of this.
    run.come_back()
    expect(run.output("kept")).to_have_text("kept ran")
    assert [each["data"]["text/plain"] for each in run.outputs("again")] == ["2"]
    assert not run.outputs("cleared")
    run.wait_until_nothing_runs()

    whole = run.save()
    run.leave()
    run.come_back()
    assert not run.is_modified()
    assert results(run.held()) == results(whole)
    expect(run.notice).to_have_count(0)

    run.leave()
    subprocess.run([sys.executable, "-m", "nbstripout", "--keep-id", run.file], check=True)
    run.come_back()
    wait_for_requests_to_stop(lab.page, "/consolelog/")
    assert not run.is_modified()
    assert not any(cell["outputs"] for cell in run.held()["cells"])
    expect(run.notice).to_have_count(0)


# Not by `route`, which in Firefox cannot pass on a request's body.
HOLD_BACK_A_REVIEW = """() => {
    const { json } = Response.prototype;
    Response.prototype.json = async function () {
        const answer = await json.call(this);
        const isReview = this.url.includes("/notebook/review");
        // An earlier answer may be for the tab that was closed.
        if (isReview && answer.cells.some(({ action }) => action === "restore")) {
            Response.prototype.json = json;
            window.heldBack = answer;
            await new Promise((resolve) => { window.letThrough = resolve });
        }
        return answer;
    };
}"""


def test_what_the_user_does_while_an_answer_is_on_its_way_wins(lab):
    run = miss(lab, printing("edited", "cleared", "deleted", "moved", "untouched"))
    wait_until(lambda: any(each.cell == "last" for each in executions()))
    wait_until(lambda: "last" in page_reports.load(str(run.file)).cells)
    lab.page.evaluate(HOLD_BACK_A_REVIEW)
    run.notebook.open()
    answer = lab.page.wait_for_function("window.heldBack").json_value()
    run.on_cell("edited", "cell.model.sharedModel.setSource('x = 1')")
    run.command("cleared", "clear-cell-output")
    run.command("deleted", "delete-cell")
    run.command("moved", "move-cell-down")
    assert sum(each["action"] == "restore" for each in answer["cells"]) >= 5
    lab.page.evaluate("letThrough()")

    expect(run.output("untouched")).to_have_text("untouched ran")
    expect(run.output("moved")).to_have_text("moved ran")
    expect(run.remark("edited")).to_contain_text("edited")
    assert not run.outputs("edited")
    assert not run.outputs("cleared")


def test_a_copy_gets_nothing_and_a_renamed_notebook_gets_everything(lab):
    run = miss(lab, printing("only"))
    shutil.copy(run.file, run.root / f"copy-{run.file.name}")
    with run.reviewed():
        duplicate = run.elsewhere(lab, f"copy-{run.file.name}")
    assert not duplicate.outputs("only")
    assert not duplicate.is_modified()
    duplicate.leave()

    renamed = f"renamed-{run.file.name}"
    lab.server.http.patch(f"api/contents/{run.file.name}", json={"path": renamed})
    expect(run.elsewhere(lab, renamed).output("only")).to_have_text("only ran")


def test_a_damaged_store_gets_one_line_and_large_outputs_come_in_pieces(lab):
    large = "for n in range(9): display({'text/plain': str(n), 'x/y': 'x' * 10**6}, raw=True)"
    run = miss(lab, {"large": large} | printing("after"))
    index = max(
        lab.server.state.glob("outputs/*/index.jsonl"), key=lambda each: each.stat().st_mtime
    )
    with index.open("a") as file:
        file.write("not JSON\n")
    run.come_back()
    expect(run.notice).to_contain_text("are damaged")
    expect(run.prompt("large")).to_have_text("[3]:")
    expect(run.output("large")).to_have_text("012345678")
    expect(run.output("after")).to_have_text("after ran")
    click(run.notice, "Close this notice")
    expect(run.notice).to_have_count(0)


def test_a_file_without_cell_ids_gets_offers_by_source(lab):
    def downgrade(content):
        content["nbformat_minor"] = 4
        for cell in content["cells"]:
            cell.pop("id", None)

    run = miss(lab, printing("old"), edit=downgrade)
    content = run.on_disk()  # Some versions of Lab upgrade it as they save.
    downgrade(content)
    run.file.write_text(json.dumps(content))
    run.come_back()
    expect(lab.page.locator(".cl-remark").first).to_contain_text("Only its source matches")
    expect(run.notebook.output(2).first).to_have_text("")
    click(run.notice, "Restore all")
    expect(run.notebook.output(2)).to_have_text("old ran")


def test_two_tabs_both_stay_live_and_nothing_is_doubled(lab, context):
    cells = {"long": "print('one'); gate('away'); print('two'); gate('back'); print('three')"}
    run = Run(lab, cells | printing("queued"))
    run.run_all()
    expect(run.output("long")).to_have_text("one")
    run.save()
    other = run.elsewhere(Lab(context, lab.server))
    run.release("away")
    expect(other.output("long")).to_contain_text("two")
    # Lab gives a cell that is moved a new model.
    for each in (run, other):
        each.command("long", "move-cell-down")
    run.release("back")
    for each in (run, other):
        expect(each.output("queued")).to_have_text("queued ran")
        expect(each.output("long")).to_contain_text("three")
        each.wait_until_nothing_runs()
        assert each.text("long") == "one\ntwo\nthree\n"

    other.notebook.run(other.index("queued"))
    expect(run.prompt("queued")).to_have_text("[4]:")
    assert run.text("queued") == other.text("queued") == "queued ran\n"


def test_in_an_untrusted_notebook_only_what_the_user_ran_here_gets_to_run(lab):
    cells = {name: f"display(HTML({script(name)!r}))" for name in ("restored", "offered")}
    run = miss(lab, cells)

    def edit(cells):
        cells["offered"]["source"] = "# Edited."
        cells["offered"]["outputs"] = [html_output(script("replaced"))]
        cells["planted"] = cells["offered"] | {"id": "planted"}
        cells["planted"]["outputs"] = [html_output(script("planted"))]

    edit_file(run, edit)
    run.come_back()
    expect(run.output("restored")).to_contain_text("restored")
    click(run.remark("offered"), "Preview")
    expect(run.remark("offered").locator(".cl-remark-preview")).to_contain_text("offered")
    click(run.remark("offered"), "Restore")
    expect(run.output("offered")).to_contain_text("offered")
    assert scripts_run(run) == ["restored"]

    click(run.notice, "Undo")
    expect(run.output("offered")).to_contain_text("replaced")
    assert not run.on_cell("restored", "return cell.model.trusted")
    assert scripts_run(run) == ["restored"]


class TestWithAutoRestoreOff:
    @pytest.fixture
    def shared_server(self, servers):
        return servers(config="c.ConsoleLogApp.auto_restore = False")

    def test_it_only_offers_and_what_is_accepted_stays_untrusted(self, context, server):
        running = f"display(HTML({script('offered')!r})); gate('back'); print('went on')"
        run = Run(Lab(context, server), {"first": "gate('away')", "running": running})
        run.run_all()
        run.wait_at("away")
        run.save()  # Which signs it, so its empty cells are trusted.
        run.leave()
        run.release("away")
        run.wait_at("back")
        run.come_back()
        expect(run.remark("running")).to_contain_text("turned off")
        assert not run.is_modified()
        click(run.notice, "Restore all")
        expect(run.prompt("running")).to_have_text("[*]:")
        run.release("back")
        expect(run.output("running")).to_contain_text("went on")
        expect(run.prompt("running")).to_have_text("[3]:")
        run.save()
        run.leave()
        run.come_back()
        expect(run.output("running")).to_contain_text("offered")
        assert not scripts_run(run)


class TestWithCollaboration:
    @pytest.fixture
    def shared_server(self, servers):
        return servers(python=COLLABORATION_PYTHON)

    def test_it_stands_back(self, context, server):
        made = []
        context.on("request", lambda request: made.append(request.url))
        run = Run(Lab(context, server), {"long": "print('seen'); gate('away'); print('missed')"})
        assert run.page.evaluate(f"{PANEL}.context.model.collaborative")
        run.run_all()
        expect(run.output("long")).to_have_text("seen")
        run.release("away")
        run.wait_for_run_all()
        assert run.text("long") == "seen\nmissed\n"
        assert not [url for url in made if "/consolelog/api/v1/notebook/" in url]

        question = {"path": run.file.name, "kernel": None, "cells": []}
        answer = server.http.post("consolelog/api/v1/notebook/review", json=question)
        assert answer.json()["stands_back"]


class TestWithCollaborationTurnedOff:
    @pytest.fixture
    def shared_server(self, servers):
        return servers(python=COLLABORATION_PYTHON, config="c.YDocExtension.disable_rtc = True")

    def test_it_restores(self, context, server):
        run = miss(Lab(context, server), printing("missed"))
        run.come_back()
        expect(run.output("missed")).to_have_text("missed ran")
