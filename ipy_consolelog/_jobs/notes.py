"""The keys of a record's `backend` that mean the same for every backend.

A backend's *notes* are what it keeps in that dict. They are stored, so no key may be renamed, and
no value may be a secret. Views also read these keys, where a backend sets them:

- "address" or "cluster": where the job runs.
- "began": when the job left its queue, or None while it waits there.
- "<backend>_id": the cluster's own id for the job, from which its alias is made.
"""

BEGAN = "began"
IS_BEHIND = "is_behind"  # The runner has not yet copied all that the job had printed before.
STOP_REFUSED = "is_stop_refused"  # The cluster does not let this user stop the job.
SUBMISSION_WARNING = "doubt"  # Why the job may not do what its submitter intends.
