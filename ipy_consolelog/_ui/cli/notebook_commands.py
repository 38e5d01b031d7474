"""The `restore` and `export` commands.

`_notebooks` does their work. It is imported only when they run, because nbformat is slow to load.
"""

from typing import TYPE_CHECKING, Any

import click

from ..._store.runs.job_kernels import kernel_for
from . import ids, options
from .console import Console

if TYPE_CHECKING:
    from ..._notebooks.command import Command


@click.command()
@click.argument("notebook")
@click.option("--from", "log_id", metavar="ID", help="Use this session, and no other.")
@click.option("-o", "--output", metavar="FILE", help="Default: NAME.restored.ipynb.")
@click.option("--in-place", is_flag=True, help="Write to the notebook itself.")
@click.pass_obj
def restore(
    console: Console, /, notebook: str, log_id: str | None, output: str | None, in_place: bool
) -> int:
    """Write a notebook with its missed outputs put back.

    It finds the session by itself, and prints the path that it has written.
    """
    if in_place and output is not None:
        raise click.UsageError("Give -o or --in-place, not both.")
    record = None
    if log_id is not None:
        record = kernel_for(ids.record_of(console, ids.resolve(console, log_id)), notebook)
    from ..._notebooks.restore import restore_notebook

    target = notebook if in_place else output
    if written := restore_notebook(_command(console), notebook, record, target):
        console.write(f"{written}\n")
    return 0


@click.command()
@click.argument("log_id", required=False, metavar="ID")
@click.option("-o", "--output", metavar="FILE", help="Default: session-ID.ipynb.")
@options.notebook
@click.pass_obj
def export(
    console: Console, /, log_id: str | None, output: str | None, notebook: str | None
) -> int:
    """Build a notebook from a kernel's session.

    It has the cells in the order that they ran, with their outputs.
    """
    record = kernel_for(ids.record_of(console, ids.resolve(console, log_id, notebook)), notebook)
    from ..._notebooks.export import export_session

    console.write(f"{export_session(_command(console), record, output)}\n")
    return 0


def _command(console: Console) -> "Command":
    """Return what `_notebooks` needs to know about where this command is running."""
    from ..._notebooks.command import Command

    own_log = console.session_log() if console.request else None
    return Command(console.say, _with_fresh_views, console.request, own_log.id if own_log else None)


def _with_fresh_views(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Bring the saved HTML and text of any displayed jobs and logs up to date."""
    from ..view.saved import refreshed_mimebundles

    for output, mimebundle in refreshed_mimebundles(outputs):
        output["data"] = output["data"] | mimebundle
    return outputs
