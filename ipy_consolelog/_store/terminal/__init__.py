"""Folding: turns what a program writes to a terminal into the lines that a person would see.

A progress bar that is redrawn a thousand times becomes one line. Recorders fold output before they
log it, and readers fold a file that another program wrote. Nothing here does I/O or reads a clock.

Start with `fold.Screen`, which interprets the control sequences. `row` is one row of that screen,
`colors` tracks styles, and `progress_bars` recognises a bar that starts again. `cursor_scan` tells
a reader when it can skip folding.
"""
