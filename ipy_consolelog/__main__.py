"""Runs the command line, as `python -m ipy_consolelog`."""

from ._ui.cli import main

if __name__ == "__main__":
    main()
