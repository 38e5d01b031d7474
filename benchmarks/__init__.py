"""Measures us beside our peers. Run `make benchmark`."""
