"""Keeps a kernel's outputs. Imported at its first cell, so that no start waits for it."""
