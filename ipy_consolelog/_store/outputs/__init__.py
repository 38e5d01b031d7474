"""A kernel's kept outputs, and what pages have said of them. See docs/outputs-format.md."""
