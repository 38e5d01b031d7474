"""The registry of backends, and what other packages ask about whichever backend a job has.

Every command imports this module, so a backend's own code is imported only when it is needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from .._store.runs.records import Record, Status

if TYPE_CHECKING:
    from .client import Client, SetupCheck


class BackendEntry(NamedTuple):
    """One backend, with the facts about it that are needed before its code is imported."""

    name: str  # The name of its folder, and the `runner` in its jobs' records.
    takes_address: bool = False  # The `address` option means this kind. Only one may set it.
    has_aliases: bool = False  # Users can name any job on the cluster as `<name>:<number>`.
    # A new runner needs nothing from the user, such as a token, so any view may start one. Such a
    # backend must create `paths.backend_folder(name)` before it records a job.
    revives_orphans: bool = False

    @property
    def client(self) -> "Client":
        client: Client = import_module(f"{__package__}.{self.name}.client").CLIENT
        return client


LOCAL = BackendEntry("local")  # Runs every job for which the user has chosen no cluster.
CLUSTERS = (
    BackendEntry("slurm", has_aliases=True, revives_orphans=True),
    BackendEntry("ray", takes_address=True),
)


def of_record(record: Record) -> BackendEntry:
    """The backend of a job. A session counts as local."""
    return next((each for each in CLUSTERS if each.name == record.runner), LOCAL)


def of_alias(text: str) -> BackendEntry | None:
    """The backend whose prefix the text has. None if the text is no alias."""
    with_aliases = (each for each in CLUSTERS if each.has_aliases)
    return next((each for each in with_aliases if text.startswith(f"{each.name}:")), None)


def of_addresses() -> BackendEntry:
    """The backend of a cluster that the user names by its address."""
    return next(each for each in CLUSTERS if each.takes_address)


def is_on_cluster(record: Record) -> bool:
    return of_record(record) is not LOCAL


def is_orphan(record: Record) -> bool:
    """Whether a job's runner has died, and a new one can take over without the user's help.

    A runner that gave up on its job has stored an end time, so that job is no orphan.
    """
    has_lost_runner = record.status is Status.LOST and record.ended is None
    return has_lost_runner and of_record(record).revives_orphans


def suggest_alias(text: str) -> str:
    """The remedy for someone who typed a cluster's id without its prefix. Otherwise empty."""
    suggestions = (each.client.suggest_alias(text) for each in CLUSTERS if each.has_aliases)
    return " ".join(filter(None, suggestions))


def remarks_on_submission(record: Record) -> list[str]:
    """What the command line says about a job that it has just submitted."""
    return [remark for each in CLUSTERS for remark in each.client.remarks_on_submission(record)]


def remark_on_ending(record: Record) -> str:
    """A sentence to add to how a run ended. It is usually empty."""
    return of_record(record).client.remark_on_ending(record) if is_on_cluster(record) else ""


def status_rows(record: Record) -> dict[str, str | None]:
    """The labels and values that `status` shows only for jobs of this run's backend."""
    return of_record(record).client.status_rows(record) if is_on_cluster(record) else {}


def task_ids(record: Record) -> list[str]:
    """The ids of an array's tasks, which may have no records yet. Empty for any other run."""
    return of_record(record).client.task_ids(record) if is_on_cluster(record) else []


def check_setup() -> "list[SetupCheck]":
    """What `doctor` says about the backends."""
    return [check for each in CLUSTERS if (check := each.client.check_setup())]


def delete_files(record: Record) -> None:
    """Delete whatever a job's backend keeps for it, beside the log and the record."""
    of_record(record).client.delete_files(record)
