"""A session's recorder: the detached process that writes the session's logs.

It imports only the standard library. It must start quickly, so modules that it needs only later are
imported where they are used, and neither `typing` nor `dataclasses` is ever imported. Start with
`main`, which has the loop.

Reading from the session:

- `connections`: the descriptors that the session has passed on, and the replies to its barriers.
- `relay`, `terminal_relay`: copy a captured pipe or pty to where it led before.

Writing the logs:

- `open_logs`: the logs that are open, and the warnings about them.
- `transcript`: turns text and events into one log's lines and markers.
- `activity_tracker`: keeps whether a kernel or shell is busy, and its batch of cells.
- `notify_rule`: whether the session notifies of long work, or leaves that to another run.
- `writer_lines`: keeps the lines of different threads and processes apart.
- `displays`, `display_updates`: fold the displays that a notebook redraws.
- `full_screen`: resumes logging after a full-screen program was killed.
- `git_exclusion`: has git ignore each log.
- `outputs`: a kernel's kept outputs.

When the session ends:

- `ending`: decides whether it exited, was stopped or died, and why.
- `crash_report`: reads what faulthandler printed.
"""
