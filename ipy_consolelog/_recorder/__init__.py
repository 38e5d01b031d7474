"""The side process: the only writer of a log and of its status record."""
