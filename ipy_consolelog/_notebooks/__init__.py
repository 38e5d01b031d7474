"""The work of `restore` and `export`."""
