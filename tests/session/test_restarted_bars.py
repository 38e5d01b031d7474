"""One bar that is reset for each epoch, as Lightning does, leaves a line for each epoch."""

import re
import sys
from textwrap import dedent

import pytest
from support.hosts import in_hosts
from support.logs import texts, wait_for_marker

import ipy_consolelog as cl

TQDM = """
    from {module} import tqdm
    bar = tqdm(desc="Training", mininterval=0)
    for epoch, total in enumerate({totals}):
        bar.reset(total)
        bar.set_description(f"Epoch {{epoch}}")
        for batch in range(total or 7):
            bar.update()
            bar.set_postfix(accuracy=f"{{100 if batch % 2 else 5}}%")
        for _ in tqdm(range(3), desc="Validation", position=1, leave=False, mininterval=0):
            pass
        bar.set_postfix(val_loss=f"0.{{epoch}}")
    bar.close()
"""
RICH = """
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskProgressColumn
    columns = "{{task.description}}", BarColumn(), {column}(), "{{task.fields[loss]}}"
    with Progress(*columns, auto_refresh=False) as progress:
        progress.add_task("Download", total=1, completed=1, loss="")
        task = progress.add_task("Training", loss="")
        for epoch in range(4):
            progress.reset(task, total=5, description=f"Epoch {{epoch}}")
            for batch in range(5):
                progress.update(task, advance=1, refresh=True)
            validation = progress.add_task("Validation", total=1, loss="")
            progress.update(validation, advance=1, refresh=True)
            progress.update(validation, visible=False, refresh=True)
            progress.update(task, loss=f"val_loss=0.{{epoch}}", refresh=True)
            print(f"note {{epoch}}")
"""
TOTALS = [10, 10, 20, 5]


def epochs_in(lines):
    """The number and the loss of each line that shows an epoch's bar."""
    found = (re.match(r"Epoch (\d).*?(?:val_loss=0\.(\d))?\W*$", line) for line in lines)
    return [each.groups() for each in found if each]


EACH_EPOCH = [(str(epoch), str(epoch)) for epoch in range(4)]


def run_to_the_end(host, code):
    host.run(code)
    host.exit()
    wait_for_marker("end")
    return texts()


@pytest.mark.parametrize(
    ("host_name", "module"),
    [("script-pty", "tqdm"), ("kernel", "tqdm"), ("kernel", "tqdm.notebook")],
)
def test_tqdm(host, module):
    lines = run_to_the_end(host, TQDM.format(module=module, totals=TOTALS))
    assert epochs_in(lines) == EACH_EPOCH
    ends = [re.search(r"100%\|█+\| (\d+)/\1 ", line) for line in lines if line.strip()]
    assert [end and int(end[1]) for end in ends] == TOTALS


@pytest.mark.parametrize("module", ["tqdm", "tqdm.notebook"])
@in_hosts("kernel")
def test_tqdm_with_no_total(host, module):
    lines = run_to_the_end(host, TQDM.format(module=module, totals=[None] * 4))
    assert epochs_in(lines) == EACH_EPOCH


@pytest.mark.parametrize("column", ["TaskProgressColumn", "MofNCompleteColumn"])
@in_hosts("script-pty", "kernel")
def test_rich(host, column):
    lines = run_to_the_end(host, RICH.format(column=column))
    assert epochs_in(lines) == EACH_EPOCH
    assert [line for line in lines if "note" in line] == [f"note {n}" for n in range(4)]
    assert not [line for line in lines if "Validation" in line]


def test_a_job():
    job = cl.submit([sys.executable, "-c", dedent(TQDM.format(module="tqdm", totals=TOTALS))])
    assert job.wait() is cl.Status.SUCCEEDED
    assert epochs_in(job.log.read().splitlines()) == EACH_EPOCH
