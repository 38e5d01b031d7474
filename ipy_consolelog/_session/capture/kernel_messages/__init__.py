"""Turns a kernel's Jupyter messages into text for the log, and events for the kept outputs.

This runs in the kernel, on the thread that sends each message. Start with `message_logger`, which
`patches.kernel_tap` calls with every message.

- `message_logger`: results, displays, errors and prompts, as text for the log.
- `output_events`: the same messages, as events from which the recorder keeps each cell's outputs.
- `widget_events`: widgets' messages, as events from which the recorder keeps their last state.
- `display_text`: the plain text that stands for a MIME bundle.
- `widget_bars`: the state and text of progress bars that are widgets.
"""
