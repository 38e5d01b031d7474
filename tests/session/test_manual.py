"""The manual's page on recording is true."""

import re
from pathlib import Path

from support.hosts import run_script

from ipy_consolelog import ConsoleLog

PAGE = (Path(__file__).parents[2] / "docs" / "recording.md").read_text(encoding="utf-8")


def test_its_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    result = run_script(example, auto=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_it_lists_every_setting():
    table = PAGE.partition("## Settings")[2].partition("Each can be given")[0]
    listed = re.findall(r"^\| `(\w+)`", table, re.MULTILINE)
    assert sorted(listed) == sorted(ConsoleLog.class_trait_names(config=True))
