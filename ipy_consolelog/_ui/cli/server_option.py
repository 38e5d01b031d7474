"""The option `--server`, and the choice that it makes between local runs and a server's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from .console import Console
from .local_runs import NO_CLUSTER, LocalRuns

if TYPE_CHECKING:
    from .remote.runs import ServerRuns

# There is no --token, because other users can read a command line.
server = click.option(
    "--server", metavar="URL", help="A Jupyter server elsewhere. Its token goes in JUPYTER_TOKEN."
)


def open_runs(
    console: Console, url: str | None, cluster: Mapping[str, Any] = NO_CLUSTER
) -> "LocalRuns | ServerRuns":
    """The runs that the options name. A connection lasts until the command ends."""
    if url is None:
        return LocalRuns(console, cluster)
    if given := [name for name, value in cluster.items() if value is not None]:
        raise click.UsageError(f"--{given[0]} is for a cluster, and cannot go with --server.")
    from .remote.runs import ServerRuns  # Only this command then pays for importing `requests`.

    runs = ServerRuns(console, url)
    click.get_current_context().call_on_close(runs.close)
    runs.connect()
    return runs
