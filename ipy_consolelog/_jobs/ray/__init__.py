"""The recorder of a Ray job: it mirrors the job's log and status into the state folder.

It speaks HTTP itself, since Ray's own tail is slow, and ends silently at one invalid byte.
"""
