"""The backend for jobs on this machine. Start with `backend`.

`client` and `options` run in the user's process, and `backend`, `job_process`, `output` and
`handover` in the runner. `parent` is a small process that starts the job and reports its exit code.
If the runner is killed, its guard starts `successor`.

`slots` is the queue behind `max_local_jobs`. A runner waits in it through `waiting`, and
`queued_job` starts the job when its turn comes.
"""
