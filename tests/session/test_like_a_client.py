"""What `restore` writes is what a client that saw every message would hold."""

import random

import pytest
from support.cli import cli_here
from support.hosts import ON
from support.kernel import Kernel
from support.notebooks import cells_of, code, joined, write_notebook
from support.outputs import ended, send_cell

pytestmark = pytest.mark.slow

SETUP = """
import asyncio, itertools, sys, threading, time
from IPython.display import clear_output, update_display
serials, threads, tasks = itertools.count(), [], []

def act(step):
    text, (kind, value) = f"#{next(serials)}", step
    if kind == "print": print(text, end=value, flush=True)
    if kind == "unflushed": print(text, end=value)
    if kind == "stderr": print(text, end=value, file=sys.stderr, flush=True)
    if kind == "display": display(text, display_id=value)
    if kind == "update": update_display(text, display_id=value)
    if kind == "clear": clear_output(wait=value)

def in_a_thread(steps, pause):
    def run():
        for step in steps: act(step); time.sleep(pause)
    threads.append(threading.Thread(target=run)); threads[-1].start()

def in_a_task(steps, pause):
    async def run():
        for step in steps: act(step); await asyncio.sleep(pause)
    tasks.append(asyncio.ensure_future(run()))
"""
JOIN = "await asyncio.gather(*tasks)\nfor each in threads: each.join()"
STEPS = [
    *[(kind, end) for kind in ("print", "unflushed", "stderr") for end in ("\n", "\n", "")],
    *[("display", display_id) for display_id in (None, None, "a", "b")],
    *[("update", display_id) for display_id in ("a", "b")],
    *[("clear", wait) for wait in (True, False)],
]


class Client:
    """Applies IOPub messages to cells, as JupyterLab does."""

    def __init__(self, requests, messages):
        self.cells = {request: [] for request in requests}
        self._clear_is_waiting = set()
        for message in messages:
            request = message["parent_header"].get("msg_id")
            self._apply(request, message["msg_type"], message["content"])

    def outputs(self):
        return [folded(output for _, output in cell) for cell in self.cells.values()]

    def _apply(self, request, kind, content):
        display_id = content.get("transient", {}).get("display_id")
        for shown_id, output in (each for cell in self.cells.values() for each in cell):
            if display_id and shown_id == display_id:
                output["data"] = content["data"]
        cell = self.cells.get(request, [])
        if kind == "clear_output" and content["wait"]:
            self._clear_is_waiting.add(request)
        elif kind == "clear_output":
            cell.clear()
        elif kind in ("stream", "display_data", "execute_result", "error"):
            if request in self._clear_is_waiting:
                self._clear_is_waiting.remove(request)
                cell.clear()
            fields = {key: value for key, value in content.items() if key != "transient"}
            cell.append((display_id, {"output_type": kind, **fields}))


def folded(outputs):
    """Each text as one string, and neighbouring text of one stream as one output."""

    def as_strings(output):
        if "text" in output:
            return output | {"text": "".join(output["text"])}
        return output | {"data": {key: "".join(text) for key, text in output["data"].items()}}

    return joined(map(as_strings, outputs))


def assert_restore_equals_a_client(sources):
    sources = [SETUP, *sources, JOIN]
    with Kernel(**ON) as kernel:
        requests = [send_cell(kernel.client, each, f"c{n}") for n, each in enumerate(sources)]
        kernel.collect(requests[-1])
        ended(requests[-1])
    expected = Client(requests, kernel.everything.messages).outputs()
    write_notebook(*(code(each, f"c{n}") for n, each in enumerate(sources)))
    assert cli_here("restore", "nb.ipynb", "--in-place").returncode == 0
    assert [folded(cell["outputs"]) for cell in cells_of("nb.ipynb")] == expected
    return expected


def random_cell(chance):
    lines = []
    for _ in range(chance.randint(1, 3)):
        steps = chance.choices(STEPS, k=chance.randint(1, 25))
        pause = chance.choice([0, 0.001, 0.005])
        lines += chance.choice(
            [
                [f"in_a_thread({steps}, {pause})"],
                [f"in_a_task({steps}, {pause})"],
                [f"for step in {steps[:6]}: act(step)"],
                [f"await asyncio.sleep({pause})"],
            ]
        )
    return "\n".join([*lines, chance.choice(["pass", "next(serials)"])])


@pytest.mark.parametrize("seed", range(4))
def test_threads_tasks_displays_updates_and_clears_across_queued_cells(seed):
    chance = random.Random(seed)
    throughout = [f"in_a_thread({chance.choices(STEPS, k=100)} * 8, 0.001)" for _ in range(2)]
    cells = [*throughout, *(random_cell(chance) for _ in range(60))]
    expected = assert_restore_equals_a_client(cells)
    assert sum(map(len, expected)) > 60


def test_a_thread_that_prints_while_queued_cells_run_loses_no_line():
    start = "in_a_thread([('print', '\\n')] * 200, 0.005)"
    expected = assert_restore_equals_a_client([start, *(f"x = {n}" for n in range(80))])
    assert sum(output["text"].count("\n") for cell in expected for output in cell) == 200
