"""Which tests are of what only Linux has."""

from pathlib import Path


def linux_only():
    """The reason for each test in linux-only.txt, by its id."""
    groups = (Path(__file__).parents[1] / "linux-only.txt").read_text().split("\n\n")[1:]
    lines = (group.splitlines() for group in groups)
    return {f"tests/{name}": reason[2:] for reason, *names in lines for name in names}
