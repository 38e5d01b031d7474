"""Which tests are of what only Linux has."""

import re
from pathlib import Path


def linux_only():
    """A reason for each pattern of test ids in linux-only.txt."""
    reasons = {}
    for group in (Path(__file__).parents[1] / "linux-only.txt").read_text().split("\n\n")[1:]:
        reason, *names = group.splitlines()
        for name in names:
            pattern = re.escape(f"tests/{name}").replace(r"\*", ".*")
            reasons[re.compile(pattern + r"($|\[|::)")] = reason.removeprefix("# ")
    return reasons
