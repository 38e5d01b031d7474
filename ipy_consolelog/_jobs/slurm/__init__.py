"""Jobs on Slurm. `options` and `finding` run in the submitter, and `backend` in the runner."""
