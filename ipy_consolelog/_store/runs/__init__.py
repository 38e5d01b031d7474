"""The record of each run, and what can be concluded from it.

A run's recorder writes its record, and any process reads it. Start with `records.Record`, then
`liveness.load`, which is how readers load one: it corrects a record whose recorder has died.

`index` orders all records without reading each. `completeness` says whether a log lacks anything,
`failures` whether a run failed, `renames` where its notebook is now, and `titles` what to call it
(with `command_shortening`). `aliases` gives a cluster's name for a job, and `info` a record as the
JSON that users see. `activity` says what a kernel or shell is doing, and `progress` how far
a run has come. `durations` words a length of time. `job_kernels` links a job to the kernels that it
has started.
"""
