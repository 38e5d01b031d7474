"""Records a kernel that lacks this package, from its messages. This runs in the Jupyter server.

It takes the place of `capture`: it starts the same recorder, and sends it the same events. Each
kernel has a thread of its own, so nothing here runs on the server's event loop. No code is ever run
in the kernel. Start with `kernel_listener`.

- `kernel_listener`: the thread. It decides whether the kernel is ours to record, and reads on.
- `kernel_process`: what the server knows of a kernel, and its real process behind any wrapper.
- `inbox`: the kernel's messages, from its IOPub socket and from the server's other channels.
- `cell_tracker`: works out from those messages when each cell starts and how it ends.
- `own_record`: notices that the kernel records itself after all.
- `server_recording`: the recorder's process, and the log's start and end.
"""
