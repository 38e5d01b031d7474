"""The half of a backend that runs in the user's process. `runner.protocol` has the other half."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._store.runs.records import Record
from .requests import BackendOptions, Submission
from .submission import StrPath


class ClusterAccess(NamedTuple):
    """The arguments with which a user says where a cluster is, and logs in to it."""

    address: str | None = None
    token: str | None = None
    headers: Mapping[str, str] | None = None
    verify: bool | StrPath | None = None

    def __repr__(self) -> str:
        return "<ClusterAccess>"  # The fields may contain secrets.


class SetupCheck(NamedTuple):
    """What `doctor` says about one backend."""

    is_usable: bool
    text: str


class Client(ABC):
    """Checks a backend's options, finds its jobs, and supplies its sentences for the views.

    A client never records a job. It only decides whether to start a runner, and with what options.
    """

    keywords: tuple[str, ...] = ()  # The keywords of `submit` that belong to this backend.
    place = ""  # Ends the sentence "A job runs ...", for a user who chose two backends at once.
    how_to_find = ""  # A sentence that tells how to ask for a job that has no record here.

    def is_chosen(self, keywords: Mapping[str, Any]) -> bool:
        """Whether the values of this backend's `keywords` ask for a job to run on it.

        Every cluster must override this, or it is never chosen.
        """
        return False

    def reject_keywords(self, keywords: Mapping[str, Any]) -> None:
        """Raise if any of this backend's `keywords` was given, since the job runs elsewhere."""
        return

    @abstractmethod
    def prepare(
        self, submission: Submission, keywords: Mapping[str, Any]
    ) -> tuple[Submission, BackendOptions]:
        """Check this backend's `keywords`, and return what a runner needs to start the job."""

    @abstractmethod
    def reconnect(
        self, job_id: str, record: Record | None, access: ClusterAccess
    ) -> BackendOptions:
        """Start a runner for an existing job if it needs one, and return the options for that.

        `record` is None only for a job that the user has named by a cluster's address.
        """

    def check_wait(self, record: Record) -> None:
        """Raise if the job cannot start for as long as this process waits for it."""
        return

    def has_leftovers(self, record: Record) -> bool:
        """Whether a job that has ended, and has no runner, has left something to stop."""
        return False

    def remarks_on_submission(self, record: Record) -> list[str]:
        """What the command line should say about a new job, which may be another backend's."""
        return []

    def remark_on_ending(self, record: Record) -> str:
        """A sentence to add where a view says how one of this backend's jobs ended."""
        return ""

    def status_rows(self, record: Record) -> dict[str, str | None]:
        """The labels and values that `status` shows only for this backend's jobs."""
        return {}

    def task_ids(self, record: Record) -> list[str]:
        """If the job is an array, the ids that its tasks have or will have as jobs."""
        return []

    def check_setup(self) -> SetupCheck | None:
        """Whether this machine can use the backend. None if there is nothing to check."""
        return None

    def delete_files(self, record: Record) -> None:
        """Delete whatever the backend keeps for a job, beside the log and the record."""
        return

    # A client implements each method below only if its `BackendEntry` has the flag that is named.

    def list_jobs(self, access: ClusterAccess) -> list[Record]:
        """For `takes_address`: every job on that cluster, newest first. No record is stored."""
        raise NotImplementedError

    def connect_by_alias(self, alias: str, *, needs_output: bool) -> tuple[str, BackendOptions]:
        """For `has_aliases`: like `reconnect`, but also returns the id that the job has here."""
        raise NotImplementedError

    def record_of_alias(self, alias: str) -> Record | None:
        """For `has_aliases`: the job's record, if it has one. The cluster is not asked."""
        raise NotImplementedError

    def suggest_alias(self, text: str) -> str:
        """For `has_aliases`: the remedy if the text is a cluster's id that lacks its prefix."""
        raise NotImplementedError

    def options_to_revive(self, other_ids: list[str]) -> BackendOptions | None:
        """For `revives_orphans`: the options of a runner that also takes over those other jobs.

        None if this machine cannot reach the cluster.
        """
        raise NotImplementedError
