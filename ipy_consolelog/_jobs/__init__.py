"""Jobs, with one module for each backend."""
