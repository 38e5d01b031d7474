"""What is kept on disk about each run, and the code that reads it.

A run is a session or a job. Each has a log (its text) and a record (its status), and a kernel's
session also has kept outputs. Every process may import this package: recorders for the formats and
for folding, and the command line, the server and the Python API for reading. A session's recorder
has only the standard library, so any other library is imported inside the function that uses it.

    paths.py        The name of every file and folder
    line_format.py  The format of a log's lines
    files.py        Writing a file atomically
    struct.py       A stand-in for `dataclass` that is quick to import
    terminal/       Folding redraws and colour codes into finished lines
    logs/           Reading the files of one log
    runs/           Records, and what follows from them
    outputs/        A kernel's kept outputs
    queries/        Following, listing, searching and cleaning, over both logs and records

Start with `line_format` and `runs.records` for what is stored, then `queries.log` for how it is
read. docs/log-format.md describes the files.
"""
