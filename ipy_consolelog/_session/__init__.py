"""Records a session: a kernel, terminal IPython, a script, or a command under `run`.

A session has two processes. `capture` runs in the user's process, and only sends. `recorder` is a
detached process, and only it writes the log. The modules here are what both use: `events` is what
they say to each other, `framing` is how that crosses a pipe, and `binary` tells text from other
data. For a kernel that lacks the package, `listener` runs in its server in place of `capture`.

What happens to a line between `print` and the file:

1. `print` writes to `sys.stdout`, which `capture.patches.streams` has replaced by a
   `capture.dual_writer.DualWriter`. The text goes on to the original stream, so it is shown as
   ever. In a kernel, the writer's `write` is simply that stream's own.
2. The text leaves the process by exactly one of the three routes below, which is why nothing is
   logged twice. Once it is in a pipe, it outlives a `kill -9` of the program.
3. The recorder's loop, `recorder.main`, reads the text. `recorder.open_logs` gives it to each open
   log's `recorder.transcript.Transcript`.
4. For text from the channel, `recorder.writer_lines` keeps the lines of different threads and
   processes apart. The transcript feeds the text to its `_journal.journal.Journal`.
5. The journal folds redrawn lines (`_store.terminal`), masks secrets in each finished line
   (`_journal.mask`) and gives it a timestamp. A thread then appends it to the log's current part
   (`_journal.disk` and `_journal.writer`), so that the loop never waits for a disk.

The three routes of step 2:

- In a kernel, the original stream is ipykernel's. It calls its `echo`, which is a
  `capture.patches.kernel_echo.KernelEcho`. That writes the text to the channel
  (`capture.transport.channel`), a pipe to the recorder, in a frame that `framing` defines.
- In terminal IPython or a script, the original stream writes to descriptor 1 as usual, but
  `capture.transport.redirection` has pointed that at a pty or a pipe. In the recorder,
  `recorder.relay` reads it and passes the bytes on to the real terminal or pipe. What C code and
  child processes write to descriptors 1 and 2 takes this route too, in a kernel as well.
- Where the descriptors cannot be captured, as on Windows, the `DualWriter` itself writes the text
  to the channel.

A kernel's outputs are also kept, so that a notebook can be restored. They take a path of their own:
`capture.patches.kernel_tap`, `capture.kernel_messages`, the channel, and `recorder.outputs`.

Words that both halves use:

- kind: what a line of the log is. "out" and "err" are the two streams, "res" is a result or
  display, "exc" is a traceback, and "in" is a cell's source.
- barrier: an event whose sender waits for a reply. The recorder first reads all that has been
  written to the descriptors, and passes it on. So the event falls at the right place in that text,
  and a prompt cannot overtake it.
- settle: a barrier that settles is answered only once every finished line is on disk.
- relay: copies one captured descriptor to where it led before, and keeps a copy for the log.
- guard: a shell loop that restarts a killed recorder. The new recorder is the successor.
- notice: a warning for the user.
"""
