"""Logs and status records on disk. Libraries are imported only to read other programs' files."""
