"""Jobs: commands that outlive whoever submitted them, on this machine or on a cluster.

Two kinds of process run this code. Start with `api` for the first and `runner.start` for the other.

The user's process (a kernel, the command line or the Jupyter server) runs the modules here:

- `api`: `submit` and `get_job`. `job`: the `Job` that they return.
- `submission`: checks what the user asks to run.
- `backends`: the registry of backends. Other packages learn of backends only through it.
- `client`: `Client`, the half of a backend that runs in the user's process.
- `launch`: starts a runner. `orphans`: starts a new one for jobs whose runner has died.

A runner is the detached process that records one job. It runs `runner/`, which drives the other
half of a backend: `runner.protocol.Backend`. Both kinds of process use `requests`, `notes`,
`job_files`, `locking` and `http_failures`.

Each backend is a folder: `local/`, `ray/` and `slurm/`. To add one that is called `pbs`:

1. Make the folder `pbs/`, with three modules.
   - `options.py` has a subclass of `BackendOptions`, whose `module` is "pbs.backend". It carries
     the user's choices to the runner.
   - `backend.py` has a subclass of `Backend` whose `name` is "pbs", and a `main` that passes both
     classes to `runner.start.run`. `notes` lists the keys that views read from its notes.
   - `client.py` has a subclass of `Client`, and an instance of that named `CLIENT`.
2. Add `BackendEntry("pbs")` to `backends.CLUSTERS`.
3. Add the options that users type: a keyword of `api.submit`, which `CLIENT.keywords` lists, and a
   command-line option of the same name in `_ui/cli/backend_options.py`.

Then add it to the tests in tests/jobs/test_contract.py, which every backend must pass, and to the
import-linter contract in pyproject.toml that keeps backends from importing one another.
"""
