"""Jobs on a Ray cluster, whose log and status are mirrored into the state folder.

We speak HTTP ourselves, since Ray's own tail is slow, and ends silently at one invalid byte.
"""
