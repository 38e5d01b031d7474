"""Aliases: the names that clusters have for jobs, such as `slurm:1234`. No I/O.

A backend whose cluster numbers its jobs stores the number in the record's `backend`, under the key
`<backend>_id`. The job's alias is then `<backend>:<number>`, which users can type instead of an id.
"""

import re

from .records import Record

_ALIAS = re.compile(r"[a-z]+:[0-9][0-9_]*")


def id_on_cluster(record: Record) -> str | None:
    """The id that a job's cluster gave it, if that differs from the id that it has here."""
    cluster_id: str | None = record.backend.get(f"{record.runner}_id")
    return cluster_id


def alias_of(record: Record) -> str | None:
    """The job's alias, or None for a run that has none."""
    cluster_id = id_on_cluster(record)
    return f"{record.runner}:{cluster_id}" if cluster_id else None


def looks_like_alias(text: str) -> bool:
    """Whether the text has the form of an alias. Only `_jobs` knows which backends exist."""
    return _ALIAS.fullmatch(text) is not None
