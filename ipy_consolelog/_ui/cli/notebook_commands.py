"""`restore` and `export`. Their work is imported when they run, since nbformat is slow to load."""

import click

from . import ids, options
from .console import Console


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
    record = None if log_id is None else ids.record_of(console, ids.resolve(console, log_id))
    from ..._notebooks.restore import restore_notebook

    restore_notebook(console, notebook, record, notebook if in_place else output)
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
    record = ids.record_of(console, ids.resolve(console, log_id, notebook))
    from ..._notebooks.export import export_session

    export_session(console, record, output)
    return 0
