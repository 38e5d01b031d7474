"""`--server URL`: the commands' way to the runs of a Jupyter server elsewhere.

Start with `runs`, whose `ServerRuns` stands in for `LocalRuns`. The server puts its runs into words
with the command line's own code (see `server/command_answers.py`), so nothing here words a run.

- `connection`: requests, the token, and what is said or retried when they fail.
- `log`: a server's log, in the form that the code for following a local log reads.
"""
