"""The backend for jobs on Slurm. Start with `backend`, and then `job_follower`.

`client`, `options` and `finding` run in the user's process, and the rest mainly in the runner:

- `script`: what `sbatch` is given. `commands` and `accounting` run Slurm's programs.
- `job_follower`: follows one job. Its `state_watcher` reads the shared `queue` and the job's
  `self_report`, which `states` interprets. Its `output_copier` reads the job's output `files`.
- `array`, `array_follower`, `array_outcome`: an array as one job, made from its tasks' logs.
- `job_state`: what the record keeps, so that another runner can take over.
- `names`: aliases such as `slurm:1234`. `fingerprints`: masking after a takeover.

Slurm may requeue a job and start it again. Each such start is called an *attempt* here, and a "run"
in messages and stored keys. Slurm numbers the attempts from 0, by their restart count.
"""
