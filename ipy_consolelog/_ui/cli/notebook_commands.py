"""The `restore` and `export` commands.

`_notebooks` does their work. It is imported only when they run, because nbformat is slow to load.
"""

from typing import TYPE_CHECKING, Any

import click

from ..._store.errors import ConsoleLogError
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
@click.option(
    "-o", "--output", metavar="FILE", help="Default: session-ID.ipynb. A .py file is a script."
)
@options.notebook
@click.pass_obj
def export(
    console: Console, /, log_id: str | None, output: str | None, notebook: str | None
) -> int:
    """Build a notebook or a script from a session.

    A notebook has a kernel's cells in the order that they ran, with their outputs. With -o FILE.py,
    you get what was typed in a kernel or a terminal, and cells that failed are commented out.
    """
    record = kernel_for(ids.record_of(console, ids.resolve(console, log_id, notebook)), notebook)
    if output is not None and output.lower().endswith((".py", ".ipy")):
        from ..._notebooks.export_script import export_script

        is_own = (own_log := console.session_log()) is not None and own_log.id == record.id
        path = export_script(_command(console), record, output, is_own_session=is_own)
    elif record.runner == "terminal":
        raise ConsoleLogError(
            f"No outputs are kept for {record.id}, a terminal session, so it makes no notebook. "
            "Get what was typed in it with -o FILE.py."
        )
    else:
        from ..._notebooks.export import export_session

        path = export_session(_command(console), record, output)
    console.write(f"{path}\n")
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
