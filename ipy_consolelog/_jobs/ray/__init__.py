"""The backend for jobs on a Ray cluster. Start with `backend`, and then `monitor`.

`client`, `options` and `listing` run in the user's process. `sdk` and `listing_process` each have a
short-lived process, and the rest runs in the runner. There `cluster` speaks the Jobs API over
`connection`, and the `log_*` modules copy the job's log.

The runner speaks HTTP itself, since Ray's own log tailing is slow and ends silently at one invalid
byte.
"""
