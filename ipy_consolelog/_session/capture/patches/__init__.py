"""Every patch that recording makes to someone else's function or object.

These run in the user's process. Start with `streams`. A patch registers its removal on an
`ExitStack` that is always named `undo`, and `recording` closes that stack when recording stops. If
another library has patched the same place since, our patch stays beneath theirs and only passes
calls on. A "tap" is a patch that observes without changing the result.

In every session:

- `sys.stdout` and `sys.stderr` become `DualWriter`s, to see what is printed (`streams`).
- The `stream` of a `logging` handler that has the old stream, where its text would otherwise go
  unrecorded or be taken for the other stream's (`streams`).
- `os.putenv`, to mask secrets that the program sets later (`stdlib`).
- `termios.tcsetattr` and `tty.tcsetattr`, on a terminal, so that what was printed is shown before
  the terminal's modes change (`stdlib`).
- `os.execv`, `os.execve` and an exit handler, to tell a deliberate end from a death (`exit_hooks`).
- `faulthandler` is enabled, to log the Python stack of a crash (`crash_stacks`).
- `multiprocessing.spawn.get_preparation_data`, so that spawned workers reach the log
  (`spawned_workers`).
- `sys.meta_path`, and for one import a loader's `exec_module`, to patch a module only once the
  program has imported it (`import_hook`).

In a script:

- `sys.exit`, to learn the exit code (`exit_hooks`).

In a kernel and in terminal IPython:

- The `pre_run_cell` and `post_run_cell` hooks, to log each execution. After an interrupt in a hook,
  also the shell's `run_code`, to raise that interrupt in the cell (`cell_hooks`).
- `os._exit`, which ipykernel calls when its server has gone (`exit_hooks`).

In a kernel:

- The `echo` of ipykernel's two `OutStream`s, to see what is printed (`streams`, `kernel_echo`).
- `send` and `recv` of the kernel's `Session`, to see outputs, prompts and answers (`kernel_tap`).
- `subprocess.Popen.__init__`, since a child that is given `stdout=sys.stdout` would write to the
  server's terminal, unrecorded (`stdlib`).

Outside a kernel:

- `TerminalInteractiveShell.interact` and `TerminalPdb.cmdloop`, to notice an embedded shell or a
  debugger, and the debugger's `pt_app.prompt`, to log its commands (`terminal_shells`).
- `builtins.input` and `getpass.getpass`, while a shell is open or a script has a URL to notify, to
  tell that it waits for the user (`terminal_input`).
- The shell's `_showtraceback`, `displayhook.write_format_data` and `display_pub.publish`, to log
  tracebacks and results as such (`terminal_tap`).
- The shell's `prompt_for_code`, `ask_yes_no` and `displayhook.write_output_prompt`, and the
  `stdout` of prompt_toolkit's output, to keep prompts out of the log (`terminal_tap`).
- `_get_size` of prompt_toolkit's output, so that a prompt has the real size at once after a resize
  (`terminal_tap`).
- cloudpickle's reducer for text files, so that `sys.stdout` can still be pickled (`pickling`).

Four changes to the process are made elsewhere. `transport` redirects descriptors 1 and 2, and
handles SIGURG to learn that the recorder and its guard were killed. In a process that adopts
orphans, `_os` wraps `os.wait` and its relatives to overlook our processes, for jobs as well as for
sessions. The IPython extension wraps `unload_extension`, so that `%unload_ext` undoes an automatic
load.
"""
