"""The manual's pages, and their examples."""

import re
import subprocess
from pathlib import Path

from . import child_env

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
_NEEDS = {"slurm": "slurm", "--address": "ray", "--server": "jupyter", "wait --notebook": "jupyter"}


def blocks(language):
    """Each with its page's name."""
    for path, text in sorted(PAGES.items()):
        for block in re.findall(rf"^```(?:{language})\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            yield path.name, block


def commands(backend):
    """Our commands in the examples, once each: for "slurm", "ray", "jupyter" or "local"."""
    text = "".join(block for _, block in blocks("sh|console"))
    found = re.findall(r"^(?:\$ )?(jupyter consolelog .*?)(?: +#.*)?$", text, re.MULTILINE)
    for line in dict.fromkeys(found):
        if backend == next((each for word, each in _NEEDS.items() if word in line), "local"):
            yield line


def write_project():
    """The files that the examples speak of."""
    Path("train.py").write_text("print('step 4100 loss NaN')\n")
    Path("train.sh").write_text("python train.py\n")
    Path("train.sbatch").write_text("#!/bin/sh\n#SBATCH --time=5\npython train.py\n")


def type_in(line, real_names=()):
    """`real_names` stand in for the manual's made-up ones."""
    for made_up, real in dict(real_names).items():
        line = line.replace(made_up, real)
    done = subprocess.run(line, shell=True, capture_output=True, text=True, env=child_env())
    assert done.returncode == 0, (line, done.stdout, done.stderr)
    return done.stdout
