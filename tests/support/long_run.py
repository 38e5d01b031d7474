"""One notebook with every kind of output, whose long cell waits at "away" and then at "back"."""

from playwright.sync_api import expect

from .restoring import SETUP, Run, results

PLOTTING = f"""{SETUP}
import logging; logging.getLogger("matplotlib").setLevel("ERROR")  # It may be slow to find fonts.
import matplotlib.pyplot as plt
from tqdm.notebook import tqdm

def plot(*values):
    plt.figure(figsize=(2, 1)).gca().plot(values)
    plt.show()
"""

EVERYTHING = {
    "early": "status = display(HTML('<b>starting</b>'), display_id=True)",
    "long": """
bar = tqdm(total=3, desc="bar", mininterval=0, miniters=1)
print("before leaving")
bar.update()
gate("away")
print("while away", flush=True)
print("a warning", file=sys.stderr, flush=True)
plot(1, 2)
display(HTML("<table><tr><td>a table</td></tr></table>"))
status.update(HTML("<b>halfway</b>"))
bar.update()
print("step 1", end="")
gate("back")
print("\\rstep 2", flush=True)
plot(2, 1)
bar.update()
bar.close()
6 * 7
""",
    "frames": """
for frame in range(3):
    clear_output(wait=True)
    print("frame", frame, flush=True)
status.update(HTML("<b>done</b>"))
""",
    "silent": "x = 1",
    "failing": "print('about to fail', flush=True)\n1 / 0",
    "skipped": "print('never')",
}

_expected = {}


def expected(lab):
    """What the notebook saves if its page is open throughout."""
    if lab.server not in _expected:
        run = Run(lab, EVERYTHING, setup=PLOTTING)
        run.release("away", "back")
        run.run_all()
        run.wait_for_run_all()
        _expected[lab.server] = results(run.save())
        expect(run.notice).to_have_count(0)
        run.close_gates()
        run.leave()
    return _expected[lab.server]


def start(lab, more_setup=""):
    run = Run(lab, EVERYTHING, setup=PLOTTING + more_setup)
    run.run_all()
    expect(run.output("long")).to_contain_text("before leaving")
    return run


def expect_halfway(run):
    expect(run.output("long")).to_contain_text("step 1")
    expect(run.output("long").locator("img")).to_have_count(1)
    expect(run.output("early")).to_have_text("halfway")
    for name in ("long", "frames", "failing", "skipped"):
        expect(run.prompt(name)).to_have_text("[*]:")
    assert run.text("long") == "before leaving\nwhile away\na warning\nstep 1"


def expect_the_end(run):
    expect(run.remark("skipped")).to_contain_text("Skipped")
    expect(run.output("early")).to_have_text("done")
    run.wait_until_nothing_runs()
