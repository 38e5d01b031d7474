"""Runs inside the user's process, where no fault of ours may raise, hang or kill."""
