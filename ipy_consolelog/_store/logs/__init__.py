"""Reads the files of one log: a recorder's, or a foreign file, which another program wrote.

Any process that shows a log runs this code. It knows nothing about records, and no read takes more
memory or time because the log is large.

An entry is one line of a file. A block is a bounded number of bytes that holds whole lines. A
cursor names the place between two entries, so a caller can go on from there in either direction. A
stretch is the entries between two cursors.

Start with `reader.Reader`, which gives pages of `entries.Entry`. It reads each file through
`part.Part`, which cuts and parses lines with `line_parsers`, and folds a foreign file's redraws
with `replay`. `matching` finds a text, `cell_lookup` a cell and `time_lookup` a time.
"""
