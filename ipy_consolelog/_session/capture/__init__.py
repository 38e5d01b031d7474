"""The half of a session that runs in the user's process.

No fault here may raise into the user's program, hang it or kill it. Start with `recording`, which
starts the recorder and installs every patch.

Entry points:

- `api`: `start`, `stop`, `current` and `capture`, for a kernel, a shell or a script.
- `command`: `jupyter consolelog run`, which records another program.
- `worker`: a worker that `multiprocessing` has spawned joins its parent's log.

Folders:

- `patches`: every patch of someone else's function, with a list of them.
- `kernel_messages`: what a kernel's messages mean for the log and for the kept outputs.
- `transport`: the recorder's process, and the pipes and ptys that lead to it.

Shared by those:

- `host`: whether this is a kernel, terminal IPython or a script.
- `new_log`: the path and description of a new log.
- `batch_kernels`: the notebook and the job of a kernel that papermill or nbclient runs.
- `own_log`: the `Log` that a process gets of itself.
- `redirect_detection`: when the switch alone does not start a recording.
- `dual_writer`, `unrecorded`: the stand-in for `sys.stdout`, and a way to print past it.
- `parent_recorder`, `ancestor`: what a child process can learn of a recorded parent, and tell it.
"""
