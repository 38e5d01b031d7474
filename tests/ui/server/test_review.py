"""The rules of restoring, asked of a real server about a real kernel. The test plays the page."""

import json
import os
import shutil
import signal
import uuid
from pathlib import Path

import pytest
from support import wait_until
from support.hosts import ON
from support.kernel import Kernel
from support.logs import records
from support.notebooks import HandMadeSession
from support.outputs import send_cell

from ipy_consolelog._notebooks.model import WidgetForm
from ipy_consolelog._os.system import IS_LINUX
from ipy_consolelog._store.outputs.index import open_index
from ipy_consolelog._ui.server import output_patches

API = "consolelog/api/v1"
WAIT = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n"


def stream(text):
    return {"output_type": "stream", "name": "stdout", "text": text}


def patched(answer):
    return [each["output"] for each in answer["patch"]["outputs"]]


class Page:
    def __init__(self, server, kernel):
        self.server, self.kernel = server, kernel
        self.path = f"{uuid.uuid4().hex}.ipynb"
        self.sources = {}

    def post(self, route, **fields):
        body = {"path": self.path, "kernel": self.kernel.id, **fields}
        return self.server.http.post(f"{API}/notebook/{route}", json=body)

    def note(self, cell, state, **fields):
        self.post("notes", reports=[{"cell": cell, "state": state, **fields}]).raise_for_status()

    def start(self, cell, source):
        self.sources[cell] = source
        request = send_cell(self.kernel.client, source, cell)
        self.note(cell, "queued", request=request, source=source)
        return request

    def run(self, cell, source):
        request = self.start(cell, source)
        wait_until(lambda: self.review(cell).get("state") in ("ok", "error"))
        return request

    def review(self, cell, *outputs, **fields):
        """The answer for a cell that holds these outputs."""
        asked = {
            "id": cell,
            "source": self.sources.get(cell),
            "count": None,
            "is_empty": not outputs,
        }
        asked |= {"outputs": outputs} | fields
        self.answer = self.post("review", cells=[asked]).raise_for_status().json()
        return next(iter(self.answer["cells"]), {})

    def verdict(self, cell, *outputs, **fields):
        return self.review(cell, *outputs, **fields).get("action")


@pytest.fixture
def page(server):
    with Kernel(MY_TOKEN="open-sesame-42", **ON) as kernel:
        yield Page(server, kernel)


def test_only_an_empty_cell_or_one_with_outputs_that_we_know_is_restored(page):
    page.run("a", "print('first run')")
    request = page.run("a", "print('one'); print('two'); 3")
    answer = page.review("a")
    assert (answer["action"], answer["count"], answer["request"]) == ("restore", 2, request)
    whole = patched(answer)
    assert (whole[0], whole[1]["data"]) == (stream("one\ntwo\n"), {"text/plain": "3"})

    assert page.verdict("a", *whole, count=2) == "keep"
    assert page.verdict("a", stream("one\ntw")) == "restore"
    assert page.verdict("a", stream("first run\n"), count=1) == "restore"
    assert page.verdict("a", receiving=request) == "watch"
    script = {"output_type": "display_data", "data": {"text/html": "<script>"}, "metadata": {}}
    for others in ([stream("someone else's\n")], [whole[0], script]):
        offer = page.review("a", *others)
        assert (offer["action"], "patch" in offer) == ("offer", False)
        assert patched(page.review("a", *others, wants_offer=True)) == whole
    assert "edited" in page.review("a", source="print('edited')")["reason"]
    assert "Only its source" in page.review("new", source=page.sources["a"])["reason"]
    assert page.review("new", source="never run") == {}


def test_what_was_saved_whole_cleared_or_dismissed_stays_away(page):
    for state in ("saved", "cleared", "dismissed"):
        request = page.run(state, "print('kept')")
        page.note(state, state, request=request)
        assert page.review(state) == {}
        page.run(state, "print('again')")
        assert page.verdict(state) == "restore"


def test_a_saved_cell_is_reopened_when_a_later_one_updates_its_display(page):
    request = page.run("a", "handle = display('old', display_id=True)")
    (old,) = patched(first := page.review("a"))
    page.note("a", "saved", request=request)
    page.run("b", "handle.update('new')")
    assert patched(page.review("a", old, count=1))[0]["data"] == {"text/plain": "'new'"}
    assert page.review("a") == {}  # It has been stripped since.
    (update,) = page.review("a", cursor=first["cursor"])["patch"]["updates"]
    assert update["display"] == first["patch"]["outputs"][0]["display"]


def test_a_cells_own_text_is_never_replaced_by_its_masked_twin(page):
    page.run("a", "import os; t = os.environ['MY_TOKEN']; print('is', t); display(t); print(t)")
    shown = {"output_type": "display_data", "data": {"text/plain": "'open-sesame-42'"}}
    held = [stream("is open-sesame-42\n"), shown | {"metadata": {}}]
    answer = page.review("a", *held)
    assert (answer["action"], patched(answer)) == ("restore", [*held, stream("***\n")])
    assert page.verdict("a", *held, stream("open-sesame-42\n"), count=1) == "keep"


def test_a_frame_that_was_cleared_is_still_known_as_part_of_its_execution(page):
    loop = "for n in range(9): clear_output(wait=True); print('frame', n); display(n)"
    page.run("a", f"from IPython.display import clear_output\n{loop}")
    third = {"output_type": "display_data", "data": {"text/plain": "3"}, "metadata": {}}
    assert page.verdict("a", stream("frame 3\n"), third) == "restore"
    assert page.verdict("a", stream("frame 30\n"), third) == "offer"


def test_a_running_cell_goes_on_from_its_cursor_and_queued_ones_are_told_apart(page):
    page.start("a", f"print('before')\n{WAIT}print('after'); 1 / 0")
    page.start("b", "print('never')")
    first = wait_until(lambda: (it := page.review("a")).get("patch", {}).get("outputs") and it)
    assert (first["state"], page.review("b")["state"]) == ("running", "queued")
    log = f"{API}/logs/{records()[0]['id']}"
    assert page.server.http.get(f"{log}/cells").json()["queued"] == ["print('never')"]
    assert "patch" not in page.review("a", cursor=first["cursor"])

    Path("go").touch()
    wait_until(lambda: page.review("b")["state"] == "skipped")
    rest = page.review("a", cursor=first["cursor"])
    assert (rest["state"], rest["patch"]["reset"], page.answer["busy"]) == ("error", False, False)
    assert [each.get("text") for each in patched(rest)] == ["after\n", None]


def test_showing_a_display_again_updates_the_copy_that_the_page_has(page):
    page.start("a", f"display(1, display_id='d')\n{WAIT}display(2, display_id='d');")
    first = wait_until(lambda: (it := page.review("a")).get("patch", {}).get("outputs") and it)
    Path("go").touch()
    wait_until(lambda: page.review("a")["state"] == "ok")
    patch = page.review("a", cursor=first["cursor"])["patch"]
    assert [each["data"] for each in patch["updates"]] == [{"text/plain": "2"}]


def test_large_outputs_come_in_pieces(page):
    page.run("a", "for n in range(30): display({'image/png': f'{n:04}' * 100_000}, raw=True)")
    answers = [page.review("a")]
    while answers[-1]["patch"]["more"]:
        answers.append(page.review("a", cursor=answers[-1]["cursor"]))
    images = [each["data"]["image/png"] for answer in answers for each in patched(answer)]
    assert (len(answers) > 2, [int(each[:4]) for each in images]) == (True, list(range(30)))


def test_only_the_kernel_just_before_is_restored_and_its_queue_never_ran(page):
    page.start("a", f"print('last words')\n{WAIT}")
    page.start("b", "pass")
    wait_until(lambda: page.review("a").get("patch", {}).get("outputs"))
    os.kill(page.kernel.pid, signal.SIGKILL)
    wait_until(lambda: page.review("b").get("state") == "dropped")
    page.kernel.restart(now=True)
    page.run("c", "pass")
    answer = page.review("a")
    assert (answer["action"], answer["state"], answer["message"][:7]) == (
        "restore",
        "died",
        "It died",
    )
    page.kernel.restart(now=True)
    page.run("c", "pass")
    assert page.review("a")["reason"] == "It ran on an earlier kernel."


def test_a_notebook_is_known_by_its_path_through_renames_and_a_copy_is_not_it(page, server):
    folder = uuid.uuid4().hex
    (server.root / folder).mkdir()
    page.path = f"{folder}/{page.path}"
    page.run("a", "print('mine')")
    original, page.path = page.path, "copy.ipynb"
    assert page.review("a") == {}

    server.http.patch(f"api/contents/{folder}", json={"path": f"{folder}2"}).raise_for_status()
    page.path = original.replace(folder, f"{folder}2")
    wait_until(lambda: page.verdict("a") == "restore")
    page.path = original
    assert page.review("a") == {}


def test_a_torn_newer_or_missing_store_is_one_line(page, server):
    page.run("a", "print('kept')")
    page.kernel.manager.shutdown_kernel()
    folder = (
        server.state / "outputs" / wait_until(lambda: records()[0]["ended"] and records()[0])["id"]
    )
    with (folder / "1" / "0.jsonl").open("a") as segment:
        segment.write('{"type": "str')
    assert [each["text"][:12] for each in patched(page.review("a"))] == ["kept\n", "[Some output"]
    shutil.rmtree(folder / "1")
    assert "was deleted" in patched(page.review("a"))[0]["text"]
    (folder / "index.jsonl").write_text('{"type": "header", "format": 2}\n')
    assert page.review("a") == {}
    assert page.answer["trouble"].endswith("Upgrade ipy-consolelog.")


BAD_CELL_FIELDS = [
    {"receiving": []},
    {"cursor": "x"},
    {"cursor": 7},
    *(
        {"cursor": json.dumps(["r", 0, offset, 0.0, "", False])}
        for offset in (-1, 10**30, float("inf"))
    ),
    {"outputs": 1},
    {"outputs": [{}]},
    {"outputs": [{"output_type": "display_data", "data": {}, "metadata": 3}]},
    {"outputs": [{"output_type": "display_data", "data": 3}]},
    {"outputs": [{"output_type": "stream", "name": "stdout", "text": [3]}]},
    {"outputs": [{"output_type": "error", "evalue": json.loads("[" * 400 + "]" * 400)}]},
]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("notes", []),
        ("notes", {"reports": [{"cell": "a", "state": "queued"}]}),
        ("notes", {"reports": [{"cell": "a", "state": "lost"}]}),
        ("review", {"path": None, "cells": []}),
        ("review", {"cells": [{"id": "a"}]}),
        *(
            ("review", {"cells": [{"id": "a", "source": "", "count": 1, "is_empty": False, **bad}]})
            for bad in BAD_CELL_FIELDS
        ),
        ("notes", {"path": "\ud800", "reports": []}),
        ("review", {"path": "\ud800", "cells": []}),
        *((route, body) for route in ("notes", "review") for body in (b"\xff\xfe", b"[" * 9999)),
    ],
    ids=lambda value: f"{value!a:.40}",
)
def test_a_bad_request_gets_400_and_a_reason(server, route, body):
    if not isinstance(body, bytes):
        body = json.dumps(body and {"path": "a.ipynb", "kernel": None} | body)
    response = server.http.post(f"{API}/notebook/{route}", content=body)
    assert (response.status_code, bool(response.json()["message"])) == (400, True)


def test_a_later_cell_gets_no_crumbs_of_an_answer_that_is_full(monkeypatch):
    session = HandMadeSession().run("plots", *[{"image/png": "x" * 5000}] * 9).run("lines", "a\n")
    plots, lines = open_index(session.log.record).executions
    for size in range(10_000, 16_000, 100):
        monkeypatch.setattr(output_patches, "_ANSWER_BYTES", size)
        patcher = output_patches.OutputPatcher()
        assert patcher.patch(plots, None, WidgetForm.STATIC)["patch"]["more"]
        assert patcher.patch(lines, None, WidgetForm.STATIC)["patch"]["outputs"] == []


def test_a_page_is_told_of_a_damaged_plot_and_keeps_its_own_copy(page, server):
    page.run("a", "display({'image/png': 'x' * 9000}, raw=True)")
    (plot,) = patched(page.review("a"))
    log_id = records()[0]["id"]
    (bundle,) = (server.state / "outputs" / log_id).glob("1/*.bundle")
    os.truncate(bundle, 4500)
    assert "damaged" in patched(page.review("a"))[0]["text"]
    answer = page.review("a", plot)
    assert (answer["action"], "damaged" in answer["reason"]) == ("offer", True)
    (execution,) = server.http.get(f"{API}/logs/{log_id}/cells").json()["executions"]
    assert "damaged" in execution["gone"]


@pytest.mark.parametrize("is_followed", [False, True])
def test_a_cell_that_was_killed_gets_its_death_as_an_output_once(page, is_followed):
    page.start("a", WAIT)
    running = wait_until(lambda: (it := page.review("a")).get("state") == "running" and it)
    os.kill(page.kernel.pid, signal.SIGKILL)
    cursor = {"cursor": running["cursor"]} if is_followed else {}
    died = wait_until(lambda: (it := page.review("a", **cursor))["state"] == "died" and it)
    (death,) = patched(died)
    assert death["ename"] == "DeadKernelError"
    assert "SIGKILL" in death["evalue"] or not IS_LINUX  # Only Linux tells us the signal.
    assert "patch" not in page.review("a", death, cursor=died["cursor"])
    assert page.verdict("a", death, count=1) == "keep"
    assert page.verdict("a", count=1) == "restore"
