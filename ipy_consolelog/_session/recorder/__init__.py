"""A session's side process: the only writer of its logs. Imports the standard library only."""
