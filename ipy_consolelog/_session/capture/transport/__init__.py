"""The ways by which text and events get from the user's process to its recorder.

This runs in the user's process. Start with `channel`.

- `channel`: the pipe that carries Python's text and all events, and the pipe for replies.
- `redirection`: points descriptors 1 and 2 at pipes or ptys that the recorder reads.
- `labels`: says which stream is being written to, where stdout and stderr share a descriptor.
- `child_output`: two more pipes, for a kernel's children.
- `recorder_process`: starts the recorder under its guard, and gives it the far ends of all these.
"""
