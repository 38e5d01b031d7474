"""What users ask about runs: read, tail, follow, list, search and clean.

These modules combine a log's files (`logs`) with its record (`runs`). They run in the process that
asks: the command line, the Jupyter server, or a program that uses the Python API.

Start with `log.Log`, the public class, then `follow.Follower`, which all of its reading uses.
`listing` and `search` work over many runs, and `queued_cells` counts what a kernel has yet to run.
`selecting` finds the lines of one cell, or of a span of time.
"""
