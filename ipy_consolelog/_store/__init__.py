"""Logs and status records on disk. Imports the standard library only."""
