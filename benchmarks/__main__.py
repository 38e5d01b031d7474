"""Runs the named groups of measures, or all of them, and prints a Markdown table.

`GROUP.FUNCTION` runs one public function of a group, as in `sessions.binary_data`.
"""

import os
import platform
import signal
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

GROUPS = (
    "sessions",
    "run",
    "restoring",
    "saving",
    "widgets",
    "other_kernels",
    "jobs",
    "slots",
    "search",
    "finding",
    "page",
    "slurm_jobs",
    "ray_jobs",
)
ROOT = Path(__file__).resolve().parent.parent


def main(groups: list[str]) -> None:
    if unknown := {each.partition(".")[0] for each in groups} - set(GROUPS):
        sys.exit(f"No such group: {', '.join(unknown)}. Choose from {', '.join(GROUPS)}.")
    # A shell's `&` leaves Ctrl-C ignored, which the programs that are timed would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.append(str(ROOT / "tests"))  # The tests' kernels, terminals and cluster serve here.
    versions = ", ".join(f"{name} {version(name)}" for name in ("ipython", "ipykernel", "ray"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n")
    print("| Measure | Ours | Beside | Result | Target | Met |\n|---|---|---|---|---|---|")
    for name in list(os.environ):
        if name.startswith(("IPY_CONSOLELOG_", "IPYTHON", "JUPYTER_", "RAY_DRIVER_")):
            del os.environ[name]
    for each in groups or GROUPS:
        group, _, function = each.partition(".")
        module = import_module(f"benchmarks.{group}")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            os.environ |= {"HOME": home, "IPY_CONSOLELOG_HOME": f"{home}/state"}
            os.chdir(home)
            for row in getattr(module, function or "measure")():
                print(row, flush=True)


main(sys.argv[1:])
