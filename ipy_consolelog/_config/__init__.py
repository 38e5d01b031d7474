"""The user's settings, and the rest that sessions and jobs share in the user's own process.

Start with `settings`, and with `switch`, which says whether sessions are recorded automatically.
`definitions` has each setting's default and parser, and `parsing` has those parsers. `notices`
shows our warnings, `shell` finds IPython, `patching` replaces another library's attribute, and
`submitter` links a job to its session. `job_settings` reads the settings afresh for each job.
`kernel_launch` and `kernel_switch` read the same for another process: a kernel that Jupyter starts.

A session's recorder never imports this package. It is sent a `LogOptions` message instead.
"""
